"""What every store does. Any method may raise StoreError, and none retries on its own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from tierline.counting.counter import Counter, CounterKey
from tierline.counting.writes import Write
from tierline.errors import StoreBusy, StoreError
from tierline.runtime.clock import Expiry

FORMAT = 1

MAX_CONFLICTS = 25


class Written(NamedTuple):
    applied: bool
    counters: dict[str, Counter]  # as they are now, by key; one that cost a read may be left out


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
    ) -> Iterator[list[tuple[str, Counter]]]:
        """Pages, which may be empty, of the counters whose keys start with one of `prefixes`.

        The segments share the counters out between them. Only the figures and the terms are
        sure to be filled in.
        """

    def load(self, key: str) -> Document: ...

    def touch(self, key: str, now: int) -> Document:
        """Loads a document and, if there is one, notes the time on it. That is one call."""

    def delete(self, key: str) -> None:
        """A counter or a document, whether or not it is there."""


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
