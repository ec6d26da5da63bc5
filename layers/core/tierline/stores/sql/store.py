"""A store over one SQL table. It locks the rows, runs `apply` and writes, so it holds no rule."""

import hashlib
import json
import random
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import date
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

from tierline.counting.counter import Counter, CounterKey
from tierline.runtime.clock import MINUTE, Expiry, millis
from tierline.runtime.retries import NO_RETRIES, Retries
from tierline.stores import json_form
from tierline.stores.base import (
    Counters,
    Document,
    Record,
    Save,
    Step,
    Written,
    apply_all,
    book_prefix,
    is_of_days,
    name_of,
)
from tierline.stores.mentions import accounts_in

T = TypeVar("T")

TableRow = tuple[str, str, int | None]  # a record's name, its JSON and its expiry

PAGE = 1000
SWEPT_AT_ONCE = 400  # more than the writes between two sweeps can add
_WRITES_FOR_A_SWEEP = 40
# An index, in the same table: a row for each account that a record names. It is not exported.
_MENTIONS = "mention#"

chance = random.SystemRandom().random  # which neither an app's own seed nor a fork makes alike


class Changes(NamedTuple):
    put: Sequence[TableRow] = ()
    deleted: Sequence[str] = ()
    expired_by: int | None = None  # also delete some of the rows that expired before this


class Database(Protocol):
    def get(self, name: str) -> str | None: ...

    def page(self, after: str, prefix: str, most: int = PAGE) -> list[TableRow]:
        """The next rows whose names start with the prefix, in the order of their bytes."""

    def change(
        self, names: Sequence[str], decide: Callable[[list[TableRow]], tuple[T, Changes]]
    ) -> T:
        """One transaction, in which no other changes these rows or makes them."""

    def persist(self) -> None: ...

    def scrub(self) -> None: ...


class SqlStore:
    joins_writes = True
    may_serve_a_stack = False

    def __init__(self, database: Database) -> None:
        self.database = database
        self.persist, self.scrub = database.persist, database.scrub

    def write(self, writes: Sequence[Step]) -> Written:
        def decide(rows: list[TableRow]) -> tuple[Written, Changes]:
            stored = {name: json_form.value_from(json.loads(text)) for name, text, _ in rows}
            written, records = apply_all(writes, stored)
            return written, Changes(*_replacing(rows, records), _sweep_for(writes[-1]))

        return self.database.change(list(map(name_of, writes)), decide)

    def read(self, key: CounterKey) -> Counter:
        return json_form.counter_from(self.database.get(key.name))

    def scan(
        self, prefixes: Sequence[str], segment: int = 0, segments: int = 1
    ) -> Iterator[Counters]:
        for rows in self._pages(prefixes[segment::segments]):
            yield [(name, json_form.counter_from(text)) for name, text, _ in rows]

    def load(self, key: str) -> Document:
        return json_form.document_from(self.database.get(key))

    def touch(self, key: str, now: int) -> Document:
        def decide(rows: list[TableRow]) -> tuple[Document, Changes]:
            for _, text, expires in rows:
                touched = json_form.document_from(text)._replace(touched=now)
                return touched, Changes([_row(Record(key, touched, expires))])
            return Document(), Changes()

        return self.database.change([key], decide)

    def delete(self, key: str) -> None:
        def decide(rows: list[TableRow]) -> tuple[None, Changes]:
            return None, Changes(deleted=[n for r in rows for n in (key, *_mentions(_record(r)))])

        self.database.change([key], decide)

    def records(
        self, prefixes: Sequence[str], now: int, retries: Retries = NO_RETRIES
    ) -> Iterator[list[Record]]:
        for rows in self._pages(prefixes, retries=retries):
            yield [_record(row) for row in rows if not row[0].startswith(_MENTIONS)]

    def restore(self, records: Sequence[Record], now: int) -> None:
        changes = Changes(*_replacing([], {record.name: record for record in records}.values()))
        self.database.change([], lambda _: (None, changes))

    def history(self, book: str | None, first: date, last: date) -> Iterator[Counters]:
        prefix = book_prefix(book)
        for rows in self._pages([prefix], after=f"{prefix}{first}" if book else ""):
            wanted = (row for row in rows if is_of_days(row[0], first, last))
            yield [(name, json_form.counter_from(text)) for name, text, _ in wanted]

    def mentioning(self, accounts: Collection[str], now: int) -> Iterator[list[Record]]:
        for rows in self._pages([_mention(account, "") for account in accounts]):
            found = (self.database.page("", name.split("#", 2)[2], 1) for name, _, _ in rows)
            records = (_record(row) for page in found for row in page)
            yield [each for each in records if not accounts_in(each).isdisjoint(accounts)]

    def why_it_may_forget(self) -> str:
        return ""

    def _pages(
        self, prefixes: Sequence[str], after: str = "", retries: Retries = NO_RETRIES
    ) -> Iterator[list[TableRow]]:
        for prefix in prefixes:
            yield (rows := retries.run(partial(self.database.page, after, prefix)))
            while len(rows) == PAGE:
                yield (rows := retries.run(partial(self.database.page, rows[-1][0], prefix)))


def _replacing(rows: list[TableRow], records: Iterable[Record]) -> tuple[list[TableRow], list[str]]:
    """What to put and what to delete, so that the records stand in place of those rows."""
    put, deleted, before = [], list[str](), {row[0]: row for row in rows}
    for record in records:
        put.append(row := _row(record))
        last = before.get(record.name)
        # Most writes only count: they change neither whom a record names nor when it expires.
        if last and last[2] == row[2] and _only_counts(record, last):
            continue
        mentions = _mentions(record)
        put += ((name, "", row[2]) for name in mentions)
        deleted += _mentions(_record(last)) - mentions if last else ()
    return put, deleted


def _only_counts(record: Record, last: TableRow) -> bool:
    value = record.value
    return isinstance(value, Counter) and bool(value.facts) == ('"facts":' in last[1])


def _mentions(record: Record) -> set[str]:
    return {_mention(account, record.name) for account in accounts_in(record)}


def _mention(account: str, name: str) -> str:
    return f"{_MENTIONS}{hashlib.sha256(account.encode()).hexdigest()[:16]}#{name}"


def _record(row: TableRow) -> Record:
    return Record(row[0], json_form.value_from(json.loads(row[1])), row[2])


def _row(record: Record) -> TableRow:
    # To the minute, so that most writes leave the index of expiries as it is.
    expires = record.expires and -(-record.expires // MINUTE) * MINUTE
    return record.name, json_form.compact(json_form.fields_of(record.value)), expires


def _sweep_for(write: Step) -> int | None:
    """Now and then, a time that both the limiter's clock and the machine's have passed."""
    expiry: Expiry | None = write.expiry if isinstance(write, Save) else write.key.expiry
    if expiry is None or chance() * _WRITES_FOR_A_SWEEP >= 1:
        return None
    return min(expiry.at - expiry.ttl, millis(time.time()))
