"""Days, months and fixed windows in the owner's time zone."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from tierline.policy.rates import PeriodKind
from tierline.runtime.clock import DAY, SECOND, millis


class Period(NamedTuple):
    """From `start` up to, but not including, `end`."""

    label: str
    start: int
    end: int
    origin: int  # near the start and fixed by the label alone, whatever the zone


class Calendar:
    def __init__(self, zone: tzinfo = UTC) -> None:
        self.zone = zone
        self._latest: dict[PeriodKind, Period] = {}

    def date_at(self, now: int) -> date:
        return self._local(now).date()

    def period_at(self, kind: PeriodKind, now: int) -> Period:
        period = self._latest.get(kind)
        if period is None or not period.start <= now < period.end:
            period = self.period_of(kind, self.date_at(now))
            if now >= period.end:  # a clock that was put back over midnight
                period = self.period_of(kind, self.date_at(period.end))
            self._latest[kind] = period
        return period

    def period_of(self, kind: PeriodKind, day: date) -> Period:
        if kind == "day":
            first, following, label = day, day + timedelta(days=1), day.isoformat()
        else:
            first, label = day.replace(day=1), day.isoformat()[:7]
            following = (first + timedelta(days=31)).replace(day=1)
        start, end = _midnight(first, self.zone), _midnight(following, self.zone)
        return Period(label, start, end, origin=_midnight(first, UTC))

    def window_at(self, length: int, now: int) -> Period:
        """The fixed window around `now`, aligned to the local clock."""
        if length == DAY:
            return self.period_at("day", now)
        offset = millis((self._local(now).utcoffset() or timedelta()).total_seconds())
        start = now - (now + offset) % length
        return Period(f"{start // SECOND}+{length // SECOND}", start, start + length, start)

    def _local(self, now: int) -> datetime:
        return datetime.fromtimestamp(now // SECOND, self.zone)


def _midnight(day: date, zone: tzinfo) -> int:
    return millis(datetime.combine(day, time(), zone).timestamp())
