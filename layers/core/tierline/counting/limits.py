"""From the policy and a caller's terms to the checks on one request."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from tierline.counting import stored_keys
from tierline.counting.checks import Checks, LimitCheck
from tierline.counting.counter import Allowance, Counter, CounterKey
from tierline.counting.recent import RecentSpec
from tierline.counting.terms import Terms
from tierline.counting.writes import Spend
from tierline.identity.callers import Anonymous, Caller
from tierline.policy import FREE, Plan, Policy
from tierline.policy.periods import Period, billing_month, final_month
from tierline.policy.routes import RouteRate, Rule


class MeteredRequest(NamedTuple):
    rule: Rule
    caller: Caller
    address: Anonymous
    member: str  # whom a rate `by = "user"` counts
    now: int
    write_id: str
    pending: int = 0  # its cost, if that is an estimate that notices must leave out


class Limits:
    """Wherever a method takes a `quota`, that is a named quota, or None for the main one."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._plans = policy.plans
        self._has_billing_months = policy.has_billing_months
        self._specs = {name: _spec_for([plan]) for name, plan in policy.plans.items()}
        # What any plan needs, so that an account's recent requests outlast a change of plan.
        self._spec_of_accounts = _spec_for(policy.user_plans.values())
        self._plain_allowances = cache(self._allowances_of_plain_plans)

    def assumed_terms(self, caller: Caller) -> Terms:
        """An address's own; for an account, a guess that the write's condition will test."""
        return Terms(caller.plan if isinstance(caller, Anonymous) else FREE)

    def is_as_assumed(self, terms: Terms, quota: str | None) -> bool:
        """Whether the write that is made on that guess suits an account with these terms."""
        return not terms.extras and terms.plan in self._plain_allowances(FREE, quota)

    def cached_terms(self, counter: Counter, now: int) -> Terms | None:
        """None if they have to be looked up."""
        terms = Terms.last_in(counter) if counter.terms_until > now else None
        plan = terms and self._policy.user_plans.get(terms.plan)
        if not (terms and plan):
            return None
        # A plan given by hand may keep a billing month that is not its own.
        is_billed = plan.renews == "billing" or bool(terms.anchor and self._has_billing_months)
        has = (terms.seats is not None, terms.anchor is not None)
        return terms if has == (plan.per_seat, is_billed) else None

    def allowance(self, terms: Terms, quota: str | None) -> Allowance:
        plan = self._plans[terms.plan]
        if quota is None and terms.limit is not None:
            return Allowance(terms.limit, plan.burst)
        units = plan.quota_named(quota).units
        return Allowance(units and units * (terms.seats or 1), plan.burst)

    def period(self, terms: Terms, quota: str | None, now: int) -> Period:
        kind = self._plans[terms.plan].quota_named(quota).period
        if kind == "month" and terms.anchor:
            if terms.paid_until:
                final = final_month(terms.anchor, terms.paid_until)
                if final.start <= now < final.end:
                    return final
            return billing_month(terms.anchor, now)
        return self._policy.calendar.period_at(kind, now)

    def quota_key(self, caller: Caller, terms: Terms, quota: str | None, now: int) -> CounterKey:
        return stored_keys.quota_key(self.period(terms, quota, now), caller.name, now, quota)

    def keys_back_to(
        self, moment: int, request: MeteredRequest, terms: Terms, now: int
    ) -> Iterator[CounterKey]:
        """The previous period's counter, and any before it that reach to after `moment`."""
        quota = request.rule.quota
        while True:
            now = self.period(terms, quota, now).start - 1
            yield self.quota_key(request.caller, terms, quota, now)
            if self.period(terms, quota, now).start <= moment:
                return

    def checks(self, request: MeteredRequest, terms: Terms, at: int) -> Checks:
        rule = request.rule
        quota = self._quota_check(request, terms, at) if rule.cost else None
        rates = tuple(self._rate_check(request, r, at) for r in rule.rates) if rule.rates else ()
        return Checks(terms, quota, rates)

    def _quota_check(self, request: MeteredRequest, terms: Terms, at: int) -> LimitCheck:
        caller, quota, extras = request.caller, request.rule.quota, terms.extras
        if isinstance(caller, Anonymous):
            plan, spec, allowances = terms.plan, self._specs[terms.plan], None
        else:
            plan, spec = None, self._spec_of_accounts
            allowances = None if extras else self._plain_allowances(terms.plan, quota)
        period = self.period(terms, quota, at)
        spend = Spend(
            key=stored_keys.quota_key(period, caller.name, at, quota),
            write_id=request.write_id,
            at=at,
            cost=request.rule.cost,
            plan=plan,
            allowances=allowances or {terms.plan: self.allowance(terms, quota)},
            spec=spec,
            needs_carry=at < period.start + spec.duration,
            extras=extras,
            pending=request.pending,
        )
        return LimitCheck(spend, period, "quota", "burst")

    def _allowances_of_plain_plans(self, like: str, quota: str | None) -> dict[str, Allowance]:
        """Those that share its counter and need no extras, so one blind write suits them all."""
        kind = self._plans[like].quota_named(quota).period
        return {
            name: self.allowance(Terms(name), quota)
            for name, plan in self._policy.user_plans.items()
            if plan.quota_named(quota).period == kind
            and not (plan.per_seat or plan.renews == "billing")
        }

    def _rate_check(self, request: MeteredRequest, route: RouteRate, at: int) -> LimitCheck:
        if route.window == "fixed":
            window = self._policy.calendar.window_at(route.rate.window, at)
            allowance, spec = Allowance(route.rate.requests), RecentSpec()
        else:
            allowance, spec = Allowance(None, route.rate), RecentSpec.for_rates([route.rate])
            window = Period("sliding", at, at + spec.duration, 0)
        by = {
            "caller": request.caller.name,
            "user": request.member,
            "address": request.address.name,
        }
        key = stored_keys.rate_key(route.name, window.label, by[route.by], window.end, at)
        return LimitCheck(Spend.under(allowance, key, request.write_id, at, 1, spec), window)


def _spec_for(plans: Iterable[Plan]) -> RecentSpec:
    return RecentSpec.for_rates(plan.burst for plan in plans if plan.burst)
