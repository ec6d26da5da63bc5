"""Checkout sessions that buy a pack, and the refunds and disputes that may follow."""

from fractions import Fraction
from typing import Any

from tierline.accounts.purchases import PaymentNews
from tierline.payments.delivery import Reading, Rejected
from tierline.payments.providers.stripe.fields import account_in, metadata_of, subject_of
from tierline.policy import Policy

_SESSIONS = ("checkout.session.completed", "checkout.session.async_payment_succeeded")
_REFUNDED = "charge.refunded"
_WITHDRAWN = "charge.dispute.funds_withdrawn"
_REINSTATED = "charge.dispute.funds_reinstated"


def read(event: dict[str, Any], policy: Policy) -> Reading:
    kind = event["type"]
    if kind in _SESSIONS:
        return _purchase(subject_of(event), policy)
    if kind not in (_REFUNDED, _WITHDRAWN, _REINSTATED):
        return Reading()
    subject = subject_of(event)
    if subject.get("payment_intent") is None:  # Checkout did not make this charge
        return Reading()
    news = PaymentNews(_payment(subject, "payment_intent"))
    if kind == _REFUNDED:
        news = news._replace(refunded=_refunded_share(subject))
    elif kind == _WITHDRAWN:
        news = news._replace(withdrawn=(_text(subject, "id"),))
    else:
        news = news._replace(reinstated=(_text(subject, "id"),))
    return Reading(transfers=(news,))


def _purchase(session: dict[str, Any], policy: Policy) -> Reading:
    metadata = metadata_of(session)
    if session.get("payment_status") == "unpaid" or not metadata.get("pack"):
        return Reading()
    if session.get("mode") != "payment":
        return Reading(
            warning=f"Stripe session {_text(session, 'id')!r} names a pack, but its mode is not "
            "payment, so nobody got credits. If they were paid for, give them with "
            "`tierline credits add`, and sell a pack in a session of its own."
        )
    buyer = account_in(metadata, policy)
    if not (buyer or policy.organisations):  # with organisations, it could be either's id
        buyer = account_in({"user_id": session.get("client_reference_id")}, policy)
    if buyer is None:
        return Reading(
            warning=f"Stripe session {_text(session, 'id')!r} paid for a pack and names no "
            "account, so nobody got credits. Give them with `tierline credits add`, and have "
            "your sessions set metadata.user_id, or metadata.org_id with tokens.org_claim."
        )
    # A session that a coupon made free has no payment, and so no refund either.
    payment = _payment(session, "payment_intent" if session.get("payment_intent") else "id")
    return Reading(transfers=(PaymentNews(payment, buyer, str(metadata["pack"])),))


def _refunded_share(charge: dict[str, Any]) -> Fraction:
    paid, refunded = charge.get("amount"), charge.get("amount_refunded")
    if not (type(paid) is int and type(refunded) is int and paid > 0 and refunded >= 0):
        raise Rejected("The charge lacks its amount or amount_refunded.")
    return Fraction(refunded, paid)


def _payment(subject: dict[str, Any], name: str) -> str:
    return f"stripe:{_text(subject, name)}"


def _text(subject: dict[str, Any], name: str) -> str:
    value = subject.get(name)
    if not (isinstance(value, str) and 0 < len(value) <= 255 and value.isprintable()):
        raise Rejected(f"data.object.{name} is not one of Stripe's ids.")
    return value
