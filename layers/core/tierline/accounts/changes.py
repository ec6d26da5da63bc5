"""The record of changes: what was done to a caller, when, by whom and why."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from tierline.accounts.keeping import LASTING, Keeping, check_keeping
from tierline.counting import stored_keys
from tierline.errors import StoreBusy
from tierline.identity.callers import USER, account_named
from tierline.runtime.clock import DAY, Expiry
from tierline.stores import Save, Step, Store
from tierline.stores.base import MAX_CONFLICTS

CHANGES_KEPT = 50  # of each author, so that nobody can push another's out
FORGETTINGS_KEPT_FOR = 400 * DAY

_MAX_BYTES = 350_000  # DynamoDB holds 400 KB in an item

Entry = dict[str, Any]  # a change, as it is stored


class Marker:
    """It is stored in the same step as a change, so that a later call does not make that again."""

    def __init__(self, key: str, expiry: Expiry) -> None:
        self.save = Save.first(key, {}, expiry)
        self.is_repeat = False  # an earlier call made the change

    def was_made(self, store: Store) -> bool:
        self.is_repeat = bool(store.load(self.save.name).revision)
        return self.is_repeat


class Change(NamedTuple):
    id: str  # tells a retry from a second change
    at: int
    by: str
    reason: str = ""
    what: str = ""
    is_block: bool = False
    marker: Marker | None = None

    @classmethod
    def new(cls, now: int, by: str, reason: str = "") -> "Change":
        return cls(new_revision(), now, by, reason)


_STORED = ("id", "at", "by", "reason", "what")  # and `is_block`, where it holds


class Commit(NamedTuple):
    what: str
    writes: Sequence[Step]
    expiry: Expiry | None = None  # of the record of changes
    keeping: Keeping = LASTING


def new_revision() -> str:
    return os.urandom(5).hex()


def changes_of(store: Store, caller: str) -> list[Change]:
    """Newest first, with each time that the account was forgotten."""
    changes = changes_under(store, stored_keys.changes_key(caller))
    if account_named(caller):
        changes += changes_under(store, stored_keys.forgotten_key(caller))
    return sorted(changes, key=lambda change: -change.at)


def changes_under(store: Store, key: str) -> list[Change]:
    entries = store.load(key).body.get("changes", ())
    return [Change(**{name: e[name] for name in _STORED}, is_block=is_a_block(e)) for e in entries]


def is_a_block(entry: Entry) -> bool:
    return bool(entry.get("is_block", entry["what"] == "blocked"))  # as release 1.1 wrote one


def forgotten_at(store: Store, account: str, now: int) -> int | None:
    """When the account was last forgotten, if that is still on record."""
    times = (change.at for change in changes_under(store, stored_keys.forgotten_key(account)))
    return max((at for at in times if now < at + FORGETTINGS_KEPT_FOR), default=None)


def commit(store: Store, caller: str, change: Change, prepare: Callable[[], Commit | None]) -> None:
    commit_under(store, stored_keys.changes_key(caller), change, prepare)


def commit_under(
    store: Store, key: str, change: Change, prepare: Callable[[], Commit | None]
) -> None:
    """Makes the writes and records the change, in one step. It is safe to repeat.

    `prepare` reads what it needs, and is called again if that has changed meanwhile. It gives
    None when there is nothing to do.
    """
    for _ in range(MAX_CONFLICTS):
        stored = store.load(key)
        entries = stored.body.get("changes", [])
        if any(entry["id"] == change.id for entry in entries):
            return
        if (change.marker and change.marker.was_made(store)) or not (prepared := prepare()):
            return
        made = {name: getattr(change, name) for name in _STORED} | {"what": prepared.what}
        entries = _kept([made | {"is_block": True} if change.is_block else made, *entries])
        log = Save.over(key, stored, {**stored.body, "changes": entries}, prepared.expiry)
        check_keeping(store, prepared.keeping)
        marker = [change.marker.save] if change.marker else []
        if store.write([log, *prepared.writes, *marker]).applied:
            return
    raise StoreBusy("a record kept changing while it was being written")


def _kept(entries: list[Entry]) -> list[Entry]:
    """Customers count as one author. If it is too large, whoever takes the most room loses some.

    The latest block stays, since it may still be in force.
    """
    block = next(filter(is_a_block, entries), None)
    by_author = defaultdict[str | None, list[tuple[int, int]]](list)  # places and sizes
    for place, entry in enumerate(entries):
        author = USER if entry["by"].startswith(USER) else entry["by"]
        theirs = by_author[None if entry is block else author]
        if len(theirs) < CHANGES_KEPT:
            theirs.append((place, len(json.dumps(entry))))

    def room(theirs: list[tuple[int, int]]) -> tuple[int, int]:
        return sum(size for _, size in theirs[1:]), theirs[-1][0] if theirs else 0

    total = sum(size for theirs in by_author.values() for _, size in theirs)
    while total > _MAX_BYTES:
        total -= max(by_author.values(), key=room).pop()[1]
    return [entries[place] for place, _ in sorted(chain(*by_author.values()))]
