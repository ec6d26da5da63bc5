"""Events from the owner's own billing code, signed as Standard Webhooks."""

import base64
import hmac
import re
from typing import Any

from tierline.payments import (
    ANY_PRICE,
    FOREVER,
    MAX_SEATS,
    Account,
    Change,
    Credits,
    Delivery,
    Entitlement,
    Policy,
    Reading,
    Rejected,
    SettingsError,
    TrueCost,
    any_matches,
    as_object,
    check_timestamp,
    millis,
    pack_added,
    pack_returned,
    parse_time,
    type_of,
    user_id,
    whole_number,
)

_KINDS = (
    *("plan.changed", "credits.added", "credits.removed"),
    *("pack.added", "pack.returned", "usage.settled"),
)
_SOURCE = "standard"
_SECRET = re.compile(r"(whsec_)?[A-Za-z0-9+/]+={0,2}")
_NO_ACCOUNT = "names no user or organisation. Send the id as data.user or data.org."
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
    kind = type_of(event)
    if kind not in _KINDS:
        return Reading()
    data = as_object(event.get("data"), "data")
    if kind == "usage.settled":
        return Reading(transfers=(_true_cost(data),))
    if kind == "pack.returned":
        return Reading(transfers=(pack_returned(data.get("id")),))
    account = _account(data, policy)
    if kind == "plan.changed":
        entitlement = _entitlement(event, data, policy) if "plan" in data else None
        if account is None:
            return Reading(warning=f"A {kind} event {_NO_ACCOUNT}")
        return Reading((Change(account.id, _SOURCE, entitlement, account.kind),))
    if account is None:
        raise Rejected(f"A {kind} event {_NO_ACCOUNT}")
    if kind == "pack.added":
        bought = pack_added(account, data.get("pack"), data.get("id"), data.get("quantity", 1))
        return Reading(transfers=(bought,))
    return Reading(transfers=(_credits(kind, account, data),))


def _message(delivery: Delivery) -> tuple[str, str, bytes]:
    headers = delivery.headers
    return headers.last("webhook-id"), headers.last("webhook-timestamp"), delivery.body


def _sign(key: bytes, message_id: str, timestamp: str, body: bytes) -> str:
    signed = f"{message_id}.{timestamp}.".encode(errors="replace") + body
    return "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()


def _carries(delivery: Delivery, expected: str) -> bool:
    sent = " ".join(delivery.headers.all("webhook-signature")).split()
    return any_matches(expected.encode(), sent)


def _account(data: dict[str, Any], policy: Policy) -> Account | None:
    """Given both, it chooses as it does for a token that has both."""
    org, user = user_id(data.get("org")), user_id(data.get("user"))
    if org and (policy.organisations or not user):
        return Account("org", org)
    return Account("user", user) if user else None


def _true_cost(data: dict[str, Any]) -> TrueCost:
    if not isinstance(receipt := data.get("receipt"), str):
        raise Rejected("data.receipt must be the receipt that came with the request.")
    return TrueCost(receipt, whole_number(data.get("units"), "data.units"))


def _credits(kind: str, account: Account, data: dict[str, Any]) -> Credits:
    if (reference := user_id(data.get("id"))) is None:
        raise Rejected("data.id must name the order, so that a repeated event counts once.")
    units = whole_number(data.get("units"), "data.units")
    return Credits(
        account, units if kind == "credits.added" else -units, reference, data.get("quota")
    )


def _entitlement(event: dict[str, Any], data: dict[str, Any], policy: Policy) -> Entitlement:
    plan, expires_at = data["plan"], data.get("expires_at")
    if plan is not None and not (isinstance(plan, str) and plan in policy.user_plans):
        raise Rejected(f"data.plan must be null or one of: {', '.join(policy.user_plans)}.")
    limit, seats, anchor = data.get("limit"), data.get("seats"), data.get("anchor")
    seats = 1 if seats is None else whole_number(seats, "data.seats", 1, MAX_SEATS)
    happened = _seconds(event.get("timestamp"), "timestamp")
    return Entitlement(
        since=millis(happened),
        plan=plan,
        until=None if expires_at is None else millis(_seconds(expires_at, "data.expires_at")),
        order=(round(happened * 1_000_000),),
        limit=None if limit is None else whole_number(limit, "data.limit"),
        seats={ANY_PRICE: seats} if seats > 1 else {},
        anchor=None if anchor is None else _anchor(anchor),
    )


def _anchor(value: Any) -> int:
    if not 0 < (moment := millis(_seconds(value, "data.anchor"))) < FOREVER:
        raise Rejected("data.anchor must be a real billing date, such as the subscription's start.")
    return moment


def _seconds(value: Any, name: str) -> float:
    try:
        return parse_time(value).timestamp()
    except (TypeError, ValueError, OverflowError):
        raise Rejected(f"{name} must be an ISO 8601 time, such as 2030-01-31T12:00:00Z.") from None
