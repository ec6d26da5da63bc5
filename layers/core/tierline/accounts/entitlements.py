"""Each source's latest word on a user's plan, and the plan that follows from them. Pure."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from tierline.policy import FREE, Plan, Policy
from tierline.runtime.clock import DAY

# Sources other than these are payment providers: "standard", or "stripe:<subscription>".
HAND = "hand"
DEFAULT = "default"
OUTSIDE_SOURCES = ("dynamodb", "http", "plan_for")

# An ended subscription is remembered for longer than a provider can resend its events.
_KEPT_AFTER_ENDING = 90 * DAY


class Entitlement(NamedTuple):
    since: int
    plan: str | None = None
    prices: tuple[str, ...] = ()  # kept instead of a plan, so that mending the policy is enough
    until: int | None = None
    order: tuple[int, ...] = ()  # of two words from one source, the higher is the later

    def plan_in(self, policy: Policy) -> Plan | None:
        plans = (
            plan
            for plan in policy.user_plans.values()
            if plan.name == self.plan or any(price in plan.stripe_prices for price in self.prices)
        )
        return max(plans, key=lambda plan: plan.size, default=None)


Entitlements = Mapping[str, Entitlement]  # by source


class Standing(NamedTuple):
    """A caller's plan, with the reason for it."""

    plan: Plan
    source: str = DEFAULT
    since: int | None = None
    until: int | None = None


def standing_from(
    entitlements: Entitlements, policy: Policy, now: int, outside: str | None = None
) -> Standing:
    """A plan given by hand; else the outside source's, if one is set; else the largest paid."""
    live = [
        Standing(plan, source, word.since, word.until)
        for source, word in sorted(entitlements.items())
        if _speaks(source, outside) and now < _end(word.until) and (plan := word.plan_in(policy))
    ]
    return max(
        live,
        key=lambda standing: (standing.source == HAND, standing.plan.size, _end(standing.until)),
        default=Standing(policy.plans[FREE]),
    )


def with_event(
    entitlements: Entitlements, source: str, word: Entitlement, policy: Policy, now: int
) -> Entitlements:
    """The same events give the same result in any order, however often each is repeated."""

    def rank(word: Entitlement) -> tuple[Any, ...]:
        plan = word.plan_in(policy)  # a tie goes to the customer
        return word.order, plan.size if plan else -1, _end(word.until), repr(word)

    merged = {**entitlements, source: max(entitlements.get(source, word), word, key=rank)}
    return {
        source: word
        for source, word in merged.items()
        if ":" not in source or _end(word.until) > now - _KEPT_AFTER_ENDING
    }


def to_json(entitlements: Entitlements) -> dict[str, Any]:
    return {
        source: word._asdict() | {"prices": list(word.prices), "order": list(word.order)}
        for source, word in entitlements.items()
    }


def from_json(body: Mapping[str, Any]) -> Entitlements:
    return {
        source: Entitlement(
            word["since"], word["plan"], tuple(word["prices"]), word["until"], tuple(word["order"])
        )
        for source, word in body.items()
    }


def _speaks(source: str, outside: str | None) -> bool:
    return source in (HAND, outside) if outside else source not in OUTSIDE_SOURCES


def _end(until: int | None) -> float:
    return math.inf if until is None else until
