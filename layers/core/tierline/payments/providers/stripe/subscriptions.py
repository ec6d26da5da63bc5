"""The `customer.subscription.*` events."""

from typing import Any

from tierline.accounts.entitlements import MAX_SEATS, Entitlement
from tierline.identity.callers import Account
from tierline.payments.delivery import Change, Reading, Rejected
from tierline.payments.providers.stripe.fields import account_in, field, metadata_of, subject_of
from tierline.policy import Policy
from tierline.runtime.clock import DAY, SECOND

# A subscription that is never heard of again stays paid this long after its period's end.
GRACE = 14 * DAY

PREFIX = "customer.subscription."
_PAID = ("active", "trialing", "past_due")
_UNPAID = ("incomplete", "unpaid", "paused")
_FINAL = ("canceled", "incomplete_expired")
_LONGEST_PERIOD = 366 * DAY  # assumed when an event gives none
_MAX_SECONDS = 10**11


def read(event: dict[str, Any], policy: Policy) -> Reading:
    subscription, action = subject_of(event), event["type"].removeprefix(PREFIX)
    name, created = subscription.get("id"), _time(event.get("created"))
    if not (isinstance(name, str) and isinstance(subscription.get("status"), str) and created):
        raise Rejected("The event lacks its time, or the subscription's id or status.")

    source = f"stripe:{name}"
    if action == "deleted":
        subscription = subscription | {"status": "canceled"}
    entitlement = _entitlement(subscription, action, created)
    before = event["data"].get("previous_attributes")
    holder = account_in(metadata_of(subscription), policy)
    changes = [Change(holder.id, source, entitlement, holder.kind)] if holder else []
    left = Entitlement(entitlement.since, until=created, order=(*entitlement.order, 1))  # wins ties
    for former in sorted(_former_holders(subscription, before, policy) - {holder}):
        changes.append(Change(former.id, source, left, former.kind))
    return Reading(tuple(changes), _warning(subscription, holder, before, entitlement, policy))


def _former_holders(subscription: object, before: object, policy: Policy) -> set[Account]:
    """`before` holds only the keys that changed, with null for one that was added."""
    changed = metadata_of(before)
    versions = (changed, metadata_of(subscription) | changed)
    return {account for each in versions if (account := account_in(each, policy))}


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
        return Entitlement(since=created, until=created, order=order, status=status[:40])

    seats = _seats_by_price(subscription)
    return Entitlement(
        since=_time(subscription.get("start_date")) or created,
        prices=tuple(seats),
        until=_paid_until(subscription, created),
        order=order,
        seats={price: count for price, count in seats.items() if count > 1},
        anchor=_time(subscription.get("billing_cycle_anchor")),
    )


def _seats_by_price(subscription: dict[str, Any]) -> dict[str, int]:
    seats = {}
    for item in _items(subscription):
        # An old API version has a `plan` in place of the price.
        if isinstance(price := field(item, "price", "id") or field(item, "plan", "id"), str):
            quantity = field(item, "quantity")  # a metered price has none
            seats[price] = min(quantity, MAX_SEATS) if type(quantity) is int else 1
    return dict(sorted(seats.items()))


def _paid_until(subscription: dict[str, Any], created: int) -> int:
    period_end = _period_end(subscription) or created + _LONGEST_PERIOD
    if subscription.get("cancel_at_period_end"):
        return period_end
    lapses = max(period_end, created) + GRACE
    return min(lapses, _time(subscription.get("cancel_at")) or lapses)


def _warning(
    subscription: dict[str, Any],
    holder: Account | None,
    before: object,
    entitlement: Entitlement,
    policy: Policy,
) -> str:
    about, status = f"Stripe subscription {subscription['id']!r}", subscription["status"]
    if holder is None:
        return (
            f"{about} names no user, so nobody's plan changed. Set its metadata.user_id, or "
            "metadata.org_id with tokens.org_claim; in Checkout, pass subscription_data.metadata."
        )
    if policy.plan_source.kind != "builtin" or status in (*_UNPAID, *_FINAL):
        return ""
    about += f" of {holder.kind} {holder.id!r}"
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
    if status == "past_due" and not field(before, "status") and _has_renewed(subscription, before):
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
    return max(_time(field(holder, "current_period_end")) or 0 for holder in holders)


def _items(subscription: object) -> list[object]:
    items = field(subscription, "items", "data")
    return items if isinstance(items, list) else []


def _time(seconds: object) -> int | None:
    return seconds * SECOND if type(seconds) is int and 0 < seconds < _MAX_SECONDS else None
