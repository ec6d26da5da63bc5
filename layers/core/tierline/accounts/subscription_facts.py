"""What is known of one subscription, and what that gives. Pure, and free of order."""

from fractions import Fraction
from typing import Any

from tierline.accounts.entitlements import (
    FIRST_PAYMENT_FAILED,
    KEPT_AFTER_ENDING,
    NO_ITEM,
    Entitlement,
    rank,
)
from tierline.accounts.news import Billing, Json, SubscriptionNews, with_charges
from tierline.accounts.paid_time import time_from_charges, without_past_spans
from tierline.accounts.payers import Referred
from tierline.policy import Policy
from tierline.runtime.clock import Expiry

_FLAGS = ("is_over", "checked_out", "first_payment_failed", "has_paid")


def is_latest(facts: Json, news: SubscriptionNews, policy: Policy) -> bool:
    """Whether it brings the provider's last word so far."""
    stored = word_in(facts)
    return bool(news.word and (not stored or rank(news.word, policy) >= rank(stored, policy)))


def with_news(facts: Json, news: SubscriptionNews, policy: Policy) -> dict[str, Any]:
    merged = {**facts, **{flag: True for flag in _FLAGS if getattr(news, flag)}}
    if news.customer:
        merged["customer"] = news.customer
    if news.word and is_latest(facts, news, policy):
        word = news.word._asdict().items()
        merged["word"] = {name: list(v) if isinstance(v, tuple) else v for name, v in word}
    return merged


def with_billing(facts: Json, news: Billing, referred: Referred | None) -> dict[str, Any]:
    merged = {**facts, "charges": with_charges(facts.get("charges", {}), news.charges)}
    if news.order and list(news.order) >= facts.get("order", []):
        merged |= {"order": list(news.order), "cycle": list(news.cycle)}
        merged |= {"cancelled": news.cancelled}
        if referred:
            merged |= {"referred": referred.payer, "item": referred.item}
    if news.test_mode:
        merged["test_mode"] = True
    # A charge keeps the cycle under which it was paid: a month must not turn into a year.
    cycle = {"cycle": merged["cycle"]} if "cycle" in merged else {}
    merged["charges"] = {
        name: cycle | charge if Fraction(charge["paid"]) else charge
        for name, charge in merged["charges"].items()
    }
    return merged


def word_in(facts: Json) -> Entitlement | None:
    if not (stored := facts.get("word")):
        return None
    known = ((name, stored[name]) for name in Entitlement._fields if name in stored)
    fields: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in known}
    return Entitlement(**fields)


def is_held_back(facts: Json) -> bool:
    return bool(facts.get("first_payment_failed") and not facts.get("has_paid"))


def entitlement_of(facts: Json, policy: Policy, now: int) -> Entitlement | None:
    """What its account should have on record. None while there is nothing to say."""
    if "charges" in facts:
        return _from_charges(facts, policy, now)
    word = word_in(facts)
    if word and word.may_count(now) and is_held_back(facts):
        return ended(word, now, FIRST_PAYMENT_FAILED)
    return word


def ended(entitlement: Entitlement, now: int, status: str) -> Entitlement:
    return Entitlement(entitlement.since, until=now, order=entitlement.order, status=status)


def expiry_of(facts: Json, now: int) -> Expiry | None:
    """It stays while an event could still need it to find the account."""
    lasts = "charges" in facts or ("word" in facts and not facts.get("is_over"))
    return None if lasts else Expiry.of(now + KEPT_AFTER_ENDING, now)


def _from_charges(facts: Json, policy: Policy, now: int) -> Entitlement:
    item, charges = facts.get("item", ""), facts["charges"].values()
    # A plan that the policy lacks is stored, so that mending the policy is enough.
    is_plan = item in policy.user_plans or (item and item not in policy.packs)
    if not (is_plan and (time := time_from_charges(charges, item, facts["cancelled"]))):
        return Entitlement(now, until=now, status="unpaid" if is_plan else NO_ITEM)
    return without_past_spans(time, now)._replace(test_mode=facts.get("test_mode", False))
