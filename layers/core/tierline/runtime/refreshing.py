"""A remote value that is kept, renewed now and then, and held through an outage."""

import logging
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from tierline.errors import RemoteError
from tierline.runtime.clock import MINUTE, SECOND

T = TypeVar("T")

log = logging.getLogger("tierline")

_RETRY_WITH_VALUE = MINUTE
_RETRY_WITHOUT_VALUE = 5 * SECOND


class Refreshing(Generic[T]):
    def __init__(
        self, name: str, fetch: Callable[[], T], max_age: int, may_change: bool = True
    ) -> None:
        self.may_change = may_change
        self.is_failing = False  # so what is held may be out of date
        self.reads = 0  # that succeeded
        self.read_at = 0
        self._name = name
        self._fetch = fetch
        self._max_age = max_age
        self._value: T | None = None
        self._stale_at = 0
        self._early_fetch_allowed_at = 0
        self._fetching = threading.Lock()

    @property
    def held(self) -> T | None:
        """The value as it was last read, for whoever may not wait."""
        return self._value

    def get(self, now: int, suits: Callable[[T], bool] = lambda _: True) -> T | None:
        """The value, or None if it has never been read.

        One that does not suit may have been rotated, so it is fetched again. A stranger can
        cause that, hence at most once a minute.
        """
        held = self._value
        is_usable = held is not None and suits(held)
        if is_usable and now < self._stale_at:
            return held
        # While another thread fetches, go on with what is held if that will do.
        if self._fetching.acquire(blocking=not is_usable):
            try:
                if now >= self._stale_at:
                    self._renew(now)
                elif not is_usable and self._value is held and now >= self._early_fetch_allowed_at:
                    self._early_fetch_allowed_at = now + MINUTE
                    self._renew(now)
            finally:
                self._fetching.release()
        return self._value

    def _renew(self, now: int) -> None:
        try:
            self._value = self._fetch()
            self._stale_at, self.is_failing = now + self._max_age, False
            self.reads, self.read_at = self.reads + 1, now
        except RemoteError as error:
            log.error("%s could not be read: %s", self._name, error)
            self.is_failing = True
            pause = _RETRY_WITHOUT_VALUE if self._value is None else _RETRY_WITH_VALUE
            self._stale_at = self._early_fetch_allowed_at = now + pause
