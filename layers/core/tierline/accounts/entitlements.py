"""Each source's latest entitlement for an account, and the plan that follows from them. Pure."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from tierline.policy import FREE, Plan, Policy
from tierline.runtime.clock import DAY

# Sources other than these are payment providers: "standard", or "stripe:<subscription>".
HAND = "hand"
DEFAULT = "default"
OUTSIDE_SOURCES = ("dynamodb", "http", "plan_for")

# An ended subscription is remembered for longer than a provider can resend its events.
KEPT_AFTER_ENDING = 90 * DAY
MAX_SUBSCRIPTIONS = 500  # a third of what one record can hold
MAX_SEATS = 1_000_000
ANY_PRICE = ""


class Entitlement(NamedTuple):
    since: int
    plan: str | None = None
    prices: tuple[str, ...] = ()  # kept instead of a plan, so that mending the policy is enough
    until: int | None = None
    order: tuple[int, ...] = ()  # of two entitlements from one source, the higher is the later
    limit: int | None = None  # in place of the plan's main quota
    seats: Mapping[str, int] = {}  # by price, or under ANY_PRICE; 1 where none is given
    anchor: int | None = None  # the billing date
    status: str = ""  # the provider's word for why it gives no plan

    def may_count(self, now: int) -> bool:
        return bool(self.plan or self.prices) and now < _end(self.until)

    def best_plan(self, policy: Policy, source: str = DEFAULT) -> "CurrentPlan | None":
        """The largest of the policy's plans that it gives, whether or not it has ended."""
        anchor = self.anchor or (self.since if source == HAND or ":" in source else None)
        given = (
            CurrentPlan(plan, source, self.since, self.until, self.limit, seats, anchor)
            for plan in policy.user_plans.values()
            for price in (plan.stripe_prices if plan.name != self.plan else [ANY_PRICE])
            if price == ANY_PRICE or price in self.prices
            for seats in [self.seats.get(price, 1)]
        )
        return max(given, key=lambda current: current.size, default=None)

    def plan_in(self, policy: Policy) -> Plan | None:
        """Owners' own payment providers ask this."""
        return best.plan if (best := self.best_plan(policy)) else None


Entitlements = Mapping[str, Entitlement]  # by source


class CurrentPlan(NamedTuple):
    """A caller's plan, with the reason for it."""

    plan: Plan
    source: str = DEFAULT
    since: int | None = None
    until: int | None = None
    limit: int | None = None
    seats: int = 1
    anchor: int | None = None

    @property
    def size(self) -> float:
        if self.limit is not None:
            return self.plan._replace(quota=self.limit).size
        return self.plan.size * (self.seats if self.plan.per_seat else 1)


def current_plan(
    entitlements: Entitlements, policy: Policy, now: int, outside: str | None = None
) -> CurrentPlan:
    """A plan given by hand; else the outside source's, if one is set; else the largest paid."""
    live = (
        entitlement.best_plan(policy, source)
        for source, entitlement in sorted(entitlements.items())
        if is_heeded(source, outside) and entitlement.may_count(now)
    )
    return max(
        filter(None, live),
        key=lambda current: (current.source == HAND, current.size, _end(current.until)),
        default=CurrentPlan(policy.plans[FREE]),
    )


def with_event(
    entitlements: Entitlements, source: str, entitlement: Entitlement, policy: Policy, now: int
) -> Entitlements:
    """The same events give the same result in any order, however often each is repeated."""

    def worth(each: Entitlement) -> tuple[float, float]:
        best = each.best_plan(policy)
        return best.size if best else -1, _end(each.until)

    stored = entitlements.get(source, entitlement)  # a tie goes to the customer
    latest = max(stored, entitlement, key=lambda each: (each.order, worth(each), repr(each)))
    merged = {**entitlements, source: latest}
    subscriptions = {name: each for name, each in merged.items() if ":" in name}

    def claim_to_a_place(name: str) -> tuple[float, float]:
        size, end = worth(subscriptions[name])
        return size if end > now else -2, end

    recent = (n for n, each in subscriptions.items() if _end(each.until) > now - KEPT_AFTER_ENDING)
    kept = set(sorted(recent, key=claim_to_a_place)[-MAX_SUBSCRIPTIONS:])
    return {name: each for name, each in merged.items() if name in kept or ":" not in name}


def is_heeded(source: str, outside: str | None) -> bool:
    return source in (HAND, outside) if outside else source not in OUTSIDE_SOURCES


def _end(until: int | None) -> float:
    return math.inf if until is None else until
