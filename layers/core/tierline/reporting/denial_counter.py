"""Counts a process's denials in memory, and adds them to the store in batches."""

import logging
from collections import Counter
from collections.abc import Callable
from datetime import date
from threading import Lock

from tierline.counting.writes import Adjust, new_write_id
from tierline.decision import Decision
from tierline.errors import StoreError
from tierline.policy.periods import Calendar
from tierline.reporting.denials import SHADOW, denials_key
from tierline.runtime.background import Later, start_afresh_after_a_fork
from tierline.stores import Store

log = logging.getLogger("tierline")


class DenialCounter:
    def __init__(self, calendar: Calendar, store: Store, clock: Callable[[], int]) -> None:
        self.is_on = True
        self._calendar = calendar
        self._store = store
        self._clock = clock
        self._later = Later(self.flush, self.flush)
        start_afresh_after_a_fork(self)

    def start_afresh(self) -> None:
        self._counts: Counter[tuple[date, str]] = Counter()
        self._batch: list[Adjust] = []
        self._counting, self._writing = Lock(), Lock()

    def count(self, decision: Decision) -> None:
        """Never waits for the store."""
        if not (decision.reason and self.is_on):
            return
        day = self._calendar.date_at(self._clock())
        with self._counting:
            self._counts[day, SHADOW if decision.shadow else decision.reason] += 1
        self._later.ask()

    def flush(self) -> None:
        """What the store does not take is kept, and tried again."""
        with self._writing:
            try:
                self._write_batch()  # one that failed, with its ids, so that none counts twice
                self._make_batch()
                self._write_batch()
            except StoreError as error:
                log.warning("The count of 429s could not be stored: %s", error)
                self._later.ask()

    def _make_batch(self) -> None:
        with self._counting:
            counts, self._counts = self._counts, Counter()
        for (day, reason), count in counts.items():
            key = denials_key(self._calendar, day, reason, self._clock())
            self._batch.append(Adjust(key, new_write_id(), units=count))

    def _write_batch(self) -> None:
        while self._batch:
            self._store.write([self._batch[-1]])
            self._batch.pop()
