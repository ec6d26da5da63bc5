"""Adds up the counters of one period, in memory that does not grow with their number."""

from collections.abc import Iterable
from operator import add

from tierline.counting.counter import Allowance, Counter
from tierline.counting.spread import BANDS, band
from tierline.identity.callers import account_named
from tierline.policy import ANON, FREE, Plan, Policy
from tierline.policy.rates import PeriodKind
from tierline.reporting.figures import PlanFigures, Reading, TopCaller, heaviest


def empty_reading(policy: Policy, kind: PeriodKind, now: int) -> Reading:
    plans = (plan for plan in policy.plans.values() if plan.period == kind)
    return Reading(now, True, {plan.name: PlanFigures(kind, plan.quota) for plan in plans})


def with_counters(
    reading: Reading, policy: Policy, counters: Iterable[tuple[str, Counter]]
) -> Reading:
    """The reading with these callers and their counters added."""
    plans = dict(reading.plans)
    addresses, users = list(reading.top_addresses), list(reading.top_users)
    for caller, counter in counters:
        is_user = account_named(caller) is not None
        plan = policy.plans.get(counter.plan or "") or policy.plans[FREE if is_user else ANON]
        # A grant or a webhook makes a counter too, and a plan may have changed its period.
        if counter.requests and plan.name in plans:
            plans[plan.name] = _sum(plans[plan.name], _one_caller(plan, counter))
            (users if is_user else addresses).append(TopCaller(caller, plan.name, counter.used))
    return Reading(reading.as_of, reading.complete, plans, heaviest(addresses), heaviest(users))


def joined(one: Reading, other: Reading) -> Reading:
    """Two readings of different counters of one period, as one."""
    return Reading(
        one.as_of,
        one.complete and other.complete,
        {name: _sum(figures, other.plans[name]) for name, figures in one.plans.items()},
        heaviest([*one.top_addresses, *other.top_addresses]),
        heaviest([*one.top_users, *other.top_users]),
    )


def _one_caller(plan: Plan, counter: Counter) -> PlanFigures:
    allowance = Allowance(plan.quota, None)
    distribution = [0] * len(BANDS)
    distribution[band(counter.used, allowance.limit(counter))] = 1
    at_limit = int(allowance.remaining(counter) == 0)
    return PlanFigures(
        plan.period, plan.quota, 1, counter.requests, counter.used, at_limit, tuple(distribution)
    )


def _sum(one: PlanFigures, other: PlanFigures) -> PlanFigures:
    return PlanFigures(
        one.period,
        one.quota,
        one.callers + other.callers,
        one.requests + other.requests,
        one.used + other.used,
        one.at_limit + other.at_limit,
        tuple(map(add, one.distribution, other.distribution)),
    )
