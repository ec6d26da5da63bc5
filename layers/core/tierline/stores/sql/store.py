"""A store over one SQL table. It locks the rows, runs `apply` and writes, so it holds no rule."""

import json
import random
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

from tierline.counting.counter import Counter, CounterKey
from tierline.runtime.clock import MINUTE, Expiry, millis
from tierline.stores import json_form
from tierline.stores.base import Document, Record, Save, Step, Written, apply_all, name_of

T = TypeVar("T")

Row = tuple[str, str, int | None]  # a record's name, its JSON and its expiry

PAGE = 1000
SWEPT_AT_ONCE = 200  # more than the writes between two sweeps can add
_WRITES_FOR_A_SWEEP = 40

chance = random.SystemRandom().random  # which neither an app's own seed nor a fork makes alike


class Changes(NamedTuple):
    put: Sequence[Row] = ()
    deleted: Sequence[str] = ()
    expired_by: int | None = None  # also delete some of the rows that expired before this


class Database(Protocol):
    def get(self, name: str) -> str | None: ...

    def page(self, after: str, prefix: str) -> list[Row]:
        """The next PAGE rows whose names start with the prefix, in the order of their bytes."""

    def change(self, names: Sequence[str], decide: Callable[[list[Row]], tuple[T, Changes]]) -> T:
        """One transaction, in which no other changes these rows or makes them."""

    def persist(self) -> None: ...


class SqlStore:
    joins_writes = True
    may_serve_a_stack = False

    def __init__(self, database: Database) -> None:
        self.database = database
        self.persist = database.persist

    def write(self, writes: Sequence[Step]) -> Written:
        def decide(rows: list[Row]) -> tuple[Written, Changes]:
            stored = {name: json_form.value_from(json.loads(text)) for name, text, _ in rows}
            written, records = apply_all(writes, stored)
            return written, Changes(list(map(_row, records)), (), _sweep_for(writes[-1]))

        return self.database.change(list(map(name_of, writes)), decide)

    def read(self, key: CounterKey) -> Counter:
        return json_form.counter_from(self.database.get(key.name))

    def scan(
        self, prefixes: Sequence[str], segment: int = 0, segments: int = 1
    ) -> Iterator[list[tuple[str, Counter]]]:
        for rows in self._pages(prefixes[segment::segments]):
            yield [(name, json_form.counter_from(text)) for name, text, _ in rows]

    def load(self, key: str) -> Document:
        return json_form.document_from(self.database.get(key))

    def touch(self, key: str, now: int) -> Document:
        def decide(rows: list[Row]) -> tuple[Document, Changes]:
            for _, text, expires in rows:
                touched = json_form.document_from(text)._replace(touched=now)
                return touched, Changes([_row(Record(key, touched, expires))])
            return Document(), Changes()

        return self.database.change([key], decide)

    def delete(self, key: str) -> None:
        self.database.change([key], lambda rows: (None, Changes(deleted=[r[0] for r in rows])))

    def records(self, prefixes: Sequence[str], now: int) -> Iterator[list[Record]]:
        for rows in self._pages(prefixes):
            yield [Record(n, json_form.value_from(json.loads(text)), at) for n, text, at in rows]

    def restore(self, records: Sequence[Record], now: int) -> None:
        rows = {record.name: _row(record) for record in records}
        self.database.change([], lambda _: (None, Changes(list(rows.values()))))

    def why_it_may_forget(self) -> str:
        return ""

    def _pages(self, prefixes: Sequence[str]) -> Iterator[list[Row]]:
        for prefix in prefixes:
            yield (rows := self.database.page("", prefix))
            while len(rows) == PAGE:
                yield (rows := self.database.page(rows[-1][0], prefix))


def _row(record: Record) -> Row:
    # To the minute, so that most writes leave the index of expiries as it is.
    expires = record.expires and -(-record.expires // MINUTE) * MINUTE
    return record.name, json_form.compact(json_form.fields_of(record.value)), expires


def _sweep_for(write: Step) -> int | None:
    """Now and then, a time that both the limiter's clock and the machine's have passed."""
    expiry: Expiry | None = write.expiry if isinstance(write, Save) else write.key.expiry
    if expiry is None or chance() * _WRITES_FOR_A_SWEEP >= 1:
        return None
    return min(expiry.at - expiry.ttl, millis(time.time()))
