"""One pass over the store, in parallel segments, for any number of days."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import reduce

from tierline.counting import stored_keys
from tierline.counting.counter import Counter
from tierline.counting.terms import Terms
from tierline.policy import Policy
from tierline.policy.periods import GRACE, billing_month_labelled
from tierline.reporting.figures import Kind, Reading
from tierline.reporting.totals import Entry, Totals, joined
from tierline.runtime.retries import Retries
from tierline.stores import Store

SEGMENTS = 4  # enough to keep one processor busy while the others wait for a page

Wanted = tuple[date, Kind]
Scanned = dict[Wanted, Reading]


class Scanner:
    def __init__(self, policy: Policy, store: Store, retries: Retries) -> None:
        self._policy = policy
        self._calendar = policy.calendar
        self._totals = Totals(policy)
        self._store = store
        self._retries = retries._replace(patience=math.inf)  # a fault may come minutes in

    def read(self, wanted: Collection[Wanted], now: int, has_time: Callable[[], bool]) -> Scanned:
        """Stops once `has_time` says no, and then the readings are incomplete."""
        if not wanted:
            return {}
        abandoned = threading.Event()

        def goes_on() -> bool:
            return has_time() and not abandoned.is_set()

        def read_segment(segment: int) -> Scanned:
            return self._retries.run(lambda: self._read_segment(segment, wanted, now, goes_on))

        with ThreadPoolExecutor(SEGMENTS) as pool:
            try:
                parts = list(pool.map(read_segment, range(SEGMENTS)))
            finally:
                abandoned.set()  # an error or Ctrl-C should not wait for the rest of the table
        return {each: reduce(joined, (part[each] for part in parts)) for each in wanted}

    def _read_segment(
        self, segment: int, wanted: Collection[Wanted], now: int, goes_on: Callable[[], bool]
    ) -> Scanned:
        """Starts from nothing, so that a second attempt counts nobody twice."""
        readings = {(day, kind): self._totals.empty(kind, now) for day, kind in wanted}
        pages = self._store.scan(self._prefixes(wanted), segment, SEGMENTS)
        while goes_on():
            if (page := next(pages, None)) is None:
                return readings
            by_period = defaultdict[str | None, list[Entry]](list)
            for name, counter in page:
                quota, period, caller = stored_keys.parts_of(name)
                by_period[period].append((quota, caller, counter))
            for day, kind in wanted:
                if entries := list(self._entries(by_period, day, kind, now)):
                    more = self._totals.of(kind, entries, now)
                    readings[day, kind] = joined(readings[day, kind], more)
        return {each: reading._replace(complete=False) for each, reading in readings.items()}

    def _prefixes(self, wanted: Collection[Wanted]) -> list[str]:
        """As few as will do, and none within another: Redis makes a pass for each."""
        prefixes = {stored_keys.NAMED_QUOTAS} if self._policy.quota_names else set()
        for day, kind in wanted:
            if kind == "credits":
                prefixes.add(stored_keys.CREDITS)
                continue
            prefixes.add(stored_keys.quota_prefix(self._calendar.period_of(kind, day)))
            if kind == "month" and self._policy.has_billing_months:
                prefixes.add(stored_keys.quota_prefix(None))
        return sorted(prefixes)

    def _entries(
        self, by_period: Mapping[str | None, list[Entry]], day: date, kind: Kind, now: int
    ) -> Iterator[Entry]:
        """The counters of that kind which ran at the day's end, or run now."""
        label = None if kind == "credits" else self._calendar.period_of(kind, day).label
        moment = min(now, self._calendar.end_of(day) - 1)
        known = {None, *self._policy.quota_names}
        for period, entries in by_period.items():
            billed = billing_month_labelled(period) if period and kind == "month" else None
            is_running = billed.start <= moment < billed.end if billed else period == label
            if is_running:
                yield from (each for each in entries if each[0] in known or kind == "credits")
            elif billed and billed.end <= moment:
                yield from (e for e in entries if e[0] in known and _is_in_grace(e[2], moment))


def _is_in_grace(counter: Counter, moment: int) -> bool:
    """Its billing month then goes on, until the next payment moves the account to another."""
    terms = None if counter.is_left else Terms.last_in(counter)
    return bool(terms and terms.paid_until and moment < terms.paid_until + GRACE)
