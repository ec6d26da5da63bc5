"""Checkout sessions that buy a pack, and the refunds and disputes that may follow."""

from fractions import Fraction
from typing import Any

from tierline.payments import (
    FailedRefund,
    PaymentNews,
    Policy,
    Reading,
    Rejected,
    id_in,
    is_reference,
)
from tierline.payments.providers.stripe.fields import (
    account_in,
    cents_in,
    customer_of,
    is_test,
    metadata_of,
    needed_id,
    subject_of,
    time_in,
)

SESSIONS = ("checkout.session.completed", "checkout.session.async_payment_succeeded")

_REFUNDED = "charge.refunded"
_REFUND_FAILED = "refund.failed"
_WITHDRAWN = "charge.dispute.funds_withdrawn"
_REINSTATED = "charge.dispute.funds_reinstated"


def read(event: dict[str, Any], policy: Policy) -> Reading:
    kind, at = event["type"], time_in(event, "created") or 0
    if kind in SESSIONS:
        return _purchase(event, policy, at)
    if kind not in (_REFUNDED, _REFUND_FAILED, _WITHDRAWN, _REINSTATED):
        return Reading()
    subject = subject_of(event)
    if subject.get("payment_intent") is None:  # Checkout did not make this charge
        return Reading()
    news = PaymentNews(f"stripe:{needed_id(subject, 'payment_intent')}", at=at)
    amount = cents_in(subject, "amount")
    if kind == _REFUNDED:
        news = news._replace(refunded=_refunded_share(subject), amount=amount)
    elif kind == _REFUND_FAILED:
        if not (amount and at):
            raise Rejected("The event lacks its time, or the refund's amount.")
        refund = FailedRefund(needed_id(subject, "id"), amount, time_in(subject, "created") or 0)
        news = news._replace(failed_refund=refund)
    # Stripe also reinstates funds when a dispute is lost: the part that was refunded before it.
    elif kind == _WITHDRAWN or subject.get("status") == "lost":
        news = news._replace(withdrawn=(needed_id(subject, "id"),), disputed=amount)
    else:
        news = news._replace(reinstated=(needed_id(subject, "id"),))
    return Reading(transfers=(news,))


def misplaced_pack(session: dict[str, Any]) -> str:
    """The warning for a paid session that names a pack, but is no one-time payment."""
    if not _is_paid_for_a_pack(session) or session.get("mode") == "payment":
        return ""
    return (
        f"Stripe session {needed_id(session, 'id')!r} names a pack, but its mode is not payment, "
        "so nobody got it. If it was paid for, give it with `tierline pack add`, and sell a pack "
        "in a session of its own."
    )


def _is_paid_for_a_pack(session: dict[str, Any]) -> bool:
    return session.get("payment_status") != "unpaid" and bool(metadata_of(session).get("pack"))


def _purchase(event: dict[str, Any], policy: Policy, at: int) -> Reading:
    session = subject_of(event)
    if (warning := misplaced_pack(session)) or not _is_paid_for_a_pack(session):
        return Reading(warning=warning)
    metadata, reference = metadata_of(session), id_in(session, "client_reference_id")
    buyer = account_in(metadata, policy)
    # With organisations, a bare id could be either's.
    if not (buyer or policy.organisations or is_reference(reference)):
        buyer = account_in({"user_id": reference}, policy)
    # A session that a coupon made free has no payment, and so no refund either.
    payment = needed_id(session, "payment_intent" if session.get("payment_intent") else "id")
    news = PaymentNews(
        f"stripe:{payment}",
        buyer,
        str(metadata["pack"]),
        at=at,
        amount=cents_in(session, "amount_total"),
        reference=reference,
        customer=customer_of(session),
        test_mode=is_test(event, session),
    )
    return Reading(transfers=(news,))


def _refunded_share(charge: dict[str, Any]) -> Fraction:
    paid, refunded = cents_in(charge, "amount"), charge.get("amount_refunded")
    if not (paid and type(refunded) is int and refunded >= 0):
        raise Rejected("The charge lacks its amount or amount_refunded.")
    return Fraction(refunded, paid)
