"""A store inside the process, for development and tests."""

import logging
import threading
from collections.abc import Iterator, Sequence

from cachetools import LRUCache

from tierline.counting.counter import Counter, CounterKey
from tierline.stores.base import Document, Save, Step, Written

MAX_COUNTERS = 100_000


class MemoryStore:
    """Past `capacity`, what has been idle longest goes. What has no expiry never does."""

    joins_writes = True
    may_serve_a_stack = False

    def __init__(self, capacity: int = MAX_COUNTERS) -> None:
        self._expiring = LRUCache[str, Counter | Document](capacity)
        self._lasting: dict[str, Counter | Document] = {}
        self._lock = threading.RLock()

    @classmethod
    def with_warning(cls) -> "MemoryStore":
        logging.getLogger("tierline").warning(
            "The store is memory://, so each process counts alone and a restart forgets "
            "everything. In production, set TIERLINE_STORE to a redis:// or dynamodb:// URL."
        )
        return cls()

    def write(self, writes: Sequence[Step]) -> Written:
        saves = [write for write in writes if isinstance(write, Save)]
        counted = [write for write in writes if not isinstance(write, Save)]
        with self._lock:
            before = {write.key.name: self.read(write.key) for write in counted}
            after = {w.key.name: c for w in counted if (c := w.apply(before[w.key.name]))}
            is_next = (self.load(s.name).revision == s.document.revision - 1 for s in saves)
            if len(after) < len(counted) or not all(is_next):
                return Written(False, before)
            for write in counted:
                self._put(write.key.name, after[write.key.name], write.key.expiry is None)
            for name, document, expiry in saves:
                self._put(name, document, expiry is None)
            return Written(True, after)

    def read(self, key: CounterKey) -> Counter:
        return found if isinstance(found := self._get(key.name), Counter) else Counter()

    def scan(
        self, prefixes: Sequence[str], segment: int = 0, segments: int = 1
    ) -> Iterator[list[tuple[str, Counter]]]:
        with self._lock:
            entries = [*self._expiring.items(), *self._lasting.items()] if segment == 0 else []
        yield [(n, c) for n, c in entries if isinstance(c, Counter) and n.startswith((*prefixes,))]

    def load(self, key: str) -> Document:
        return found if isinstance(found := self._get(key), Document) else Document()

    def touch(self, key: str, now: int) -> Document:
        with self._lock:
            if self.load(key).revision:
                self._put(key, self.load(key)._replace(touched=now), key in self._lasting)
            return self.load(key)

    def delete(self, key: str) -> None:
        with self._lock:
            self._lasting.pop(key, None)
            self._expiring.pop(key, None)

    def _get(self, key: str) -> Counter | Document | None:
        with self._lock:
            return self._lasting.get(key) or self._expiring.get(key)

    def _put(self, key: str, value: Counter | Document, lasts: bool) -> None:
        self.delete(key)
        (self._lasting if lasts else self._expiring)[key] = value
