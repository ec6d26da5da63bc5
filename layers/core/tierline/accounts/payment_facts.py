"""What is known of one payment, and how much of it is still paid. Pure, and free of order."""

from fractions import Fraction
from typing import Any

from tierline.accounts.news import Json, PaymentNews, still_paid, with_charges


def with_news(purchase: Json, news: PaymentNews) -> dict[str, Any]:
    refunds = {(at, share) for at, share in purchase.get("refunds", ())}
    # Release 1.1 stores only the share, with no date.
    if (undated := Fraction(purchase.get("refunded", 0))) > _refunded(purchase):
        refunds.add((0, str(undated)))
    if news.refunded:
        refunds.add((news.at, str(min(news.refunded, 1))))
    failed = news.failed_refund
    facts = {
        "amount": max(news.amount, purchase.get("amount", 0)),
        "refunds": sorted(map(list, refunds)),
        "failed": purchase.get("failed", {})
        | ({failed.id: [failed.amount, failed.made, news.at]} if failed else {}),
        "disputed": purchase.get("disputed", {})
        | dict.fromkeys(news.withdrawn if news.disputed else (), news.disputed),
        "charges": with_charges(purchase.get("charges", {}), news.charges),
        "provider": news.payment.partition(":")[0] if news.charges else "",
    }
    merged = {**purchase, **{name: value for name, value in facts.items() if value}}
    return merged | {
        "refunded": str(_refunded(merged)),
        "withdrawn": sorted({*purchase.get("withdrawn", ()), *news.withdrawn}),
        "reinstated": sorted({*purchase.get("reinstated", ()), *news.reinstated}),
    }


def was_paid(purchase: Json) -> bool:
    """Of a payment that was fetched: whether any of its charges ever brought money."""
    return any(Fraction(each["paid"]) for each in purchase.get("charges", {}).values())


def share_taken(purchase: Json) -> Fraction:
    """By refunds and disputes, from 0 to 1."""
    if charges := purchase.get("charges", {}).values():
        paid = sum(Fraction(each["paid"]) for each in charges)
        return 1 - sum(map(still_paid, charges), Fraction()) / (paid or 1)
    total, amounts = purchase.get("amount"), purchase.get("disputed", {})
    disputes = set(purchase.get("withdrawn", ())) - set(purchase.get("reinstated", ()))
    shares = (Fraction(amounts.get(each, total), total) if total else 1 for each in disputes)
    return min(Fraction(1), Fraction(purchase.get("refunded", 0)) + sum(shares))


def _refunded(purchase: Json) -> Fraction:
    """Each event gave the sum at its time. Less the refunds in it that failed, that only grows."""
    total, failures = purchase.get("amount"), purchase.get("failed", {}).values()

    def failed_of(at: int) -> Fraction:
        amounts = (amount for amount, made, failed in failures if not at or made <= at <= failed)
        return Fraction(sum(amounts), total) if total else Fraction()

    standing = (Fraction(share) - failed_of(at) for at, share in purchase.get("refunds", ()))
    return max([Fraction(), *standing])
