"""A store inside the process, for development and tests."""

import logging
import threading
from collections.abc import Iterator, Sequence

from tierline.counting.counter import Amend, Counter, Slot, Write
from tierline.runtime.bounded import Bounded
from tierline.runtime.clock import Expiry
from tierline.stores.base import Document, Written

MAX_COUNTERS = 100_000


class MemoryStore:
    """Past `capacity`, the counter that has been idle longest goes. Plans never do."""

    def __init__(self, capacity: int = MAX_COUNTERS) -> None:
        self._counters: Bounded[Counter] = Bounded(capacity)
        self._documents: dict[str, Document] = {}
        self._lock = threading.Lock()

    @classmethod
    def with_warning(cls) -> "MemoryStore":
        logging.getLogger("tierline").warning(
            "The store is memory://, so each process counts alone and a restart forgets "
            "everything. In production, set TIERLINE_STORE to a redis:// or dynamodb:// URL."
        )
        return cls()

    def write(self, writes: Sequence[Write]) -> Written:
        with self._lock:
            before = {write.slot.key: self.read(write.slot) for write in writes}
            after = {}
            for write in writes:
                if (counter := write.apply(before[write.slot.key])) is None:
                    return Written(False, before)
                after[write.slot.key] = counter
            for key, counter in after.items():
                self._counters.put(key, counter)
            return Written(True, after)

    def amend(self, amendment: Amend) -> Counter:
        with self._lock:
            before = self.read(amendment.slot)
            if after := amendment.apply(before):
                self._counters.put(amendment.slot.key, after)
            return before

    def read(self, slot: Slot) -> Counter:
        return self._counters.get(slot.key) or Counter()

    def scan(
        self, prefixes: Sequence[str], segment: int = 0, segments: int = 1
    ) -> Iterator[list[tuple[str, Counter]]]:
        if segment == 0:
            yield [entry for entry in self._counters.items() if entry[0].startswith((*prefixes,))]

    def load(self, key: str) -> Document:
        return self._documents.get(key, Document())

    def save(self, key: str, document: Document, expiry: Expiry | None = None) -> bool:
        with self._lock:
            if self.load(key).revision != document.revision - 1:
                return False
            self._documents[key] = document
            return True
