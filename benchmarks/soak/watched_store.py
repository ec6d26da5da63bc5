"""A real store, with faults of its own where it has no wire to fail on, and a count of them."""

import random
from collections.abc import Sequence
from typing import Any

from tierline.errors import StoreBusy, StoreUnavailable
from tierline.stores import Step, open_store
from tierline.stores.base import Written

TIMEOUT = 0.5
# The table's faults come over the wire. The other stores are real, and meet theirs here.
_LOST_REPLIES, _REFUSALS = 0.03, 0.04


class WatchedStore:
    def __init__(self, url: str, chance: random.Random) -> None:
        self.unanswered = 0
        self._store = open_store(url, TIMEOUT)
        self._chance = chance if self._store.joins_writes else None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def write(self, writes: Sequence[Step]) -> Written:
        try:
            return self._write(writes)
        except StoreUnavailable:
            self.unanswered += 1
            raise

    def _write(self, writes: Sequence[Step]) -> Written:
        if self._chance and self._chance.random() < _REFUSALS:
            raise StoreBusy
        written = self._store.write(writes)
        if self._chance and self._chance.random() < _LOST_REPLIES:
            raise StoreUnavailable
        return written
