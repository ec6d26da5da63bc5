"""One caller's latest periods, for as long as their counters are kept."""

from collections.abc import Iterator
from typing import NamedTuple

from tierline.accounts import arguments
from tierline.accounts.usage import UsageReader
from tierline.counting import stored_keys
from tierline.counting.counter import Counter
from tierline.counting.limits import Limits
from tierline.counting.terms import Terms
from tierline.identity.callers import Account
from tierline.limiter import Limiter
from tierline.policy import Policy
from tierline.policy.periods import Period


class PeriodUse(NamedTuple):
    label: str
    counter: Counter


def recent_periods(limiter: Limiter, name: str, now: int) -> list[PeriodUse]:
    """Of the main quota, newest first. Another plan's periods show only where they were used."""
    policy, limits, store = limiter.policy, limiter.core.limits, limiter.core.store
    caller = arguments.caller(name, policy)
    terms = UsageReader(limiter.core).terms(caller, None, now)
    own = set(_kept_periods(limits, terms, now))
    plans = policy.user_plans if isinstance(caller, Account) else ()
    periods = own.union(*(_kept_periods(limits, Terms(plan), now) for plan in plans))
    return [
        PeriodUse(_label(policy, period, now), counter)
        for period in sorted(periods, key=lambda each: (each.start, each.end), reverse=True)
        for counter in [store.read(stored_keys.quota_key(period, name, now))]
        if period in own or counter.requests
    ]


def _kept_periods(limits: Limits, terms: Terms, now: int) -> Iterator[Period]:
    moment = now
    while (period := limits.period(terms, None, moment)).end + stored_keys.COUNTER_RETENTION > now:
        yield period
        moment = period.start - 1


def _label(policy: Policy, period: Period, now: int) -> str:
    first, last = (policy.calendar.date_at(at) for at in (period.start, period.end - 1))
    if first != last:
        return f"{first.day} {first:%b} to {last.day} {last:%b}"
    return "Today" if period.end > now else f"{first:%a} {first.day} {first:%b}"
