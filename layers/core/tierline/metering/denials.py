"""An instance's memory of whom it has just denied, because a refused write is billed too."""

import threading
from collections.abc import Mapping
from typing import NamedTuple

from cachetools import LRUCache

from tierline.counting.checks import Checks
from tierline.counting.counter import Counter
from tierline.runtime.clock import SECOND

TRUSTED_FOR = 10 * SECOND


class _Sighting(NamedTuple):
    counter: Counter
    at: int


class RecentDenials:
    def __init__(self) -> None:
        self._sightings = LRUCache[str, _Sighting](2048)
        self._lock = threading.Lock()

    def note(self, counters: Mapping[str, Counter], at: int) -> None:
        with self._lock:
            for name, counter in counters.items():
                self._sightings[name] = _Sighting(counter._replace(write_ids=()), at)

    def forget(self, name: str) -> None:
        with self._lock:
            self._sightings.pop(name, None)

    def still_denying(self, checks: Checks) -> dict[str, _Sighting]:
        """Those counters, as they were last seen, that would deny this request too."""
        with self._lock:
            found = [(check, self._sightings.get(check.name)) for check in checks.all]
        return {
            check.name: last
            for check, last in found
            if last and check.spend.plan_in(last.counter) and check.denials(last.counter)
        }

    def certain(self, checks: Checks) -> dict[str, Counter]:
        """The counter as it was, if it still denies and the store need not be asked.

        Never an account's quota, as they may have paid since. Nor a costly request or one with
        two limits: other requests may still be moving its figures.
        """
        check, *others = checks.all
        if others or check.spend.plan is None or check.spend.cost > 1:
            return {}
        sightings = self.still_denying(checks).items()
        return {
            name: s.counter for name, s in sightings if 0 <= check.spend.at - s.at < TRUSTED_FOR
        }
