"""How long a request keeps trying a store that fails, and when it does not try at all."""

import logging
from collections.abc import Callable
from typing import TypeVar

from tierline.errors import StoreContended, StoreError, StoreUnavailable
from tierline.runtime.breaker import Breaker
from tierline.runtime.retries import Retries

T = TypeVar("T")

log = logging.getLogger("tierline")


class StoreGuard:
    def __init__(self, retries: Retries) -> None:
        self._retries = retries
        self._patient = retries._replace(races=30)
        self._breaker = Breaker()

    def run(self, attempt: Callable[[], T], now: int, is_patient: bool = True) -> T:
        """Raises StoreError, which has been logged, when the store failed.

        A patient call waits out the transactions of others, such as a run of settlements.
        """
        if not self._breaker.admits(now):
            raise StoreUnavailable("it failed a moment ago")
        retries = self._patient if is_patient else self._retries
        retries = retries._replace(attempts=1) if self._breaker.is_open else retries
        try:
            result = retries.run(attempt)
        except StoreContended:
            raise
        except StoreError as error:
            log.error("The store failed: %s", error)
            # One throttled caller must not switch counting off for all the others.
            if isinstance(error, StoreUnavailable):
                self._breaker.failed(now)
            else:
                self._breaker.succeeded()
            raise
        self._breaker.succeeded()
        return result

    def insist(self, attempt: Callable[[], T]) -> T:
        """For money: it tries even a store that has just failed. Raises StoreError."""
        return self._patient.run(attempt)
