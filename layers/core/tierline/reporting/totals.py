"""Adds counters up, in memory that does not grow with their number."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from heapq import nsmallest
from operator import add
from typing import NamedTuple, TypeVar

from tierline.counting.counter import Allowance, Counter
from tierline.counting.limits import Limits
from tierline.counting.spread import BANDS, band
from tierline.counting.terms import Terms
from tierline.identity.callers import ORG, USER
from tierline.policy import ANON, FREE, Plan, Policy
from tierline.reporting.figures import (
    MAIN_QUOTA,
    TOP,
    CreditFigures,
    Kind,
    PlanFigures,
    Reading,
    TopCaller,
    heaviest,
    is_at_limit,
)
from tierline.stores.base import Counters

T = TypeVar("T")

Entry = tuple[str | None, str, Counter]  # the named quota, if any, and the caller


class _Alike(NamedTuple):
    """What some callers have in common."""

    quota: str | None
    terms: Terms  # only what sets their limit
    is_account: bool
    is_organisation: bool
    is_blocked: bool


class Totals:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._limits = Limits(policy)

    def empty(self, kind: Kind, now: int) -> Reading:
        def unused(quota: str | None) -> dict[str, PlanFigures]:
            plans = (p for p in self._policy.plans.values() if quota is None or quota in p.quotas)
            figures = {plan.name: _unused(plan, quota) for plan in plans}
            return {name: each for name, each in figures.items() if each.period == kind}

        named = {name: plans for name in self._policy.quota_names if (plans := unused(name))}
        return Reading(now, True, unused(None), quotas=named)

    def of(self, kind: Kind, entries: Iterable[Entry], now: int) -> Reading:
        """A reading of these counters alone."""
        if kind == "credits":
            return Reading(now, True, {}, credits=_credits(entries))
        quotas: dict[str | None, dict[str, PlanFigures]] = {None: {}}
        addresses: list[TopCaller] = []
        accounts: list[TopCaller] = []
        for alike, callers in self._grouped(entries, now).items():
            plan = self._policy.plans[alike.terms.plan]
            allowance = self._limits.allowance(alike.terms, alike.quota)
            figures = _figures_of(plan, alike, allowance, [counter for _, counter in callers])
            if figures.period == kind:  # or else the policy has changed the plan's period
                _add(quotas.setdefault(alike.quota, {}), plan.name, figures, _sum)
                for caller, c in nsmallest(TOP, callers, key=_by_use) if not alike.quota else ():
                    top = TopCaller(
                        caller, plan.name, c.used, allowance.limit(c), alike.is_blocked, c.is_left
                    )
                    (accounts if alike.is_account else addresses).append(top)
        named = {name: plans for name, plans in quotas.items() if name}
        return Reading(now, True, quotas[None], heaviest(addresses), heaviest(accounts), named)

    def _grouped(self, entries: Iterable[Entry], now: int) -> dict[_Alike, Counters]:
        """Most callers share their terms with many others, so these are worked out once."""
        as_stored = defaultdict[tuple[str | None, str, str | None, str | None], Counters](list)
        for quota, caller, counter in entries:
            if counter.requests:  # a grant or a webhook makes a counter too
                kind = caller.partition(":")[0]
                as_stored[quota, kind, counter.plan, counter.extras].append((caller, counter))
        groups = defaultdict[_Alike, Counters](list)
        for (quota, kind, *_), callers in as_stored.items():
            is_account = f"{kind}:" in (USER, ORG)
            terms = self._terms(callers[0][1], FREE if is_account else ANON)
            limiting = Terms(terms.plan, limit=terms.limit, seats=terms.seats)
            is_blocked = (terms.blocked_until or 0) > now
            groups[_Alike(quota, limiting, is_account, f"{kind}:" == ORG, is_blocked)] += callers
        return groups

    def _terms(self, counter: Counter, default: str) -> Terms:
        terms = Terms.last_in(counter) or Terms(counter.plan or default)
        if (plan := self._policy.plans.get(terms.plan)) is None:
            return Terms(default)
        return terms._replace(seats=None) if terms.seats and not plan.per_seat else terms


def joined(one: Reading, other: Reading) -> Reading:
    """Two readings of different counters of one kind, as one."""
    return Reading(
        one.as_of,
        one.complete and other.complete,
        _merged(one.plans, other.plans, _sum),
        heaviest([*one.top_addresses, *other.top_addresses]),
        heaviest([*one.top_users, *other.top_users]),
        _merged(one.quotas, other.quotas, partial(_merged, plus=_sum)),
        _merged(one.credits, other.credits, _sum_of_credits),
    )


def _unused(plan: Plan, quota: str | None) -> PlanFigures:
    units, period = plan.quota_named(quota)
    is_billed = period == "month" and plan.renews == "billing"
    return PlanFigures(period, units, seats=0 if plan.per_seat else None, billing_months=is_billed)


def _figures_of(
    plan: Plan, alike: _Alike, allowance: Allowance, counters: list[Counter]
) -> PlanFigures:
    distribution, at_limit, count = [0] * len(BANDS), 0, len(counters)
    for counter in counters:
        limit = allowance.limit(counter)
        distribution[band(counter.used, limit)] += 1
        at_limit += is_at_limit(counter.used, limit) and not counter.is_left
    return _unused(plan, alike.quota)._replace(
        callers=count,
        requests=sum(counter.requests for counter in counters),
        used=sum(counter.used for counter in counters),
        at_limit=at_limit,
        distribution=tuple(distribution),
        organisations=count * alike.is_organisation,
        own_limits=count * (alike.terms.limit is not None),
        blocked=count * alike.is_blocked,
        seats=count * (alike.terms.seats or 1) if plan.per_seat else None,
    )


def _by_use(pair: tuple[str, Counter]) -> tuple[int, str]:
    return -pair[1].used, pair[0]


def _credits(entries: Iterable[Entry]) -> dict[str, CreditFigures]:
    credits: dict[str, CreditFigures] = {}
    for quota, _, counter in entries:
        balance = counter.balance
        figures = CreditFigures(int(balance > 0), max(balance, 0), max(-balance, 0), counter.used)
        _add(credits, quota or MAIN_QUOTA, figures, _sum_of_credits)
    return credits


def _sum(one: PlanFigures, other: PlanFigures) -> PlanFigures:
    return PlanFigures(
        one.period,
        one.quota,
        one.callers + other.callers,
        one.requests + other.requests,
        one.used + other.used,
        one.at_limit + other.at_limit,
        tuple(map(add, one.distribution, other.distribution)),
        one.organisations + other.organisations,
        one.own_limits + other.own_limits,
        one.blocked + other.blocked,
        None if one.seats is None else one.seats + (other.seats or 0),
        one.billing_months,
    )


def _sum_of_credits(one: CreditFigures, other: CreditFigures) -> CreditFigures:
    return CreditFigures(*map(add, one, other))


def _merged(
    one: Mapping[str, T], other: Mapping[str, T], plus: Callable[[T, T], T]
) -> dict[str, T]:
    sums = dict(one)
    for name, each in other.items():
        _add(sums, name, each, plus)
    return sums


def _add(sums: dict[str, T], name: str, more: T, plus: Callable[[T, T], T]) -> None:
    sums[name] = plus(sums[name], more) if name in sums else more
