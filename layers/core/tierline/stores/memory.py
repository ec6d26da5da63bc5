"""A store inside the process, for development and tests."""

import logging
import threading
from collections.abc import Iterator, Sequence

from cachetools import LRUCache

from tierline.counting.counter import Counter, CounterKey
from tierline.counting.writes import Write
from tierline.runtime.clock import Expiry
from tierline.stores.base import Document, Written

MAX_COUNTERS = 100_000


class MemoryStore:
    """Past `capacity`, the counter that has been idle longest goes. Plans never do."""

    def __init__(self, capacity: int = MAX_COUNTERS) -> None:
        self._counters = LRUCache[str, Counter](capacity)
        self._documents: dict[str, Document] = {}
        self._lock = threading.RLock()

    @classmethod
    def with_warning(cls) -> "MemoryStore":
        logging.getLogger("tierline").warning(
            "The store is memory://, so each process counts alone and a restart forgets "
            "everything. In production, set TIERLINE_STORE to a redis:// or dynamodb:// URL."
        )
        return cls()

    def write(self, writes: Sequence[Write]) -> Written:
        with self._lock:
            before = {write.key.name: self.read(write.key) for write in writes}
            after = {}
            for write in writes:
                if (counter := write.apply(before[write.key.name])) is None:
                    return Written(False, before)
                after[write.key.name] = counter
            self._counters.update(after)
            return Written(True, after)

    def read(self, key: CounterKey) -> Counter:
        with self._lock:
            return self._counters.get(key.name) or Counter()

    def scan(
        self, prefixes: Sequence[str], segment: int = 0, segments: int = 1
    ) -> Iterator[list[tuple[str, Counter]]]:
        with self._lock:
            counters = list(self._counters.items()) if segment == 0 else []
        yield [entry for entry in counters if entry[0].startswith((*prefixes,))]

    def load(self, key: str) -> Document:
        return self._documents.get(key, Document())

    def save(self, key: str, document: Document, expiry: Expiry | None = None) -> bool:
        with self._lock:
            if self.load(key).revision != document.revision - 1:
                return False
            self._documents[key] = document
            return True
