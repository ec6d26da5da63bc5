"""The two ways in which a sync sees the store."""

from collections.abc import Iterator, Sequence
from typing import Any

from tierline.counting.counter import Counter, CounterKey
from tierline.stores import Document, Save, Step, Store
from tierline.stores.base import Record, Written, apply_all, name_of


class Batch:
    """The sync persists once, at its end. Some Redis would take a snapshot for every customer."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def persist(self) -> None:
        pass


class Rehearsal:
    """For a dry run: it reads the real store, and keeps what is written to itself.

    It has only the calls that a sync makes, so that no other can reach the real store.
    """

    def __init__(self, store: Store) -> None:
        self.joins_writes = store.joins_writes
        self.may_serve_a_stack = store.may_serve_a_stack
        self._store = store
        self._written: dict[str, Counter | Document] = {}

    def load(self, key: str) -> Document:
        own = self._written.get(key)
        return own if isinstance(own, Document) else self._store.load(key)

    def read(self, key: CounterKey) -> Counter:
        own = self._written.get(key.name)
        return own if isinstance(own, Counter) else self._store.read(key)

    def write(self, writes: Sequence[Step]) -> Written:
        stored: dict[str, Counter | Document] = {
            name_of(each): self.load(each.name) if isinstance(each, Save) else self.read(each.key)
            for each in writes
        }
        written, records = apply_all(writes, stored)
        self._written.update((record.name, record.value) for record in records)
        return written

    def records(self, prefixes: Sequence[str], now: int) -> Iterator[list[Record]]:
        return self._store.records(prefixes, now)

    def why_it_may_forget(self) -> str:
        return self._store.why_it_may_forget()

    def persist(self) -> None:
        pass
