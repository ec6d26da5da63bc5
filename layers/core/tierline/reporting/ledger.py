"""The figures of each day: from its counters while they can tell, and from its summary after."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from functools import partial
from itertools import product

from tierline.counting.stored_keys import COUNTER_RETENTION
from tierline.policy import Policy
from tierline.reporting.archive import Archive
from tierline.reporting.figures import Kind, Reading, Summary
from tierline.reporting.scan import SEGMENTS, Scanner
from tierline.runtime.clock import DAY, HOUR, MINUTE
from tierline.runtime.retries import Retries
from tierline.stores import Store

_SETTLED_AFTER = MINUTE  # past midnight, for slow clocks and refunds
_COUNTERS_LAST = COUNTER_RETENTION - HOUR  # none may expire in the middle of a scan
_STANDS_FOR_DAY = 10 * MINUTE  # past midnight; then a counter that runs on shows the next day


class Ledger:
    def __init__(self, policy: Policy, store: Store, retries: Retries) -> None:
        quotas = product(policy.plans.values(), (None, *policy.quota_names))
        periods = {plan.quota_named(name).period for plan, name in quotas}
        self._kinds: list[Kind] = [*sorted(periods), "credits"]
        self._policy = policy
        self._calendar = policy.calendar
        self._scanner = Scanner(policy, store, retries)
        self.archive = Archive(policy.calendar, store, retries)

    def roll_up(self, now: int, has_time: Callable[[], bool] = lambda: True) -> list[Summary]:
        """Stores today, and each earlier day that is still open. Returns what was read."""
        stored = self.stored(self._calendar.date_at(now), COUNTER_RETENTION // DAY + 1, now)
        fresh = [summary for summary in self._read(stored, now, has_time) if summary.readings]
        for summary in fresh:
            self.archive.save(summary, now)
        return fresh

    def look_back(self, last: date, days: int, now: int) -> list[Summary]:
        """The days up to `last`, oldest first. It only reads. An unknown day has no readings."""
        stored = self.stored(last, days, now)
        fresh = self._read(stored, now, has_time=lambda: True)
        return [old.improved_by(new.readings) for old, new in zip(stored, fresh, strict=True)]

    def stored(self, last: date, days: int, now: int) -> list[Summary]:
        """Likewise, but as the rollup left them, which takes no scan."""
        dates = [last - timedelta(days=back) for back in reversed(range(days))]
        with ThreadPoolExecutor(SEGMENTS) as pool:
            return list(pool.map(partial(self.archive.load, now=now), dates))

    def is_recent(self, summary: Summary, since: int) -> bool:
        """Whether every kind of counter was read whole at that time or later."""
        readings = (summary.readings.get(kind) for kind in self._kinds)
        return all(each and each.complete and each.as_of >= since for each in readings)

    def is_final(self, day: date, reading: Reading) -> bool:
        return reading.complete and reading.as_of >= self._calendar.end_of(day) + _SETTLED_AFTER

    def _due(self, stored: Summary, now: int) -> list[Kind]:
        """The kinds of counter that can still add to this summary."""
        final = [kind for kind, each in stored.readings.items() if self.is_final(stored.day, each)]
        readable = (kind for kind in self._kinds if now < self._readable_until(kind, stored.day))
        return [kind for kind in readable if kind not in final]

    def _readable_until(self, kind: Kind, day: date) -> int:
        end = self._calendar.end_of(day)
        if kind == "credits" or (kind == "month" and self._policy.has_billing_months):
            return end + _STANDS_FOR_DAY
        ends_that_day = self._calendar.period_of(kind, day).end == end
        return end + (_COUNTERS_LAST if ends_that_day else _STANDS_FOR_DAY)

    def _read(
        self, stored: Sequence[Summary], now: int, has_time: Callable[[], bool]
    ) -> list[Summary]:
        """For each of these days, the readings that are due."""
        due = {summary.day: self._due(summary, now) for summary in stored}
        read = self._scanner.read([(day, k) for day in due for k in due[day]], now, has_time)
        return [Summary(day, {kind: read[day, kind] for kind in due[day]}) for day in due]
