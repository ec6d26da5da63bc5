"""Subscriptions, from their own events or a listing, and from their sessions and invoices."""

from collections import Counter
from typing import Any

from tierline.payments import (
    DAY,
    MAX_SEATS,
    SECOND,
    Account,
    Entitlement,
    Policy,
    Reading,
    Rejected,
    SubscriptionNews,
    field,
    id_in,
)
from tierline.payments.providers.stripe.fields import (
    account_in,
    cents_in,
    customer_of,
    is_test,
    metadata_of,
    subject_of,
    time_in,
)
from tierline.payments.providers.stripe.packs import SESSIONS, misplaced_pack

# A subscription that is never heard of again stays paid this long after its period's end.
GRACE = 14 * DAY

PREFIX = "customer.subscription."
_PAYMENT_FAILED = "checkout.session.async_payment_failed"
_PAID = ("active", "trialing", "past_due")
_UNPAID = ("incomplete", "unpaid", "paused")
_FINAL = ("canceled", "incomplete_expired")
_LONGEST_PERIOD = 366 * DAY  # assumed when an event gives none


def read(event: dict[str, Any], policy: Policy) -> Reading:
    subscription, action = subject_of(event), event["type"].removeprefix(PREFIX)
    name, created = id_in(subscription, "id"), time_in(event, "created")
    if not (name and isinstance(subscription.get("status"), str) and created):
        raise Rejected("The event lacks its time, or the subscription's id or status.")
    if action == "deleted":
        subscription = subscription | {"status": "canceled"}

    before = event["data"].get("previous_attributes")
    holder = account_in(metadata_of(subscription), policy)
    formers = tuple(sorted(_former_holders(subscription, before, policy) - {holder}))
    status = subscription["status"]
    order = (
        int(status in _FINAL),  # nothing revives a subscription that is over
        created,  # in whole seconds, and a checkout sends several events in one, so:
        int(action != "created"),
        int(status != "incomplete"),
        *([1] if formers else []),  # a move comes after what was said of the former account
    )
    word = _entitlement(subscription, created)
    news = SubscriptionNews(
        f"stripe:{name}",
        created,
        word._replace(order=order, test_mode=is_test(event, subscription)),
        holder,
        formers,
        customer=customer_of(subscription),
        is_over=status in _FINAL,
        is_opening=action == "created" or (field(before, "status") == "incomplete"),
    )
    warning = _warning(subscription, holder, before, word, policy)
    return Reading(warning=warning, subscriptions=(news,))


def read_listed(subscription: object, now: int, policy: Policy) -> Reading:
    """As an event of this moment would say it."""
    event = {"type": f"{PREFIX}updated", "created": now // SECOND, "data": {"object": subscription}}
    try:
        return read(event, policy)
    except Rejected as error:  # the others can still be read
        return Reading(warning=f"Stripe lists {field(subscription, 'id')!r:.80}, unread: {error}")


def read_payment(event: dict[str, Any]) -> Reading | None:
    """A subscription's session, or its paid invoice. None for any other event."""
    if (kind := event["type"]) not in (*SESSIONS, _PAYMENT_FAILED, "invoice.paid"):
        return None
    subject = subject_of(event)
    # An invoice has it under `parent` from API version 2025-03-31.
    name = id_in(subject, "parent", "subscription_details", "subscription")
    if not (name := name or id_in(subject, "subscription")):
        return None
    news = SubscriptionNews(f"stripe:{name}", time_in(event, "created") or 0)
    if kind == "invoice.paid":
        is_paid = cents_in(subject, "amount_paid") > 0
        return Reading(subscriptions=(news._replace(has_paid=True),) * is_paid)
    news = news._replace(
        reference=id_in(subject, "client_reference_id"),
        checked_out=True,
        first_payment_failed=kind == _PAYMENT_FAILED,
    )
    return Reading(warning=misplaced_pack(subject), subscriptions=(news,))


def _former_holders(subscription: object, before: object, policy: Policy) -> set[Account]:
    """`before` holds only the keys that changed, with null for one that was added."""
    changed = metadata_of(before)
    versions = (changed, metadata_of(subscription) | changed)
    return {account for each in versions if (account := account_in(each, policy))}


def _entitlement(subscription: dict[str, Any], created: int) -> Entitlement:
    if (status := subscription["status"]) not in _PAID:
        return Entitlement(since=created, until=created, status=status[:40])
    seats, period_end = _seats_by_price(subscription), _period_end(subscription)
    period_end = period_end or created + _LONGEST_PERIOD
    lapses = max(period_end, created) + GRACE
    is_last_period = subscription.get("cancel_at_period_end")
    cancel_at = period_end if is_last_period else time_in(subscription, "cancel_at")
    return Entitlement(
        since=time_in(subscription, "start_date") or created,
        prices=tuple(seats),
        until=min(lapses, cancel_at or lapses),
        seats={price: count for price, count in seats.items() if count != 1},
        anchor=time_in(subscription, "billing_cycle_anchor"),
        ends=bool(cancel_at and cancel_at <= lapses),
    )


def _seats_by_price(subscription: dict[str, Any]) -> dict[str, int]:
    seats = Counter[str]()
    for item in _items(subscription):
        # An old API version has a `plan` in place of the price.
        if isinstance(price := field(item, "price", "id") or field(item, "plan", "id"), str):
            quantity = field(item, "quantity")  # a metered price has none
            seats[price] += min(max(quantity, 0), MAX_SEATS) if type(quantity) is int else 0
    return dict(sorted(seats.items()))


def _warning(
    subscription: dict[str, Any],
    holder: Account | None,
    before: object,
    entitlement: Entitlement,
    policy: Policy,
) -> str:
    about, status = f"Stripe subscription {subscription['id']!r}", subscription["status"]
    if policy.plan_source.kind != "builtin" or status in (*_UNPAID, *_FINAL):
        return ""
    about += f" of {holder.kind} {holder.id!r}" if holder else ""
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
    return max(time_in(holder, "current_period_end") or 0 for holder in holders)


def _items(subscription: object) -> list[object]:
    items = field(subscription, "items", "data")
    return items if isinstance(items, list) else []
