"""The figures of each day: from its counters while they can tell, and from its summary after."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta

from tierline.counting.stored_keys import COUNTER_RETENTION
from tierline.policy import Policy
from tierline.policy.rates import PeriodKind
from tierline.reporting.archive import Archive
from tierline.reporting.figures import Reading, Summary
from tierline.reporting.scan import Scanner
from tierline.runtime.clock import DAY, HOUR, MINUTE
from tierline.runtime.retries import Retries
from tierline.stores import Store

_SETTLED_AFTER = MINUTE  # past midnight, for slow clocks and refunds
_COUNTERS_LAST = COUNTER_RETENTION - HOUR  # none may expire in the middle of a scan
_MONTH_STANDS_FOR_DAY = 2 * HOUR  # past midnight; then it holds too much of the next day

Due = Mapping[date, Sequence[PeriodKind]]


class Ledger:
    def __init__(self, policy: Policy, store: Store, retries: Retries) -> None:
        self._calendar = policy.calendar
        self._kinds = sorted({plan.period for plan in policy.plans.values()})
        self._scanner = Scanner(policy, store, retries)
        self.archive = Archive(policy.calendar, store, retries)

    def roll_up(self, now: int, has_time: Callable[[], bool]) -> list[Summary]:
        """Stores today, and each earlier day that is still open. Returns what was read."""
        days = _days_up_to(self._calendar.date_at(now), COUNTER_RETENTION // DAY + 1)
        due = {day: self._due(self.archive.load(day, now), now) for day in days}
        fresh = [Summary(*each) for each in self._read(due, now, has_time).items() if each[1]]
        for summary in fresh:
            self.archive.save(summary, now)
        return fresh

    def look_back(self, last: date, days: int, now: int) -> list[Summary]:
        """The days up to `last`, oldest first. It only reads. An unknown day has no readings."""
        stored = [self.archive.load(day, now) for day in _days_up_to(last, days)]
        due = {summary.day: self._due(summary, now) for summary in stored}
        if now < self._end(last) + _COUNTERS_LAST:
            # For the day that was asked for, a later reading of its month is better than none.
            due[last] += [kind for kind in self._kinds if kind not in stored[-1].readings]
        fresh = self._read(due, now, has_time=lambda: True)
        return [summary.improved_by(fresh[summary.day]) for summary in stored]

    def is_final(self, day: date, reading: Reading) -> bool:
        return reading.complete and reading.as_of >= self._end(day) + _SETTLED_AFTER

    def _due(self, stored: Summary, now: int) -> list[PeriodKind]:
        """The kinds of counter that can still add to this summary."""
        final = [kind for kind, each in stored.readings.items() if self.is_final(stored.day, each)]
        readable = (kind for kind in self._kinds if now < self._readable_until(kind, stored.day))
        return [kind for kind in readable if kind not in final]

    def _readable_until(self, kind: PeriodKind, day: date) -> int:
        ends_that_day = self._calendar.period_of(kind, day).end == self._end(day)
        return self._end(day) + (_COUNTERS_LAST if ends_that_day else _MONTH_STANDS_FOR_DAY)

    def _read(
        self, due: Due, now: int, has_time: Callable[[], bool]
    ) -> dict[date, dict[PeriodKind, Reading]]:
        period_of = self._calendar.period_of
        periods = {period_of(kind, day): kind for day, kinds in due.items() for kind in kinds}
        readings = self._scanner.read(periods, now, has_time)
        return {
            day: {kind: readings[period_of(kind, day)] for kind in kinds}
            for day, kinds in due.items()
        }

    def _end(self, day: date) -> int:
        return self._calendar.period_of("day", day).end


def _days_up_to(last: date, count: int) -> list[date]:
    return [last - timedelta(days=back) for back in reversed(range(count))]
