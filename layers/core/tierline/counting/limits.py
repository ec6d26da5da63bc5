"""From the policy to the checks on one request."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tierline.counting import stored_keys
from tierline.counting.checks import Checks, LimitCheck
from tierline.counting.counter import Allowance, CounterKey
from tierline.counting.history import HistorySpec
from tierline.counting.writes import Spend
from tierline.identity.callers import Anonymous, Caller
from tierline.policy import FREE, Plan, Policy
from tierline.policy.periods import Period
from tierline.policy.routes import RouteRate, Rule

_ROUTE = "-"  # stands for the plan on a route's counter, which has none


class MeteredRequest(NamedTuple):
    rule: Rule
    caller: Caller
    address: Anonymous
    now: int
    write_id: str  # makes it safe to write again after a lost reply
    clock: Callable[[], int]  # read again only by a request that later ones have overtaken


class Limits:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._allowances = {name: _allowances([plan]) for name, plan in policy.plans.items()}
        self._of_accounts = _allowances(policy.user_plans.values())

    def period(self, caller: Caller, now: int) -> Period:
        plan = self._policy.plans[caller.plan if isinstance(caller, Anonymous) else FREE]
        return self._policy.calendar.period_at(plan.period, now)

    def quota_key(self, caller: Caller, now: int) -> CounterKey:
        return stored_keys.quota_key(self.period(caller, now), caller.name, now)

    def keys_back_to(self, moment: int, caller: Caller, now: int) -> Iterator[CounterKey]:
        """The previous period's counter, and any before it that reach to after `moment`."""
        while True:
            now = self.period(caller, now).start - 1
            yield self.quota_key(caller, now)
            if self.period(caller, now).start <= moment:
                return

    def checks(self, request: MeteredRequest, at: int) -> Checks:
        quota = self._quota_check(request, at) if request.rule.cost else None
        return Checks(quota, tuple(self._rate_check(request, r, at) for r in request.rule.rates))

    def _quota_check(self, request: MeteredRequest, at: int) -> LimitCheck:
        caller, period = request.caller, self.period(request.caller, at)
        plan = caller.plan if isinstance(caller, Anonymous) else None
        allowances, spec = self._allowances[plan] if plan else self._of_accounts
        key = stored_keys.quota_key(period, caller.name, at)
        needs_carry = at < period.start + spec.duration
        cost = request.rule.cost
        spend = Spend(key, request.write_id, at, cost, plan, allowances, spec, needs_carry)
        return LimitCheck(spend, period.end, when_used_up="quota", when_too_fast="burst")

    def _rate_check(self, request: MeteredRequest, route: RouteRate, at: int) -> LimitCheck:
        if route.window == "fixed":
            window = self._policy.calendar.window_at(route.rate.window, at)
            label, ends = window.label, window.end
            allowance, spec = Allowance(route.rate.requests), HistorySpec()
        else:
            allowance, spec = Allowance(None, route.rate), HistorySpec.for_rates([route.rate])
            label, ends = "sliding", at + spec.duration
        counted = request.caller if route.by == "caller" else request.address
        key = stored_keys.rate_key(route.name, label, counted.name, ends, at)
        spend = Spend(key, request.write_id, at, 1, _ROUTE, {_ROUTE: allowance}, spec)
        return LimitCheck(spend, ends)


def _allowances(plans: Iterable[Plan]) -> tuple[dict[str, Allowance], HistorySpec]:
    """With the history that any of them needs, so that it outlasts a change of plan."""
    allowances = {plan.name: Allowance(plan.quota, plan.burst) for plan in plans}
    bursts = (allowance.sliding for allowance in allowances.values() if allowance.sliding)
    return allowances, HistorySpec.for_rates(bursts)
