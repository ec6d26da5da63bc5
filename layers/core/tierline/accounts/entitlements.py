"""Each source's latest entitlement for an account, and the plan that follows from them. Pure."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from tierline.policy import FREE, Plan, Policy
from tierline.policy.periods import overruns_a_month
from tierline.runtime.clock import DAY

# Sources other than these are payment providers: "standard", or "stripe:<subscription>".
HAND = "hand"
DEFAULT = "default"
OUTSIDE_SOURCES = ("dynamodb", "http", "plan_for")
PACKS = "pack:"  # and the plan's name: all the time that was bought on it

# An ended subscription is remembered for longer than a provider can resend its events.
KEPT_AFTER_ENDING = 90 * DAY
MAX_SUBSCRIPTIONS = 500  # a third of what one record can hold
MAX_SEATS = 1_000_000
ANY_PRICE = ""

# The statuses that are tierline's own, and no provider's.
FIRST_PAYMENT_FAILED = "first payment failed"
MOVED = "moved"
NO_ITEM = "without a plan"
RETURNED = "returned"

Span = tuple[int, int]  # a start and an end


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
    ends: bool = False  # it stops at `until`, and no renewal is expected
    test_mode: bool = False  # no real money paid for it
    renews: str = ""  # in place of the plan's own setting, to keep the month that was in force
    spans: tuple[Span, ...] = ()  # if any, it counts only in these, and in the grace after each

    def may_count(self, now: int) -> bool:
        """Now, or later."""
        return bool(self.plan or self.prices) and now < _end(self.until)

    def best_plan(self, policy: Policy, source: str = DEFAULT) -> "CurrentPlan | None":
        """The largest of the policy's plans that it gives, whether or not it has ended."""
        given = (self._as_plan(plan, policy, source) for plan in policy.user_plans.values())
        return max(filter(None, given), key=lambda current: current.size, default=None)

    def plan_at(self, now: int, policy: Policy, source: str) -> "CurrentPlan | None":
        best = self.best_plan(policy, source) if self.may_count(now) else None
        if best and self.until and source.startswith(PACKS):
            return best.paid_to(self.until, now)
        if not (best and self.spans):
            return best
        begun = [span for span in self.spans if span[0] <= now]
        if not begun or now >= (until := begun[-1][1] + self._grace):
            return None
        for later_start, later_end in self.spans[len(begun) :]:
            if later_start <= until:
                until = later_end + self._grace
        start, end = begun[-1]
        best = best._replace(since=start, until=until, anchor=best.anchor and start)
        return best.paid_to(end, now)

    def is_ending(self, source: str) -> bool:
        """Nothing renews a plan that was given by hand."""
        return self.ends or (source == HAND and self.until is not None)

    @property
    def _grace(self) -> int:
        return (self.until or 0) - self.spans[-1][1]

    def _as_plan(self, plan: Plan, policy: Policy, source: str) -> "CurrentPlan | None":
        listed = [price for price in self.prices if price in plan.stripe_prices]
        if not (prices := [ANY_PRICE] if plan.name == self.plan else listed):
            return None
        seats = sum(self.seats.get(price, 1) for price in prices)
        is_billed = policy.has_billing_months and (self.renews or plan.renews) == "billing"
        anchor = self.anchor or (self.since if source == HAND or ":" in source else None)
        return CurrentPlan(
            plan,
            source,
            self.since,
            self.until,
            self.limit,
            seats=min(max(seats, 1), MAX_SEATS),
            anchor=anchor if is_billed else None,
            ends=self.is_ending(source),
            test_mode=self.test_mode,
        )


Entitlements = Mapping[str, Entitlement]  # by source


class CurrentPlan(NamedTuple):
    """A caller's plan, with the reason for it."""

    plan: Plan
    source: str = DEFAULT
    since: int | None = None
    until: int | None = None
    limit: int | None = None
    seats: int = 1
    anchor: int | None = None  # None: its months are the calendar's
    ends: bool = False
    test_mode: bool = False
    paid_until: int | None = None  # set where its last billing month goes on

    def paid_to(self, end: int, now: int) -> "CurrentPlan":
        goes_on = self.anchor and (now >= end or overruns_a_month(self.anchor, end))
        return self._replace(paid_until=end) if goes_on else self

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
        entitlement.plan_at(now, policy, source)
        for source, entitlement in sorted(entitlements.items())
        if is_heeded(source, outside)
    )
    return max(
        filter(None, live),
        key=lambda current: (current.source == HAND, current.size, _end(current.until)),
        default=CurrentPlan(policy.plans[FREE]),
    )


