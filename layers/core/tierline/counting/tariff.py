"""What a request asks of which counters, and whether they have room. Pure: no store, no clock."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from tierline.counting import stored_keys
from tierline.counting.counter import Allowance, Counter, Slot, Spend
from tierline.counting.history import HistorySpec
from tierline.identity.callers import Anonymous, Caller
from tierline.policy import FREE, Plan, Policy
from tierline.policy.periods import Period
from tierline.policy.routes import RouteRate, Rule

Reason = Literal["quota", "burst", "rate"]

_ROUTE = "-"  # stands for the plan on a route's counter, which has none


class Claim(NamedTuple):
    """One request's demand on one counter."""

    spend: Spend
    caller: Caller
    is_quota: bool
    ends: int  # when the counter's period or fixed window does

    @property
    def key(self) -> str:
        return self.spend.slot.key

    def allowance_in(self, counter: Counter) -> Allowance | None:
        plan = self.spend.plan_in(counter)
        return None if plan is None else self.spend.allowances[plan]


class Denial(NamedTuple):
    until: int
    reason: Reason


class Tariff:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._terms: dict[str | None, tuple[dict[str, Allowance], HistorySpec]] = {
            name: _terms([plan]) for name, plan in policy.plans.items()
        }
        self._terms[None] = _terms(policy.user_plans.values())

    def period(self, caller: Caller, now: int) -> Period:
        kind = self._policy.plans[_plan_of(caller) or FREE].period
        return self._policy.calendar.period_at(kind, now)

    def slot(self, caller: Caller, now: int) -> Slot:
        return stored_keys.quota_slot(self.period(caller, now), caller.name, now)

    def previous_slot(self, caller: Caller, now: int) -> Slot:
        return self.slot(caller, self.period(caller, now).start - 1)

    def claims(
        self, rule: Rule, caller: Caller, address: Caller, at: int, token: str
    ) -> list[Claim]:
        """The quota's claim comes first, if the request has a cost."""
        claims = [self._quota_claim(caller, rule.cost, at, token)] if rule.cost else []
        for route in rule.rates:
            counted = caller if route.by == "caller" else address
            claims.append(self._rate_claim(route, counted, at, token))
        return claims

    def _quota_claim(self, caller: Caller, cost: int, at: int, token: str) -> Claim:
        period = self.period(caller, at)
        allowances, recall = self._terms[_plan_of(caller)]
        slot = stored_keys.quota_slot(period, caller.name, at)
        needs_carry = at < period.start + recall.duration
        spend = Spend(slot, token, at, cost, _plan_of(caller), allowances, recall, needs_carry)
        return Claim(spend, caller, is_quota=True, ends=period.end)

    def _rate_claim(self, route: RouteRate, caller: Caller, at: int, token: str) -> Claim:
        if route.window == "fixed":
            window = self._policy.calendar.window_at(route.rate.window, at)
            label, ends = window.label, window.end
            allowance, recall = Allowance(route.rate.requests, None), HistorySpec()
        else:
            allowance, recall = Allowance(None, route.rate), HistorySpec.for_rates([route.rate])
            label, ends = "sliding", at + recall.duration
        slot = stored_keys.rate_slot(route.name, label, caller.name, ends, at)
        spend = Spend(slot, token, at, 1, _ROUTE, {_ROUTE: allowance}, recall)
        return Claim(spend, caller, is_quota=False, ends=ends)


def longest_denial(claims: Sequence[Claim], counters: Mapping[str, Counter]) -> Denial | None:
    """Of the limits that have no room, the one that lasts longest. The quota wins a tie."""
    denials = []
    for claim in claims:
        counter = counters[claim.key]
        if (allowance := claim.allowance_in(counter)) is None:
            continue
        if not allowance.covers(counter, claim.spend.cost):
            denials.append(Denial(claim.ends, "quota" if claim.is_quota else "rate"))
        if (room_from := allowance.has_room_from(counter)) > claim.spend.at:
            denials.append(Denial(room_from, "burst" if claim.is_quota else "rate"))
    return max(denials, key=lambda denial: denial.until, default=None)


def _plan_of(caller: Caller) -> str | None:
    return caller.plan if isinstance(caller, Anonymous) else None


def _terms(plans: Iterable[Plan]) -> tuple[dict[str, Allowance], HistorySpec]:
    allowances = {plan.name: Allowance(plan.quota, plan.burst) for plan in plans}
    bursts = (allowance.sliding for allowance in allowances.values() if allowance.sliding)
    return allowances, HistorySpec.for_rates(bursts)
