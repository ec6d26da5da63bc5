"""Brief retries, the same for every store. What is retried must be safe to do twice."""

import random
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from tierline.errors import StoreBusy, StoreContended, StoreUnavailable

T = TypeVar("T")

_FAULTS_ALLOWED = 2
_FIRST_PAUSE = 0.01
_LONGEST_PAUSE = 0.08


class Retries(NamedTuple):
    # No attempt starts later than this many seconds after the first. With the 0.8 s that an
    # attempt can wait for a connection and an answer, a request loses less than 1.5 s.
    patience: float = 0.65
    attempts: int = 8
    races: int = 8  # attempts, where the last was lost to a transaction
    sleep: Callable[[float], None] = time.sleep
    stopwatch: Callable[[], float] = time.perf_counter

    @classmethod
    def outlasting(cls, timeout: float) -> "Retries":
        """Where no visitor is waiting: even a call that timed out is tried again."""
        return cls(patience=timeout + 1)

    def run(self, attempt: Callable[[], T], again: Callable[[], T] | None = None) -> T:
        """Every try after the first calls `again`, if there is one."""
        deadline = self.stopwatch() + self.patience
        tries = faults = 0
        while True:
            try:
                return attempt()
            except (StoreBusy, StoreUnavailable) as error:
                tries += 1
                faults += isinstance(error, StoreUnavailable)
                pause = random.uniform(0, min(_FIRST_PAUSE * 2**tries, _LONGEST_PAUSE))
                is_over = self.stopwatch() + pause > deadline or tries >= self.attempts
                # Losing every race ends in a denial, which slowness alone must not bring about.
                if isinstance(error, StoreContended):
                    is_over = tries >= self.races
                if is_over or faults > _FAULTS_ALLOWED:
                    raise
                self.sleep(pause)
                attempt = again or attempt


NO_RETRIES = Retries(attempts=1, races=1)
