"""A circuit breaker, so that a service that is down delays few requests."""

import threading

from tierline.runtime.clock import SECOND

_FIRST_PAUSE = 2 * SECOND
_LONGEST_PAUSE = 10 * SECOND


class Breaker:
    def __init__(self, failures_to_open: int = 1) -> None:
        self._failures_to_open = failures_to_open
        self._failures = 0
        self._pause = _FIRST_PAUSE
        self._paused = range(0)
        self._lock = threading.Lock()

    @property
    def is_open(self) -> bool:
        return self._failures >= self._failures_to_open

    def admits(self, now: int) -> bool:
        """While open, it lets one call through after each pause to see if the service is back."""
        if not self.is_open:
            return True
        with self._lock:
            if now in self._paused:
                return False
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            self._pause_from(now)
            return True

    def succeeded(self) -> None:
        self._failures = 0

    def failed(self, now: int) -> None:
        with self._lock:
            self._failures += 1
            if self._failures == self._failures_to_open:
                self._pause = _FIRST_PAUSE
                self._pause_from(now)

    def _pause_from(self, now: int) -> None:
        # A clock that is put far back ends the pause instead of stretching it.
        self._paused = range(now - _LONGEST_PAUSE, now + self._pause)
