"""`plan.changed` events from the owner's own billing code, signed as Standard Webhooks."""

import base64
import hmac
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


def signature(secret: str, message_id: str, timestamp: str, body: bytes) -> str:
    try:
        key = base64.b64decode(secret.removeprefix("whsec_") + "==")
    except ValueError:
        key = b""
    if not key:
        raise SettingsError("TIERLINE_STANDARD_SECRET must be whsec_ followed by base64.")
    signed = f"{message_id}.{timestamp}.".encode(errors="replace") + body
    return "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()


def is_signed(delivery: Delivery, secret: str, now: int) -> bool:
    headers = delivery.headers
    timestamp = headers.last("webhook-timestamp")
    check_timestamp(timestamp, now)
    expected = signature(secret, headers.last("webhook-id"), timestamp, delivery.body)
    return any_matches(expected.encode(), " ".join(headers.all("webhook-signature")).split())


def read(event: dict[str, Any], policy: Policy) -> Reading:
    if type_of(event) != "plan.changed":
        return Reading()
    data = as_object(event.get("data"), "data")
    entitlement = _entitlement(event, data, policy) if "plan" in data else None
    if (user := user_id(data.get("user"))) is None:
        return Reading(warning="A plan.changed event names no user. Send the id as data.user.")
    return Reading((Change(user, _SOURCE, entitlement),))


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
