"""A real store, with a note of how each write ended, so that the audit knows which are in doubt."""

import random
from collections.abc import Sequence
from typing import Any

from tierline.errors import StoreBusy, StoreError, StoreUnavailable
from tierline.stores import Step, open_store
from tierline.stores.base import Written

TIMEOUT = 0.5
# The table's faults come over the wire. Redis is a real server, so its writes meet theirs here.
_REDIS_LOST_REPLIES, _REDIS_REFUSALS = 0.03, 0.04


class WatchedStore:
    def __init__(self, url: str, chance: random.Random) -> None:
        self.endings: list[StoreError | None] = []
        self._store = open_store(url, TIMEOUT)
        self._chance = chance if url.startswith("redis") else None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    @property
    def has_lost_a_reply(self) -> bool:
        return any(isinstance(ending, StoreUnavailable) for ending in self.endings)

    @property
    def has_timed_out(self) -> bool:
        return any(map(_is_time_out, self.endings))

    def write(self, writes: Sequence[Step]) -> Written:
        try:
            written = self._write(writes)
        except StoreError as error:
            self.endings.append(error)
            raise
        self.endings.append(None)
        return written

    def _write(self, writes: Sequence[Step]) -> Written:
        if self._chance and self._chance.random() < _REDIS_REFUSALS:
            raise StoreBusy
        written = self._store.write(writes)
        if self._chance and self._chance.random() < _REDIS_LOST_REPLIES:
            raise StoreUnavailable
        return written


def _is_time_out(error: BaseException | None) -> bool:
    """Each client has a class of its own for one."""
    return error is not None and (
        "Timeout" in type(error).__name__ or _is_time_out(error.__cause__)
    )
