"""Mercado Pago. A notice only names an object, and what counts is that object as fetched."""

import hmac
from collections.abc import Iterator, Sequence
from decimal import Decimal

from tierline.payments import (
    Api,
    ApiSpec,
    Billing,
    Charge,
    Cycle,
    Delivery,
    Fetched,
    Kept,
    OnRecord,
    PaymentNews,
    Reading,
    Rejected,
    amount_in,
    any_matches,
    field,
    id_in,
    is_reference,
    moment_in,
)

API = ApiSpec("https://api.mercadopago.com")

_UNPAID = ("pending", "authorized", "in_process", "rejected", "cancelled", "canceled", "expired")
_UNDONE = ("refunded", "charged_back", "in_mediation")
_RUNNING = ("pending", "authorized", "paused")
_CANCELLED = ("cancelled", "canceled", "finished")
_PAGE = 15  # its search refuses more

Seen = tuple[Fetched, int]  # a subscription's payment, and its due date or 0


def is_signed(delivery: Delivery, secret: str, now: int) -> bool:
    """An old notice is as good as a new one, since it can only cause a fetch."""
    pairs = (each.partition("=") for each in delivery.headers.last("x-signature").split(","))
    fields = {name.strip(): value.strip() for name, _, value in pairs}
    if not (fields.get("ts") and fields.get("v1")):
        raise Rejected("The signature or its timestamp is missing.")
    about, request = delivery.query.get("data.id", ""), delivery.headers.last("x-request-id")

    def signature(id: str) -> bytes:
        parts = {"id": id, "request-id": request, "ts": fields["ts"]}
        signed = "".join(f"{name}:{value};" for name, value in parts.items() if value)
        return (
            hmac.digest(secret.encode(), signed.encode(errors="replace"), "sha256").hex().encode()
        )

    return any(any_matches(signature(id), [fields["v1"]]) for id in (about, about.lower()))


def fetch(delivery: Delivery, api: Api, on_record: OnRecord) -> Reading:
    kind = delivery.query.get("type") or delivery.json().get("type")
    id = id_in(dict(delivery.query), "data.id") or id_in(delivery.json(), "data", "id")
    if kind == "payment":
        return _payment(api, on_record, id)
    if kind == "subscription_preapproval":
        return _subscription(api, id, [])
    if kind == "subscription_authorized_payment" and (
        invoice := api.get("authorized_payments", id)
    ):
        payment = api.get("v1", "payments", id_in(invoice, "payment", "id"))
        seen = [(payment, moment_in(invoice, "debit_date"))] if payment else []
        return _subscription(api, id_in(invoice, "preapproval_id"), seen)
    return Reading()


def fetch_again(kept: Kept, api: Api, on_record: OnRecord) -> Reading:
    if kept.kind == "payment":
        return _payment(api, on_record, kept.id)
    # The search finds charges whose notices were lost, but it may leave known ones out.
    due_dates = dict.fromkeys(kept.charges, 0) | dict(_searched(api, kept.id))
    fetched = ((api.get("v1", "payments", id), due) for id, due in due_dates.items())
    return _subscription(api, kept.id, [(payment, due) for payment, due in fetched if payment])


def _searched(api: Api, subscription: str) -> Iterator[tuple[str, int]]:
    offset, total = 0, 1
    while offset < total:
        query = {"preapproval_id": subscription, "offset": str(offset), "limit": str(_PAGE)}
        page = api.get("authorized_payments", "search", **query)
        if not (invoices := field(page, "results")):
            return
        for invoice in invoices:
            if id_in(invoice, "preapproval_id") == subscription:
                yield id_in(invoice, "payment", "id"), moment_in(invoice, "debit_date")
        offset, total = offset + len(invoices), field(page, "paging", "total") or 0


def _payment(api: Api, on_record: OnRecord, id: str) -> Reading:
    if not (payment := api.get("v1", "payments", id)):
        return Reading()
    id, operation = id_in(payment, "id"), payment.get("operation_type")
    if operation == "card_validation":
        return Reading()
    subscription = id_in(payment, "point_of_interaction", "transaction_data", "subscription_id")
    subscription = subscription or on_record.subscription_of(id)
    if subscription or operation == "recurring_payment":
        return _subscription(api, subscription, [(payment, 0)])
    if not is_reference(reference := payment.get("external_reference")):
        return Reading()
    if not (charge := _charge(payment, 0)):
        return Reading(warning=_unknown("payment", payment))
    news = PaymentNews(
        f"mercadopago:{id}",
        charges=(charge,),
        reference=str(reference),
        test_mode=_is_test(payment),
    )
    return Reading(transfers=(news,))


def _subscription(api: Api, id: str, seen: Sequence[Seen]) -> Reading:
    read = [(payment, _charge(payment, due)) for payment, due in seen]
    charges = tuple(charge for _, charge in read if charge)
    news = Billing(f"mercadopago:{id}", charges, test_mode=any(_is_test(p) for p, _ in seen))
    subscription = api.get("preapproval", id)
    if not (subscription and is_reference(reference := subscription.get("external_reference"))):
        return Reading(subscriptions=(news,) if id else ())  # for charges that are on record
    if not (cycle := _cycle(subscription)):
        return Reading(warning=_unknown("subscription", subscription, "auto_recurring"))
    warnings = [_unknown("payment", payment) for payment, charge in read if not charge]
    if subscription.get("status") not in (*_RUNNING, *_CANCELLED):
        warnings.append(_unknown("subscription", subscription))
    news = news._replace(
        id=f"mercadopago:{id_in(subscription, 'id') or id}",
        order=(moment_in(subscription, "last_modified"), subscription.turn),
        reference=str(reference),
        cycle=cycle,
        cancelled=subscription.get("status") in _CANCELLED,
    )
    return Reading(warning=" ".join(warnings), subscriptions=(news,))


def _charge(payment: Fetched, due: int) -> Charge | None:
    """None if its status is not known."""
    status, updated = payment.get("status"), moment_in(payment, "date_last_updated")
    if status not in ("approved", *_UNPAID, *_UNDONE):
        return None
    paid = Decimal(0) if status in _UNPAID else amount_in(payment, "transaction_amount")
    returned = paid if status in _UNDONE else amount_in(payment, "transaction_amount_refunded")
    paid_at = moment_in(payment, "date_approved") or (0 if due else updated)
    return Charge(id_in(payment, "id"), (updated, payment.turn), paid, returned, due, paid_at)


def _cycle(subscription: Fetched) -> Cycle | None:
    recurring = subscription.get("auto_recurring")
    unit, count = field(recurring, "frequency_type"), field(recurring, "frequency")
    if unit not in ("days", "months") or type(count) is not int or not 0 < count <= 3660:
        return None
    return Cycle(days=count) if unit == "days" else Cycle(months=count)


def _is_test(payment: Fetched) -> bool:
    return payment.get("live_mode") is False


def _unknown(kind: str, fetched: Fetched, name: str = "status") -> str:
    return (
        f"Mercado Pago's {kind} {id_in(fetched, 'id')!r} has the unknown {name} "
        f"{fetched.get(name)!r:.80}, which changes nothing. Look at it there."
    )
