"""Adds counters up, in memory that does not grow with their number."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from operator import add
from typing import TypeVar

from tierline.counting.counter import Counter
from tierline.counting.limits import Limits
from tierline.counting.spread import BANDS, band
from tierline.counting.terms import Terms
from tierline.identity.callers import ORG, account_named
from tierline.policy import ANON, FREE, Plan, Policy
from tierline.reporting.figures import (
    MAIN_QUOTA,
    CreditFigures,
    Kind,
    PlanFigures,
    Reading,
    TopCaller,
    heaviest,
)

T = TypeVar("T")

Entry = tuple[str | None, str, Counter]  # the named quota, if any, and the caller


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
        for quota, caller, counter in entries:
            if not counter.requests:  # a grant or a webhook makes a counter too
                continue
            is_account = account_named(caller) is not None
            terms = self._terms(counter, FREE if is_account else ANON)
            limit = self._limits.allowance(terms, quota).limit(counter)
            is_blocked = (terms.blocked_until or 0) > now
            top = TopCaller(caller, terms.plan, counter.used, limit, is_blocked, counter.is_left)
            figures = _one_caller(self._policy.plans[terms.plan], quota, top, terms, counter)
            if figures.period == kind:  # or else the policy has changed the plan's period
                _add(quotas.setdefault(quota, {}), terms.plan, figures, _sum)
                if quota is None:
                    (accounts if is_account else addresses).append(top)
        named = {name: plans for name, plans in quotas.items() if name}
        return Reading(now, True, quotas[None], heaviest(addresses), heaviest(accounts), named)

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


def _one_caller(
    plan: Plan, quota: str | None, top: TopCaller, terms: Terms, counter: Counter
) -> PlanFigures:
    distribution = [0] * len(BANDS)
    distribution[band(top.used, top.limit)] = 1
    return _unused(plan, quota)._replace(
        callers=1,
        requests=counter.requests,
        used=counter.used,
        at_limit=int(top.is_at_limit),
        distribution=tuple(distribution),
        organisations=int(top.caller.startswith(ORG)),
        own_limits=int(terms.limit is not None),
        blocked=int(top.blocked),
        seats=(terms.seats or 1) if plan.per_seat else None,
    )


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
