"""Decides logged requests as the limiter would, without a store.

The limiter builds checks and counters for each request, which is many times too slow for a log.
A property test holds this to the limiter's own decisions.
"""

import sys
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from tierline.counting.spread import BANDS, band
from tierline.decision import Reason
from tierline.policy import ANON, FREE, Policy
from tierline.policy.rates import PeriodKind
from tierline.policy.routes import RouteRate, Rule
from tierline_cli.replay.gates import FixedGate, Gate, SlidingGate
from tierline_cli.replay.traffic import Traffic

TOP_CALLERS = 10

Row = tuple[int, int, str, str | None, str]


@dataclass
class Outcome:
    reasons: dict[Reason, int] = field(default_factory=lambda: {"quota": 0, "burst": 0, "rate": 0})
    unauthorized: int = 0
    callers_denied: int = 0
    top_denied: list[tuple[str, int]] = field(default_factory=list)
    spread: dict[str, list[int]] = field(default_factory=dict)  # by plan, a count for each band

    @property
    def denied(self) -> int:
        return sum(self.reasons.values())


@dataclass
class _Ledger:
    """The units of one quota that each address, or each account, has used in this period."""

    used: dict[str, int] = field(default_factory=dict)
    ends: int = 0
    reason: Reason = "quota"


class _LedgerKey(NamedTuple):
    of_accounts: bool
    quota: str | None
    period: PeriodKind


_Check = tuple[Gate, Reason, bool]
"""A gate, the reason it gives, and whether it counts by address."""

_Terms = tuple[int, int, dict[str, int], list[_Check], _Ledger]
"""A rule for one plan: the cost, the quota, the ledger's `used`, the gates and the ledger.

Both are plain tuples, which unpack several times faster than named ones.
"""


def simulate(traffic: Traffic, policy: Policy) -> Outcome:
    return _Simulation(traffic, policy).run()


class _Simulation:
    def __init__(self, traffic: Traffic, policy: Policy) -> None:
        self._traffic = traffic
        self._policy = policy
        self._outcome = Outcome()
        if policy.quota_names:
            self._outcome.reasons["path"] = 0
        self._denials: dict[str, int] = {}
        self._ledgers: dict[_LedgerKey, _Ledger] = defaultdict(_Ledger)
        rates = {rate for rule in traffic.rules for rate in rule.rates}
        self._route_gates = {rate: self._route_gate(rate) for rate in rates}
        self._terms = {plan: self._terms_on(plan) for plan in set(traffic.plans)}

    def run(self) -> Outcome:
        traffic, outcome = self._traffic, self._outcome
        columns = traffic.rule_numbers, traffic.names, traffic.plans, traffic.addresses
        rows, start = zip(traffic.times, *columns, strict=True), 0
        while start < len(traffic):
            now = traffic.times[start]
            self._turn_periods(now)
            end = bisect_left(traffic.times, self._policy.calendar.period_at("day", now).end)
            self._decide(islice(rows, end - start))
            start = end
        for key in self._ledgers:
            self._close(key)
        outcome.callers_denied = len(self._denials)
        outcome.top_denied = nlargest(TOP_CALLERS, self._denials.items(), key=itemgetter(1))
        return outcome

    def _decide(self, rows: Iterable[Row]) -> None:
        """One day's requests. Each is allowed only if every limit on it has room."""
        terms_on, denials, reasons = self._terms, self._denials, self._outcome.reasons
        reason: Reason | None
        for at, rule, name, plan, address in rows:
            if (terms := terms_on[plan][rule]) is None:
                self._outcome.unauthorized += 1
                continue
            cost, quota, used, checks, ledger = terms
            until, reason = at, None
            if cost and (total := used.get(name, 0) + cost) > quota:
                until, reason = ledger.ends, ledger.reason
            for gate, kind, by_address in checks:
                if (closed := gate.closed_until.get((by_address and address) or name, 0)) > until:
                    until, reason = closed, kind
            if reason:
                reasons[reason] += 1
                denials[name] = denials.get(name, 0) + 1
                continue
            for gate, _, by_address in checks:
                gate.admit((by_address and address) or name, at)
            if cost:
                used[name] = total

    def _turn_periods(self, now: int) -> None:
        for key, ledger in self._ledgers.items():
            if now >= ledger.ends:
                self._close(key)
                ledger.ends = self._policy.calendar.period_at(key.period, now).end

    def _close(self, key: _LedgerKey) -> None:
        """Ends a period, and moves its use of the main quota into the spread."""
        used, in_ranges = self._ledgers[key].used, self._traffic.address_plans
        if key.quota is None:
            for name in in_ranges.keys() & used.keys():
                if self._policy.plans[in_ranges[name]].period == key.period:
                    self._add_to_spread(in_ranges[name], used.pop(name), callers=1)
            for units, callers in Counter(used.values()).items():
                self._add_to_spread(FREE if key.of_accounts else ANON, units, callers)
        used.clear()

    def _add_to_spread(self, plan: str, units: int, callers: int) -> None:
        spread = self._outcome.spread.setdefault(plan, [0] * len(BANDS))
        spread[band(units, self._policy.plans[plan].quota)] += callers

    def _terms_on(self, address_plan: str | None) -> list[_Terms | None]:
        """For each rule; None where the answer is 401."""
        is_account = address_plan is None
        plan = self._policy.plans[address_plan or FREE]
        bursts = {
            quota: plan.burst and SlidingGate(plan.burst, self._traffic.requests_from)
            for quota in {rule.quota for rule in self._traffic.rules if rule.cost}
        }

        def terms(rule: Rule) -> _Terms | None:
            if rule.token_required and not is_account:
                return None
            if rule.is_ambiguous:  # as if paid from an empty quota
                return rule.cost, 0, {}, [], _Ledger(reason="path")
            units, period = plan.quota_named(rule.quota)
            ledger = self._ledgers[_LedgerKey(is_account, rule.quota, period)]
            burst = bursts[rule.quota] if rule.cost else None
            checks: list[_Check] = [(burst, "burst", False)] if burst else []
            for route in rule.rates:
                checks.append((self._route_gates[route], "rate", route.by == "address"))
            return rule.cost, sys.maxsize if units is None else units, ledger.used, checks, ledger

        return [terms(rule) for rule in self._traffic.rules]

    def _route_gate(self, route: RouteRate) -> Gate:
        if route.window == "fixed":
            return FixedGate(route.rate, self._policy.calendar)
        traffic = self._traffic
        requests = traffic.requests_at if route.by == "address" else traffic.requests_from
        return SlidingGate(route.rate, requests)
