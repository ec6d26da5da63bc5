"""`plan.changed` events from the owner's own billing code, signed as Standard Webhooks."""

import base64
import hmac
import re
from typing import Any

from tierline.accounts.entitlements import Entitlement
from tierline.errors import SettingsError
from tierline.identity.callers import user_id
from tierline.payments.delivery import (
    Change,
    Delivery,
    Reading,
    Rejected,
    any_matches,
    as_object,
    check_timestamp,
    type_of,
)
from tierline.policy import Policy
from tierline.runtime.clock import millis, parse_time

_SOURCE = "standard"
_SECRET = re.compile(r"(whsec_)?[A-Za-z0-9+/]+={0,2}")
_WRONG_FORM = (
    "TIERLINE_STANDARD_SECRET must be whsec_ followed by base64, with no quotes or JSON round it."
)


def signature(secret: str, message_id: str, timestamp: str, body: bytes) -> str:
    try:
        key = base64.b64decode(secret.removeprefix("whsec_") + "==")
    except ValueError:
        key = b""
    if not key:
        raise SettingsError(_WRONG_FORM)
    return _sign(key, message_id, timestamp, body)


def is_signed(delivery: Delivery, secret: str, now: int) -> bool:
    check_timestamp(delivery.headers.last("webhook-timestamp"), now)
    return _carries(delivery, signature(secret, *_message(delivery)))


def explain_mismatch(delivery: Delivery, secret: str) -> str:
    texts = (secret, secret.removeprefix("whsec_"))
    if any(_carries(delivery, _sign(text.encode(), *_message(delivery))) for text in texts):
        return (
            "The sender's key is the text of TIERLINE_STANDARD_SECRET. Have it decode the base64 "
            "after whsec_, or store whsec_ followed by the base64 of the text that it signs with."
        )
    return "" if _SECRET.fullmatch(secret) else _WRONG_FORM


def read(event: dict[str, Any], policy: Policy) -> Reading:
    if type_of(event) != "plan.changed":
        return Reading()
    data = as_object(event.get("data"), "data")
    entitlement = _entitlement(event, data, policy) if "plan" in data else None
    if (user := user_id(data.get("user"))) is None:
        return Reading(warning="A plan.changed event names no user. Send the id as data.user.")
    return Reading((Change(user, _SOURCE, entitlement),))


def _message(delivery: Delivery) -> tuple[str, str, bytes]:
    headers = delivery.headers
    return headers.last("webhook-id"), headers.last("webhook-timestamp"), delivery.body


def _sign(key: bytes, message_id: str, timestamp: str, body: bytes) -> str:
    signed = f"{message_id}.{timestamp}.".encode(errors="replace") + body
    return "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()


def _carries(delivery: Delivery, expected: str) -> bool:
    sent = " ".join(delivery.headers.all("webhook-signature")).split()
    return any_matches(expected.encode(), sent)


def _entitlement(event: dict[str, Any], data: dict[str, Any], policy: Policy) -> Entitlement:
    plan, expires_at = data["plan"], data.get("expires_at")
    if plan is not None and not (isinstance(plan, str) and plan in policy.user_plans):
        raise Rejected(f"data.plan must be null or one of: {', '.join(policy.user_plans)}.")
    happened = _seconds(event.get("timestamp"), "timestamp")
    return Entitlement(
        since=millis(happened),
        plan=plan,
        until=None if expires_at is None else millis(_seconds(expires_at, "data.expires_at")),
        order=(round(happened * 1_000_000),),
    )


def _seconds(value: Any, name: str) -> float:
    try:
        return parse_time(value).timestamp()
    except (TypeError, ValueError, OverflowError):
        raise Rejected(f"{name} must be an ISO 8601 time, such as 2030-01-31T12:00:00Z.") from None
