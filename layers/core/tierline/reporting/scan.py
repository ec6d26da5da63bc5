"""One pass over the store, in parallel segments, for any number of periods."""

import math
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

from tierline.counting import stored_keys
from tierline.policy import Policy
from tierline.policy.periods import Period
from tierline.policy.rates import PeriodKind
from tierline.reporting.figures import Reading
from tierline.reporting.totals import empty_reading, joined, with_counters
from tierline.runtime.retries import Retries
from tierline.stores import Store

SEGMENTS = 4  # enough to keep one processor busy while the others wait for a page

Readings = dict[Period, Reading]


class Scanner:
    def __init__(self, policy: Policy, store: Store, retries: Retries) -> None:
        self._policy = policy
        self._store = store
        self._retries = retries._replace(patience=math.inf)  # a fault may come minutes in

    def read(
        self, periods: Mapping[Period, PeriodKind], now: int, has_time: Callable[[], bool]
    ) -> Readings:
        """Stops once `has_time` says no, and then the readings are incomplete."""
        if not periods:
            return {}
        empty = {period: empty_reading(self._policy, kind, now) for period, kind in periods.items()}
        abandoned = threading.Event()

        def goes_on() -> bool:
            return has_time() and not abandoned.is_set()

        def read_segment(segment: int) -> Readings:
            return self._retries.run(lambda: self._read_segment(segment, empty, goes_on))

        with ThreadPoolExecutor(SEGMENTS) as pool:
            try:
                parts = list(pool.map(read_segment, range(SEGMENTS)))
            finally:
                abandoned.set()  # an error or Ctrl-C should not wait for the rest of the table
        return {period: reduce(joined, (part[period] for part in parts)) for period in periods}

    def _read_segment(self, segment: int, empty: Readings, goes_on: Callable[[], bool]) -> Readings:
        """Starts from nothing, so that a second attempt counts nobody twice."""
        readings = dict(empty)
        prefixes = {stored_keys.quota_prefix(period): period for period in empty}
        pages = self._store.scan(list(prefixes), segment, SEGMENTS)
        while goes_on():
            if (page := next(pages, None)) is None:
                return readings
            for prefix, period in prefixes.items():
                counters = ((key[len(prefix) :], c) for key, c in page if key.startswith(prefix))
                readings[period] = with_counters(readings[period], self._policy, counters)
        return {period: reading._replace(complete=False) for period, reading in readings.items()}
