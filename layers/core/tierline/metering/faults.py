"""How long a request keeps trying a store that fails, and when it does not try at all."""

import logging
from collections.abc import Callable
from typing import TypeVar

from tierline.errors import CallerTooFast, ProcessFull, StoreError, StoreUnavailable
from tierline.runtime.breaker import Breaker
from tierline.runtime.retries import Retries

T = TypeVar("T")

log = logging.getLogger("tierline")


class StoreGuard:
    def __init__(self, retries: Retries) -> None:
        self._retries = retries
        self._patient = retries._replace(races=30)
        self._breaker = Breaker()

    @property
    def is_down(self) -> bool:
        return self._breaker.is_open

    def run(
        self,
        attempt: Callable[[], T],
        now: int,
        again: Callable[[], T] | None = None,
        is_patient: bool = True,
    ) -> T:
        """Raises StoreError, and logs it if the store failed. `again` makes the later tries.

        A patient call waits out the transactions of others, such as a run of settlements.
        """
        retries = self._patient if is_patient else self._retries
        if self._breaker.is_open:
            if not self._breaker.admits(now):
                raise StoreUnavailable("it failed a moment ago")
            # A write to a store that is still down would only leave another doubt.
            retries, attempt = retries._replace(attempts=1), again or attempt
        try:
            result = retries.run(attempt, again)
        except (CallerTooFast, ProcessFull):
            raise
        except StoreError as error:
            log.error("The store failed: %s", error)
            # One throttled call must not switch counting off for all the others.
            if isinstance(error, StoreUnavailable):
                self._breaker.failed(now)
            else:
                self._breaker.succeeded()
            raise
        self._breaker.succeeded()
        return result

    def insist(self, attempt: Callable[[], T]) -> T:
        """Tries even a store that has just failed. Raises StoreError."""
        result = self._patient.run(attempt)
        self._breaker.succeeded()
        return result
