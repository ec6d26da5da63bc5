"""What a provider can say of a payment or a subscription, and what comes of it.

An `id` or a `payment` starts with the provider's name and a colon. Times are epoch milliseconds.
Each is a fact that can be told again, and in any order.
"""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from tierline.accounts.entitlements import Entitlement
from tierline.identity.callers import Account

Json = Mapping[str, Any]


class Charge(NamedTuple):
    """One attempt to collect money, as the provider's API showed it."""

    id: str  # the provider's own
    order: tuple[int, ...]  # of two sights of one charge, the higher is the later
    paid: Decimal = Decimal(0)  # 0 until the money has come
    returned: Decimal = Decimal(0)  # how much of that has been refunded or charged back
    due: int = 0  # for a subscription's; 0 if it is not known
    paid_at: int = 0


class FailedRefund(NamedTuple):
    id: str
    amount: int
    made: int


class PaymentNews(NamedTuple):
    """That a payment bought a pack, or that its money went back."""

    payment: str
    buyer: Account | None = None  # else `reference` says who it is, else `customer`
    pack: str = ""  # with `charges`, the reference says
    refunded: Fraction = Fraction(0)  # the share so far
    withdrawn: tuple[str, ...] = ()  # disputes, by id
    reinstated: tuple[str, ...] = ()
    at: int = 0  # when it happened; needed where a refund can fail
    amount: int = 0  # of the payment, in the currency's smallest unit; 0 if it is not known
    disputed: int = 0  # the amount of each dispute in `withdrawn`; 0 for all
    failed_refund: FailedRefund | None = None
    charges: tuple[Charge, ...] = ()  # for a payment that was fetched, or some of its instalments
    reference: str = ""
    customer: str = ""
    quantity: int = 1
    test_mode: bool = False


class SubscriptionNews(NamedTuple):
    """Of a subscription whose provider says what it gives, and until when."""

    id: str
    at: int
    word: Entitlement | None = None
    account: Account | None = None  # whom `word` names; else `reference` says, else `customer`
    former_accounts: tuple[Account, ...] = ()  # whom it named until this event
    reference: str = ""
    customer: str = ""
    is_over: bool = False  # nothing can revive it
    is_opening: bool = False  # its checkout, which may name the account, can still come
    checked_out: bool = False
    first_payment_failed: bool = False  # it gives no plan, unless it `has_paid`
    has_paid: bool = False


class Cycle(NamedTuple):
    months: int = 0
    days: int = 0


class Billing(NamedTuple):
    """Of a subscription whose paid charges each give one cycle of its reference's plan."""

    id: str
    charges: tuple[Charge, ...] = ()
    order: tuple[int, ...] = ()  # of this sight of the subscription; () if only charges were seen
    reference: str = ""
    cycle: Cycle = Cycle()
    cancelled: bool = False
    test_mode: bool = False


class Outcome(NamedTuple):
    changes: tuple[str, ...] = ()  # to plans and credits, in words
    upgrades: int = 0
    warning: str = ""  # someone may have paid and got nothing
    is_unowned: bool = False  # a subscription that is not over, and names no account
    is_ours: bool = True


def with_charges(stored: Json, charges: Iterable[Charge]) -> dict[str, Any]:
    """The latest sight of each, by id, in its stored form."""
    merged = dict(stored)
    for charge in charges:
        last = merged.get(charge.id, {})
        seen = {
            "order": list(charge.order),
            "paid": str(charge.paid),
            "returned": str(min(charge.returned, charge.paid)),
            "paid_at": charge.paid_at,
        }
        is_later = list(charge.order) >= last.get("order", [])
        # Not every sight has the due date.
        due = max(charge.due, last.get("due", 0))
        merged[charge.id] = (last | seen if is_later else last) | {"due": due}
    return merged


def still_paid(charge: Json) -> Fraction:
    return Fraction(charge["paid"]) - Fraction(charge["returned"])
