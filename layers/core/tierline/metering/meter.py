"""Counts requests, helped by what this instance has learnt from earlier ones."""

import threading

from cachetools import LRUCache

from tierline.accounts.plans import Plans
from tierline.counting.limits import Limits, MeteredRequest
from tierline.counting.writes import Adjust
from tierline.metering.charge import Charge, Outcome
from tierline.metering.denials import RecentDenials
from tierline.metering.faults import StoreGuard
from tierline.stores import Store


class Meter:
    def __init__(self, limits: Limits, store: Store, plans: Plans, guard: StoreGuard) -> None:
        self._limits = limits
        self._store = store
        self._plans = plans
        self._guard = guard
        self._denials = RecentDenials()
        self._carried = LRUCache[str, bool](4096)  # counters known to hold the earlier history
        self._lock = threading.Lock()

    def count(self, request: MeteredRequest) -> Outcome:
        """Raises StoreError when the store failed."""
        charge = Charge(request, self._limits, self._store, self._plans)
        checks = charge.checks
        if counters := self._denials.certain(checks):
            return Outcome(checks, counters, checks.longest_denial(counters))
        # A read costs a fifth of a refused write, and sees an upgrade just as well.
        reads_first = bool(self._denials.still_denying(checks))
        lone = checks.quota if not checks.rates else None
        may_open = lone is not None and lone.spend.needs_carry and lone.spend.plan is not None
        opens_period = bool(lone and may_open and lone.name not in self._carried)
        outcome = self._guard.run(lambda: charge.run(reads_first, opens_period), request.now)

        if outcome.denial:
            self._denials.note(outcome.counters, request.now)
        elif reads_first:
            for check in outcome.checks.all:
                self._denials.forget(check.name)
        if lone and opens_period:
            with self._lock:
                self._carried[lone.name] = True
        return outcome

    def correct(self, adjustment: Adjust, now: int) -> None:
        self._guard.run(lambda: self._store.write([adjustment]), now)
        self._denials.forget(adjustment.key.name)
