"""Asaas. A notice is not signed, so what counts is its object as fetched."""

from collections.abc import Iterator, Sequence
from datetime import timedelta, timezone
from decimal import Decimal

from tierline.payments import (
    Api,
    ApiSpec,
    Billing,
    Charge,
    Cycle,
    Delivery,
    Kept,
    OnRecord,
    PaymentNews,
    Reading,
    amount_in,
    any_matches,
    field,
    id_in,
    is_reference,
    moment_in,
)

API = ApiSpec("https://api.asaas.com/v3", header="access_token", scheme="")

_ZONE = timezone(timedelta(hours=-3))  # of its dates
_PAID = ("CONFIRMED", "RECEIVED", "RECEIVED_IN_CASH", "DUNNING_RECEIVED")
_UNPAID = ("PENDING", "OVERDUE", "AWAITING_RISK_ANALYSIS", "AUTHORIZED", "DUNNING_REQUESTED")
_UNDONE = (
    *("REFUNDED", "REFUND_REQUESTED", "REFUND_IN_PROGRESS"),
    *("CHARGEBACK_REQUESTED", "CHARGEBACK_DISPUTE", "AWAITING_CHARGEBACK_REVERSAL"),
)
_STOPPED = ("INACTIVE", "EXPIRED")
_CYCLES = {
    "WEEKLY": Cycle(days=7),
    "BIWEEKLY": Cycle(days=14),
    "MONTHLY": Cycle(months=1),
    "BIMONTHLY": Cycle(months=2),
    "QUARTERLY": Cycle(months=3),
    "SEMIANNUALLY": Cycle(months=6),
    "YEARLY": Cycle(months=12),
}

Seen = tuple[object, int]  # a payment, and the turn of the call for it: it has no time of change


def is_signed(delivery: Delivery, secret: str, now: int) -> bool:
    return any_matches(secret.encode(), delivery.headers.all("asaas-access-token"))


def fetch(delivery: Delivery, api: Api, on_record: OnRecord) -> Reading:
    notice = delivery.json()
    if payment := id_in(notice, "payment", "id"):
        return _payment(api, payment)
    return _subscription(api, id_in(notice, "subscription", "id"), [])


def fetch_again(kept: Kept, api: Api, on_record: OnRecord) -> Reading:
    if kept.kind == "payment":
        return _payment(api, kept.id)
    seen = {id_in(payment, "id"): (payment, turn) for payment, turn in _listed(api, kept.id)}
    for id in kept.charges:  # the list leaves deleted ones out
        if id not in seen and (fetched := api.get("payments", id)):
            seen[id] = fetched, fetched.turn
    return _subscription(api, kept.id, list(seen.values()))


def _listed(api: Api, subscription: str) -> Iterator[Seen]:
    offset = 0
    while page := api.get("subscriptions", subscription, "payments", offset=offset, limit=100):
        payments = page.get("data") or []
        yield from ((payment, page.turn) for payment in payments)
        if not (payments and page.get("hasMore")):
            return
        offset += len(payments)


def _payment(api: Api, id: str) -> Reading:
    if not (payment := api.get("payments", id)):
        return Reading()
    if subscription := id_in(payment, "subscription"):
        return _subscription(api, subscription, [(payment, payment.turn)])
    if not is_reference(reference := payment.get("externalReference")):
        return Reading()
    if not (charge := _charge(payment, payment.turn)):
        return Reading(warning=_unknown("payment", payment))
    purchase = f"asaas:{id_in(payment, 'installment') or charge.id}"
    news = PaymentNews(
        purchase, charges=(charge,), reference=str(reference), test_mode=_is_test(api)
    )
    return Reading(transfers=(news,))


def _subscription(api: Api, id: str, seen: Sequence[Seen]) -> Reading:
    read = [(payment, _charge(payment, turn)) for payment, turn in seen]
    charges = tuple(charge for _, charge in read if charge)
    news = Billing(f"asaas:{id}", charges, test_mode=_is_test(api))
    subscription = api.get("subscriptions", id)
    if not (subscription and is_reference(reference := subscription.get("externalReference"))):
        return Reading(subscriptions=(news,) if id else ())  # for charges that are on record
    if not (cycle := _CYCLES.get(str(subscription.get("cycle")))):
        return Reading(warning=_unknown("subscription", subscription, "cycle"))
    warnings = [_unknown("payment", payment) for payment, charge in read if not charge]
    if subscription.get("status") not in ("ACTIVE", *_STOPPED):
        warnings.append(_unknown("subscription", subscription))
    news = news._replace(
        order=(subscription.turn,),
        reference=str(reference),
        cycle=cycle,
        cancelled=bool(subscription.get("deleted")) or subscription.get("status") in _STOPPED,
    )
    return Reading(warning=" ".join(warnings), subscriptions=(news,))


def _charge(payment: object, turn: int) -> Charge | None:
    """None if its status is not known."""
    if (status := field(payment, "status")) not in (*_PAID, *_UNPAID, *_UNDONE):
        return None
    paid = Decimal(0) if status in _UNPAID else amount_in(payment, "value")
    refunds = [each for each in field(payment, "refunds") or () if field(each, "status") == "DONE"]
    refunded = sum((amount_in(each, "value") for each in refunds), Decimal(0))
    return Charge(
        id_in(payment, "id"),
        order=(turn,),
        paid=paid,
        returned=paid if status in _UNDONE or field(payment, "deleted") else refunded,
        due=_date(payment, "originalDueDate", "dueDate"),
        # For a card, `paymentDate` is when the money reaches the owner, a month later.
        paid_at=_date(payment, "clientPaymentDate", "confirmedDate", "paymentDate"),
    )


def _date(payment: object, *names: str) -> int:
    return next(filter(None, (moment_in(payment, name, _ZONE) for name in names)), 0)


def _is_test(api: Api) -> bool:
    return "sandbox" in api.url


def _unknown(kind: str, fetched: object, name: str = "status") -> str:
    return (
        f"Asaas's {kind} {id_in(fetched, 'id')!r} has the unknown {name} "
        f"{field(fetched, name)!r:.40}, which changes nothing. Look at it there."
    )
