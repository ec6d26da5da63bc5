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
_UNPAID = ("incomplete", "unpaid", "paused")
_FINAL = ("canceled", "incomplete_expired")
_LONGEST_PERIOD = 366 * DAY  # assumed when an event gives none
_MAX_SECONDS = 10**11
_THIN = (
    "Stripe sent a thin event, which holds no subscription, so nobody's plan changed. Add the "
    "endpoint again with the payload style Snapshot, and store its new signing secret."
)


def is_signed(delivery: Delivery, secret: str, now: int) -> bool:
    header = ",".join(delivery.headers.all("stripe-signature"))
    fields = [field.strip().partition("=") for field in header.split(",")]
    timestamp = next((value for name, _, value in fields if name == "t"), "")
    check_timestamp(timestamp, now)
    signed = f"{timestamp}.".encode() + delivery.body
    expected = hmac.digest(secret.encode(), signed, "sha256").hex().encode()
    return any_matches(expected, (value for name, _, value in fields if name == "v1"))


def explain_mismatch(delivery: Delivery, secret: str) -> str:
    if secret.startswith("whsec_"):
        return ""
    return (
        "TIERLINE_STRIPE_SECRET must be the endpoint's signing secret, which starts with whsec_, "
        "with no quotes or JSON round it."
    )


def read(event: dict[str, Any], policy: Policy) -> Reading:
    kind = type_of(event)
    if kind.startswith("v1."):
        return Reading(warning=_THIN)
    if not kind.startswith(_PREFIX):
        return Reading()
    data = as_object(event.get("data"), "data")
    subscription = as_object(data.get("object"), "data.object")
    name, created = subscription.get("id"), _time(event.get("created"))
    if not (isinstance(name, str) and isinstance(subscription.get("status"), str) and created):
        raise Rejected("The event lacks its time, or the subscription's id or status.")

    source = f"stripe:{name}"
    if kind == f"{_PREFIX}deleted":
        subscription = subscription | {"status": "canceled"}
    entitlement = _entitlement(subscription, kind.removeprefix(_PREFIX), created)
    before = data.get("previous_attributes")
    user, former_user = _user_of(subscription), _user_of(before)
    changes = [Change(user, source, entitlement)] if user else []
    if former_user and former_user != user:
        order = (*entitlement.order, 1)  # wins its second
        left = entitlement._replace(prices=(), until=created, order=order)
        changes.append(Change(former_user, source, left))
    return Reading(tuple(changes), _warning(subscription, before, entitlement, policy))


def _entitlement(subscription: dict[str, Any], action: str, created: int) -> Entitlement:
    status = subscription["status"]
    is_final = status in _FINAL
    order = (
        int(is_final),  # nothing revives a subscription that is over
        created,  # in whole seconds, and a checkout sends several events in one, so:
        int(action != "created"),
        int(status != "incomplete"),
    )
    if status not in _PAID:
        return Entitlement(since=created, until=created, order=order)

    # An old API version has a `plan` in place of the price.
    prices = (_field(i, "price", "id") or _field(i, "plan", "id") for i in _items(subscription))
    return Entitlement(
        since=_time(subscription.get("start_date")) or created,
        prices=tuple(sorted({price for price in prices if isinstance(price, str)})),
        until=_paid_until(subscription, created),
        order=order,
    )


def _paid_until(subscription: dict[str, Any], created: int) -> int:
    period_end = _period_end(subscription) or created + _LONGEST_PERIOD
    if subscription.get("cancel_at_period_end"):
        return period_end
    lapses = max(period_end, created) + GRACE
    return min(lapses, _time(subscription.get("cancel_at")) or lapses)


def _warning(
    subscription: dict[str, Any], before: object, entitlement: Entitlement, policy: Policy
) -> str:
    about, status = f"Stripe subscription {subscription['id']!r}", subscription["status"]
    if (user := _user_of(subscription)) is None:
        return (
            f"{about} names no user, so nobody's plan changed. Set its "
            "metadata.user_id; in Checkout, pass subscription_data.metadata.user_id."
        )
    if policy.plan_source.kind != "builtin" or status in (*_UNPAID, *_FINAL):
        return ""
    about += f" of user {user!r}"
    if status not in _PAID:
        return f"{about} has the unknown status {status!r}, which gives no plan. Look in Stripe."
    if not entitlement.prices:
        return (
            f"{about} has no price in items.data, so it gives no plan. Have Stripe's event "
            "reach the webhook unchanged, and send it again."
        )
    if not entitlement.best_plan(policy):
        return (
            f"{about} has the prices {list(entitlement.prices)}, which no plan lists. "
            "If it is for this API, add one to a plan's stripe_prices."
        )
    if status == "past_due" and not _field(before, "status") and _has_renewed(subscription, before):
        return (
            f"{about} renewed while still past_due, and keeps its plan without paying. In Stripe's "
            "revenue recovery settings, cancel a subscription or mark it unpaid when retries fail."
        )
    return ""


def _has_renewed(subscription: object, before: object) -> bool:
    return 0 < _period_end(before) < _period_end(subscription)


def _period_end(subscription: object) -> int:
    """Or 0. It is on the items from API version 2025-03-31, and on the subscription before."""
    holders = [subscription, *_items(subscription)]
    return max(_time(_field(holder, "current_period_end")) or 0 for holder in holders)


def _items(subscription: object) -> list[object]:
    items = _field(subscription, "items", "data")
    return items if isinstance(items, list) else []


def _user_of(subscription: object) -> str | None:
    return user_id(_field(subscription, "metadata", "user_id"))


def _field(value: object, *path: str) -> object:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _time(seconds: object) -> int | None:
    return seconds * SECOND if type(seconds) is int and 0 < seconds < _MAX_SECONDS else None
