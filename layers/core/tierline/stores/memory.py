"""A store inside the process, for development and tests."""

import logging
import threading
from collections.abc import Collection, Iterator, Sequence
from datetime import date

from cachetools import LRUCache

from tierline.counting.counter import Counter, CounterKey
from tierline.runtime.retries import NO_RETRIES, Retries
from tierline.stores import mentions
from tierline.stores.base import (
    Counters,
    Document,
    Record,
    Step,
    Written,
    apply_all,
    book_prefix,
    is_of_days,
    name_of,
)

MAX_COUNTERS = 100_000


class MemoryStore:
    """Past `capacity`, what has been idle longest goes. What has no expiry never does."""

    joins_writes = True
    may_serve_a_stack = False

    def __init__(self, capacity: int = MAX_COUNTERS) -> None:
        self._expiring = LRUCache[str, Record](capacity)
        self._lasting: dict[str, Record] = {}
        self._lock = threading.RLock()

    @classmethod
    def with_warning(cls) -> "MemoryStore":
        logging.getLogger("tierline").warning(
            "The store is memory://, so each process counts alone and a restart forgets "
            "everything. Use it only for development and tests."
        )
        return cls()

    def write(self, writes: Sequence[Step]) -> Written:
        with self._lock:
            found = filter(None, map(self._get, map(name_of, writes)))
            written, records = apply_all(writes, {each.name: each.value for each in found})
            self.restore(records)
            return written

    def read(self, key: CounterKey) -> Counter:
        found = self._get(key.name)
        return found.value if found and isinstance(found.value, Counter) else Counter()

    def scan(
        self, prefixes: Sequence[str], segment: int = 0, segments: int = 1
    ) -> Iterator[Counters]:
        for page in self.records(prefixes if segment == 0 else ()):
            yield [(name, value) for name, value, _ in page if isinstance(value, Counter)]

    def load(self, key: str) -> Document:
        found = self._get(key)
        return found.value if found and isinstance(found.value, Document) else Document()

    def touch(self, key: str, now: int) -> Document:
        with self._lock:
            if found := self._get(key):
                self.restore([found._replace(value=self.load(key)._replace(touched=now))])
            return self.load(key)

    def delete(self, key: str) -> None:
        with self._lock:
            self._lasting.pop(key, None)
            self._expiring.pop(key, None)

    def records(
        self, prefixes: Sequence[str], now: int = 0, retries: Retries = NO_RETRIES
    ) -> Iterator[list[Record]]:
        with self._lock:
            records = [*self._expiring.values(), *self._lasting.values()]
        yield [each for each in records if each.name.startswith(tuple(prefixes))]

    def restore(self, records: Sequence[Record], now: int = 0) -> None:
        with self._lock:
            for record in records:
                self.delete(record.name)
                (self._lasting if record.expires is None else self._expiring)[record.name] = record

    def history(self, book: str | None, first: date, last: date) -> Iterator[Counters]:
        for page in self.scan([book_prefix(book)]):
            yield [row for row in page if is_of_days(row[0], first, last)]

    def mentioning(self, accounts: Collection[str], now: int) -> Iterator[list[Record]]:
        return mentions.mentioning(accounts, self.records(mentions.PREFIXES))

    def why_it_may_forget(self) -> str:
        return ""  # whoever asks for this store wants it to

    def persist(self) -> None:
        pass

    def scrub(self) -> None:
        pass

    def _get(self, key: str) -> Record | None:
        with self._lock:
            return self._lasting.get(key) or self._expiring.get(key)
