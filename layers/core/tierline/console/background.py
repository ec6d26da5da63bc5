"""Work that scans the store, in a thread of its own, so that a page need not wait for it."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from tierline.runtime.clock import MINUTE

T = TypeVar("T")

PATIENCE = 8.0  # seconds for which a page waits
_KEPT_UNSEEN = 5 * MINUTE


class _Job(Generic[T]):
    def __init__(self, work: Callable[[], T], clock: Callable[[], int]) -> None:
        self.outcome = Future[T]()
        self.ended: int | None = None
        threading.Thread(target=self._run, args=(work, clock), daemon=True).start()

    def _run(self, work: Callable[[], T], clock: Callable[[], int]) -> None:
        try:
            self.outcome.set_result(work())
        except Exception as error:  # noqa: BLE001 - `result` raises it again, for the page
            self.outcome.set_exception(error)
        self.ended = clock()


class Background(Generic[T]):
    """One job runs for each key. What a long one finds, or its error, waits for the next visit."""

    def __init__(self) -> None:
        self._unseen: dict[Hashable, _Job[T]] = {}
        self._lock = threading.Lock()

    def result(self, key: Hashable, work: Callable[[], T], clock: Callable[[], int]) -> T | None:
        """None while it is still being made."""
        with self._lock:
            now, jobs = clock(), self._unseen.items()
            self._unseen = {k: job for k, job in jobs if (job.ended or now) >= now - _KEPT_UNSEEN}
            job = self._unseen[key] = self._unseen.get(key) or _Job(work, clock)
        if not wait([job.outcome], PATIENCE).done:
            return None
        with self._lock:
            if self._unseen.get(key) is job:
                del self._unseen[key]
        return job.outcome.result()
