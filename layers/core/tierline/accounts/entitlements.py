"""Each source's latest entitlement for an account, and the plan that follows from them. Pure."""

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
MAX_SUBSCRIPTIONS = 500  # a third of what one record can hold


class Entitlement(NamedTuple):
    since: int
    plan: str | None = None
    prices: tuple[str, ...] = ()  # kept instead of a plan, so that mending the policy is enough
    until: int | None = None
    order: tuple[int, ...] = ()  # of two entitlements from one source, the higher is the later

    def plan_in(self, policy: Policy) -> Plan | None:
        plans = (
            plan
            for plan in policy.user_plans.values()
            if plan.name == self.plan or any(price in plan.stripe_prices for price in self.prices)
        )
        return max(plans, key=lambda plan: plan.size, default=None)


Entitlements = Mapping[str, Entitlement]  # by source


class CurrentPlan(NamedTuple):
    """A caller's plan, with the reason for it."""

    plan: Plan
    source: str = DEFAULT
    since: int | None = None
    until: int | None = None


def current_plan(
    entitlements: Entitlements, policy: Policy, now: int, outside: str | None = None
) -> CurrentPlan:
    """A plan given by hand; else the outside source's, if one is set; else the largest paid."""
    live = [
        CurrentPlan(plan, source, entitlement.since, entitlement.until)
        for source, entitlement in sorted(entitlements.items())
        if _speaks(source, outside)
        and now < _end(entitlement.until)
        and (plan := entitlement.plan_in(policy))
    ]
    return max(
        live,
        key=lambda current: (current.source == HAND, current.plan.size, _end(current.until)),
        default=CurrentPlan(policy.plans[FREE]),
    )


def with_event(
    entitlements: Entitlements, source: str, entitlement: Entitlement, policy: Policy, now: int
) -> Entitlements:
    """The same events give the same result in any order, however often each is repeated."""

    def worth(each: Entitlement) -> tuple[float, float]:
        plan = each.plan_in(policy)
        return plan.size if plan else -1, _end(each.until)

    stored = entitlements.get(source, entitlement)  # a tie goes to the customer
    latest = max(stored, entitlement, key=lambda each: (each.order, worth(each), repr(each)))
    merged = {**entitlements, source: latest}
    subscriptions = {name: each for name, each in merged.items() if ":" in name}

    def claim_to_a_place(name: str) -> tuple[float, float]:
        size, end = worth(subscriptions[name])
        return size if end > now else -2, end

    recent = (n for n, each in subscriptions.items() if _end(each.until) > now - _KEPT_AFTER_ENDING)
    kept = set(sorted(recent, key=claim_to_a_place)[-MAX_SUBSCRIPTIONS:])
    return {name: each for name, each in merged.items() if name in kept or ":" not in name}


def from_json(body: Mapping[str, Any]) -> Entitlements:
    return {
        source: Entitlement(
            e["since"], e["plan"], tuple(e["prices"]), e["until"], tuple(e["order"])
        )
        for source, e in body.items()
        if isinstance(e, dict) and e.keys() >= set(Entitlement._fields)
    }


def to_json(entitlements: Entitlements, stored: Mapping[str, Any]) -> dict[str, Any]:
    """What has not changed stays as it was stored, with whatever a later release put there."""
    before = from_json(stored)
    kept = {name: e for name, e in stored.items() if name in entitlements or name not in before}
    return kept | {
        source: each._asdict() | {"prices": list(each.prices), "order": list(each.order)}
        for source, each in entitlements.items()
        if each != before.get(source)
    }


def _speaks(source: str, outside: str | None) -> bool:
    return source in (HAND, outside) if outside else source not in OUTSIDE_SOURCES


def _end(until: int | None) -> float:
    return math.inf if until is None else until
