"""What every store does. Any method may raise StoreError, and none retries on its own."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple, Protocol

from tierline.counting.counter import Counter, CounterKey
from tierline.counting.stored_keys import HISTORY, history_parts
from tierline.counting.writes import Write
from tierline.errors import StoreBusy, StoreError
from tierline.runtime.clock import Expiry
from tierline.runtime.retries import NO_RETRIES, Retries

FORMAT = 1

MAX_CONFLICTS = 25


class Written(NamedTuple):
    applied: bool
    # As they are now, by key. One that would cost a read may be left out, and so may a row of
    # history where the store joins writes.
    counters: dict[str, Counter]


class Document(NamedTuple):
    """JSON that changes rarely: an account's record, or a day's summary."""

    body: Mapping[str, Any] = {}
    revision: int = 0  # 0: there is no such document
    unknown: Mapping[str, Any] = {}  # a later release's fields, in the store's own form
    touched: int = 0  # see `Store.touch`


class Save(NamedTuple):
    """Stores a document, if its revision is one more than the stored one's."""

    name: str
    document: Document
    expiry: Expiry | None = None

    @classmethod
    def over(
        cls, name: str, stored: Document, body: Mapping[str, Any], expiry: Expiry | None = None
    ) -> "Save":
        return cls(name, Document(body, stored.revision + 1, stored.unknown), expiry)

    @classmethod
    def first(cls, name: str, body: Mapping[str, Any], expiry: Expiry | None = None) -> "Save":
        return cls(name, Document(body, 1), expiry)


Step = Write | Save
Counters = list[tuple[str, Counter]]  # each with its name


class Record(NamedTuple):
    """Anything that is stored, as it is listed or moved to another store."""

    name: str
    value: Counter | Document
    expires: int | None


class Store(Protocol):
    # Several writes in one step cost no more than one, and parallel steps wait their turn.
    joins_writes: bool
    # The stack's functions may be its only users, and they keep their 429s in metrics.
    may_serve_a_stack: bool

    def write(self, writes: Sequence[Step]) -> Written:
        """Applies all of the writes in one atomic step, or none of them."""

    def read(self, key: CounterKey) -> Counter:
        """Sees every write that has been answered."""

    def scan(
        self, prefixes: Sequence[str], segment: int = 0, segments: int = 1
    ) -> Iterator[Counters]:
        """Pages, which may be empty, of the counters whose keys start with one of `prefixes`.

        The segments share the counters out between them. Only the figures and the terms are
        sure to be filled in.
        """

    def load(self, key: str) -> Document: ...

    def touch(self, key: str, now: int) -> Document:
        """Loads a document and, if there is one, notes the time on it. That is one call."""

    def delete(self, key: str) -> None:
        """A counter or a document, whether or not it is there."""

    def records(
        self, prefixes: Sequence[str], now: int, retries: Retries = NO_RETRIES
    ) -> Iterator[list[Record]]:
        """Pages, which may be empty, of all whose names start with a prefix. One may come twice.

        A caller cannot resume after an error, so `retries` is for each page.
        """

    def restore(self, records: Sequence[Record], now: int) -> None:
        """Stores each as it is, over whatever has its name. They need not land together."""

    def history(self, book: str | None, first: date, last: date) -> Iterator[Counters]:
        """Pages of the rows of these days: one book's, however many there are, or all books'."""

    def mentioning(self, accounts: Collection[str], now: int) -> Iterator[list[Record]]:
        """Pages of the records for which `accounts_in` gives one of these stored names."""

    def why_it_may_forget(self) -> str:
        """What keeps it from holding a lasting change, with the setting to mend; or ""."""

    def persist(self) -> None:
        """Makes all that has been written outlast a crash."""

    def scrub(self) -> None:
        """Clears what has been deleted out of the store's files, where that is tierline's to do."""


def apply_all(
    writes: Sequence[Step], stored: Mapping[str, Counter | Document]
) -> tuple[Written, list[Record]]:
    """What `write` means, for a store that runs Python. With the records that it has to store."""
    before, after, records = {}, {}, []
    for write in writes:
        value: Counter | Document | None
        last = stored.get(name := name_of(write))
        if isinstance(write, Save):
            is_next = (last.revision if last else 0) == write.document.revision - 1
            value, expiry = write.document if is_next else None, write.expiry
        else:
            expiry = write.key.expiry
            counter = before[name] = last if isinstance(last, Counter) else Counter()
            if value := write.apply(counter):
                after[name] = value
        if value:
            records.append(Record(name, value, expiry.at if expiry else None))
    if len(records) < len(writes):
        return Written(False, before), []
    return Written(True, after), records


def is_of_days(row: str, first: date, last: date) -> bool:
    return first.isoformat() <= history_parts(row)[1] <= last.isoformat()


def book_prefix(book: str | None) -> str:
    return f"{HISTORY}{book}#" if book else HISTORY


def name_of(write: Step) -> str:
    return write.name if isinstance(write, Save) else write.key.name


def update_document(
    store: Store,
    key: str,
    change: Callable[[Mapping[str, Any]], Mapping[str, Any]],
    expiry: Expiry | None = None,
) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    """Changes a document without losing a concurrent change. Returns it before and after."""
    for _ in range(MAX_CONFLICTS):
        stored = store.load(key)
        after = change(stored.body)
        if after == stored.body or store.write([Save.over(key, stored, after, expiry)]).applied:
            return stored.body, after
    raise StoreBusy("a record kept changing while it was being written")


def check_format(stored: int) -> None:
    if stored > FORMAT:
        raise StoreError(
            f"the store holds format {stored}, and this release reads format {FORMAT}. "
            "Upgrade tierline."
        )