def given_by_hand(
    given: Entitlement, seats: int | None, in_force: CurrentPlan, policy: Policy
) -> Entitlement:
    """It keeps the seats, unless it names them, and the month that is in force, with its use."""
    seats = seats or in_force.seats
    given = given._replace(seats={ANY_PRICE: seats} if seats > 1 else {})
    if in_force.anchor:
        return given._replace(renews="billing", anchor=in_force.anchor)
    shares_a_month = _monthly(in_force.plan) & _monthly(policy.plans[given.plan or FREE])
    return given._replace(renews="calendar") if shares_a_month else given


def _monthly(plan: Plan) -> set[str | None]:
    return {name for name in (None, *plan.quotas) if plan.quota_named(name).period == "month"}


def next_edge(entitlements: Entitlements, now: int) -> float:
    """When a paid span next starts or ends, which no event will announce."""
    edges = (edge for each in entitlements.values() for span in each.spans for edge in span)
    return min((edge for edge in edges if edge > now), default=math.inf)


def billing_dates(entitlements: Entitlements, policy: Policy) -> set[int]:
    """All under which the account's months may be counted."""
    dates: set[int] = set()
    for source, each in entitlements.items():
        if (best := each.best_plan(policy, source)) and best.anchor:
            dates.update([start for start, _ in each.spans] or [best.anchor])
    return dates


def lacking_plans(entitlements: Entitlements, policy: Policy, now: int) -> list[str]:
    return [
        f"The plan {each.plan}, from {source}, is not in the policy, so it gives nothing. "
        "Add it again: to rename a plan, give it a label."
        for source, each in sorted(entitlements.items())
        if each.plan and each.plan not in policy.user_plans and each.may_count(now)
    ]


def worth(entitlement: Entitlement, policy: Policy) -> tuple[float, float]:
    best = entitlement.best_plan(policy)
    return best.size if best else -1, _end(entitlement.until)


def rank(entitlement: Entitlement, policy: Policy) -> tuple[tuple[int, ...], object, str]:
    """Of two from one source, the higher stands. A tie in time goes to the customer."""
    return entitlement.order, worth(entitlement, policy), repr(entitlement)


def gives_more(after: Entitlement, before: Entitlement | None, policy: Policy, now: int) -> bool:
    """False for a change that only ends, shortens or shrinks a plan."""
    if not after.may_count(now):
        return False
    if not (before and before.may_count(now)):
        return True
    pairs = zip(worth(after, policy), worth(before, policy), strict=True)
    return any(new > old for new, old in pairs)


def with_event(
    entitlements: Entitlements, source: str, entitlement: Entitlement, policy: Policy, now: int
) -> Entitlements:
    """The same events give the same result in any order, however often each is repeated."""

    stored = entitlements.get(source, entitlement)
    latest = max(stored, entitlement, key=lambda each: rank(each, policy))
    return with_entry(entitlements, source, latest, policy, now)


def with_entry(
    entitlements: Entitlements, source: str, entitlement: Entitlement, policy: Policy, now: int
) -> Entitlements:
    """Without the subscriptions that ended long ago, or for which there is no room."""
    merged = {**entitlements, source: entitlement}
    subscriptions = {name: each for name, each in merged.items() if ":" in name}

    def claim_to_a_place(name: str) -> tuple[float, float]:
        size, end = worth(subscriptions[name], policy)
        return size if end > now else -2, end

    recent = (n for n, each in subscriptions.items() if _end(each.until) > now - KEPT_AFTER_ENDING)
    kept = set(sorted(recent, key=claim_to_a_place)[-MAX_SUBSCRIPTIONS:])
    return {name: each for name, each in merged.items() if name in kept or ":" not in name}


def is_heeded(source: str, outside: str | None) -> bool:
    return source in (HAND, outside) if outside else source not in OUTSIDE_SOURCES


def _end(until: int | None) -> float:
    return math.inf if until is None else until
