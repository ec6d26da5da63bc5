"""Days, months and fixed windows in the owner's time zone."""

from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from tierline.policy.rates import PeriodKind
from tierline.runtime.clock import DAY, SECOND, millis

BILLING = "billing-"  # starts the label of a billing month
GRACE = 3 * DAY  # after the time that a subscription's charges have paid for


class Period(NamedTuple):
    """From `start` up to, but not including, `end`."""

    label: str
    start: int
    end: int
    origin: int  # near the start and fixed by the label alone, whatever the zone


class Calendar:
    def __init__(self, zone: tzinfo = UTC) -> None:
        self.zone = zone
        self._latest: dict[PeriodKind | int, Period] = {}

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

    def end_of(self, day: date) -> int:
        return self.period_of("day", day).end

    def window_at(self, length: int, now: int) -> Period:
        """The fixed window around `now`. One in which the clocks change is longer or shorter."""
        if length == DAY:
            return self.period_at("day", now)
        window = self._latest.get(length)
        if window is None or not window.start <= now < window.end:
            near = now - (now + self._offset(now - 3 * length)) % length
            edges = [self._edge(near + step * length, length) for step in (-1, 0, 1, 2)]
            start, end = next(pair for pair in pairwise(edges) if now < pair[1])
            window = Period(f"{start // SECOND}+{length // SECOND}", start, end, start)
            self._latest[length] = window
        return window

    def _edge(self, near: int, length: int) -> int:
        """Where a window ends: when it was due to, unless the clocks have changed by then."""

        def aligned(moment: int, clock_of: int) -> int:
            latest = moment + length // 2
            return latest - (latest + self._offset(clock_of)) % length

        due = aligned(near, clock_of=near - min(length, DAY))
        moved = aligned(due, clock_of=due)
        is_skipped = self._offset(moved) != self._offset(due)  # the clocks jumped over that time
        return due if is_skipped else moved

    def _offset(self, now: int) -> int:
        return millis((self._local(now).utcoffset() or timedelta()).total_seconds())

    def _local(self, now: int) -> datetime:
        return datetime.fromtimestamp(now // SECOND, self.zone)


@lru_cache(maxsize=1024)
def _month_start(anchor: int, month: int) -> int:
    """`month` counts from the year 0. One that is too short starts on its last day."""
    billed = datetime.fromtimestamp(anchor // SECOND, UTC)
    year, index = divmod(month, 12)
    day = min(billed.day, monthrange(year, index + 1)[1])
    return millis(billed.replace(year=year, month=index + 1, day=day).timestamp())


def months_after(anchor: int, months: int) -> int:
    start = datetime.fromtimestamp(anchor // SECOND, UTC)
    return _month_start(anchor, start.year * 12 + start.month - 1 + months)


def billing_month(anchor: int, now: int) -> Period:
    """The month around `now`, counted from the anchor, which may lie in the future."""
    today = datetime.fromtimestamp(now // SECOND, UTC)
    month = today.year * 12 + today.month - 1
    month -= now < _month_start(anchor, month)
    start, end = _month_start(anchor, month), _month_start(anchor, month + 1)
    return Period(f"{BILLING}{start // SECOND}+{(end - start) // SECOND}", start, end, start)


def overruns_a_month(anchor: int, paid_until: int) -> bool:
    """By three days or less, as 30 days do in February."""
    return _last_paid_month(anchor, paid_until).end < paid_until


def _last_paid_month(anchor: int, paid_until: int) -> Period:
    return billing_month(anchor, max(anchor, paid_until - GRACE - 1))


def final_month(anchor: int, paid_until: int) -> Period:
    """The last month that was paid for goes on, so that no overrun or grace brings a new quota."""
    month = _last_paid_month(anchor, paid_until)
    return month._replace(end=max(month.end, paid_until + GRACE))


def billing_month_labelled(label: str) -> Period | None:
    """None if the label is another kind of period's."""
    if not label.startswith(BILLING):
        return None
    start, length = (int(part) * SECOND for part in label.removeprefix(BILLING).split("+"))
    return Period(label, start, start + length, start)


def origin_of_label(label: str) -> int:
    """The `origin` of a quota's period."""
    month = billing_month_labelled(label)
    return month.origin if month else _midnight(date.fromisoformat(f"{label}-01"[:10]), UTC)


def _midnight(day: date, zone: tzinfo) -> int:
    return millis(datetime.combine(day, time(), zone).timestamp())
