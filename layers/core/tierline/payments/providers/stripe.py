"""Stripe's `customer.subscription.*` events."""

import hmac
from typing import Any

from tierline.accounts.entitlements import Entitlement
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
from tierline.runtime.clock import DAY, SECOND

# A subscription that is never heard of again stays paid this long after its period's end.
GRACE = 14 * DAY

_PREFIX = "customer.subscription."
_PAID = ("active", "trialing", "past_due")
_FINAL = ("canceled", "incomplete_expired")
_LONGEST_PERIOD = 366 * DAY  # assumed when an event gives none
_MAX_SECONDS = 10**11


def is_signed(delivery: Delivery, secret: str, now: int) -> bool:
    header = ",".join(delivery.headers.all("stripe-signature"))
    fields = [field.strip().partition("=") for field in header.split(",")]
    timestamp = next((value for name, _, value in fields if name == "t"), "")
    check_timestamp(timestamp, now)
    signed = f"{timestamp}.".encode() + delivery.body
    expected = hmac.digest(secret.encode(), signed, "sha256").hex().encode()
    return any_matches(expected, (value for name, _, value in fields if name == "v1"))


def read(event: dict[str, Any], policy: Policy) -> Reading:
    kind = type_of(event)
    if not kind.startswith(_PREFIX):
        return Reading()
    data = as_object(event.get("data"), "data")
    subscription = as_object(data.get("object"), "data.object")
    name, created = subscription.get("id"), _time(event.get("created"))
    if not (isinstance(name, str) and isinstance(subscription.get("status"), str) and created):
        raise Rejected("The event lacks its time, or the subscription's id or status.")

    source = f"stripe:{name}"
    entitlement = _entitlement(subscription, kind.removeprefix(_PREFIX), created)
    user, former_user = _user_of(subscription), _user_of(data.get("previous_attributes"))
    changes = [Change(user, source, entitlement)] if user else []
    if former_user and former_user != user:
        left = entitlement._replace(
            prices=(), until=created, order=(*entitlement.order, 1)
        )  # wins its second
        changes.append(Change(former_user, source, left))
    return Reading(tuple(changes), _warning(name, user, entitlement, policy))


def _entitlement(subscription: dict[str, Any], action: str, created: int) -> Entitlement:
    status = subscription["status"]
    is_final = action == "deleted" or status in _FINAL
    is_paid = status in _PAID and not is_final
    order = (
        int(is_final),  # nothing revives a subscription that is over
        created,  # in whole seconds, and a checkout sends several events in one, so:
        int(action != "created"),
        int(status != "incomplete"),
    )
    if not is_paid:
        return Entitlement(since=created, until=created, order=order)

    items = _field(subscription, "items", "data")
    items = items if isinstance(items, list) else []
    prices = (_field(item, "price", "id") for item in items)
    return Entitlement(
        since=_time(subscription.get("start_date")) or created,
        prices=tuple(sorted({price for price in prices if isinstance(price, str)})),
        until=_paid_until(subscription, items, created),
        order=order,
    )


def _paid_until(subscription: dict[str, Any], items: list[Any], created: int) -> int:
    # The period is on the items from API version 2025-03-31, and on the subscription before.
    ends = (_time(_field(holder, "current_period_end")) for holder in [subscription, *items])
    period_end = max(filter(None, ends), default=created + _LONGEST_PERIOD)
    if subscription.get("cancel_at_period_end"):
        return period_end
    lapses = max(period_end, created) + GRACE
    return min(lapses, _time(subscription.get("cancel_at")) or lapses)


def _warning(name: str, user: str | None, entitlement: Entitlement, policy: Policy) -> str:
    if user is None:
        return (
            f"Stripe subscription {name!r} names no user, so nobody's plan changed. Set its "
            "metadata.user_id; in Checkout, pass subscription_data.metadata.user_id."
        )
    if (
        entitlement.prices
        and policy.plan_source.kind == "builtin"
        and not entitlement.plan_in(policy)
    ):
        return (
            f"Stripe subscription {name!r} of user {user!r} has the prices "
            f"{list(entitlement.prices)}, which no plan lists. If it is for this API, add one to "
            "a plan's stripe_prices."
        )
    return ""


def _user_of(subscription: object) -> str | None:
    return user_id(_field(subscription, "metadata", "user_id"))


def _field(value: object, *path: str) -> object:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _time(seconds: object) -> int | None:
    return seconds * SECOND if type(seconds) is int and 0 < seconds < _MAX_SECONDS else None
