"""Counts a process's denials in memory, and adds them to the store in batches."""

import atexit
import logging
import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from threading import Lock, Timer
from weakref import WeakSet

from tierline.counting.writes import Adjust, new_write_id
from tierline.errors import StoreError
from tierline.policy.periods import Calendar
from tierline.reporting.denials import SHADOW, denials_key
from tierline.stores import Store

log = logging.getLogger("tierline")

DELAY = 5.0  # seconds from a denial to its write

_every = WeakSet["DenialCounter"]()


class DenialCounter:
    def __init__(self, calendar: Calendar, store: Store, clock: Callable[[], int]) -> None:
        self._calendar = calendar
        self._store = store
        self._clock = clock
        self._start_afresh()
        _every.add(self)

    def count(self, reason: str, shadow: bool = False) -> None:
        """Never waits for the store."""
        day = self._calendar.date_at(self._clock())
        with self._counting:
            self._counts[day, SHADOW if shadow else reason] += 1
            self._set_timer()

    def flush(self) -> None:
        """What the store does not take is kept, and tried again."""
        with self._writing:
            try:
                self._write_batch()  # one that failed, with its ids, so that none counts twice
                self._make_batch()
                self._write_batch()
            except StoreError as error:
                log.warning("The count of 429s could not be stored yet: %s", error)
                with self._counting:
                    self._set_timer()

    def _start_afresh(self) -> None:
        """Also after a fork: the parent writes its own counts, and its threads are gone."""
        self._counts: Counter[tuple[date, str]] = Counter()
        self._batch: list[Adjust] = []
        self._is_timed = False
        self._counting, self._writing = Lock(), Lock()

    def _set_timer(self) -> None:
        if not self._is_timed:
            timer = Timer(DELAY, self._on_time)
            timer.name, timer.daemon = "tierline-denials", True
            with suppress(RuntimeError):  # no thread to be had; the next denial tries again
                timer.start()
                self._is_timed = True

    def _on_time(self) -> None:
        with self._counting:
            self._is_timed = False
        self.flush()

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


@atexit.register
def _flush_all() -> None:
    for counter in list(_every):
        counter.flush()


def _start_all_afresh() -> None:
    for counter in list(_every):
        counter._start_afresh()


if hasattr(os, "register_at_fork"):  # Windows does not fork
    os.register_at_fork(after_in_child=_start_all_afresh)
