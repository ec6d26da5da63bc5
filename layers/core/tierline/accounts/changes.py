"""The record of changes: what was done to a caller, when, by whom and why."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tierline.accounts.keeping import LASTING, Keeping, check_keeping
from tierline.counting import stored_keys
from tierline.errors import StoreBusy
from tierline.runtime.clock import Expiry
from tierline.stores import Save, Step, Store
from tierline.stores.base import MAX_CONFLICTS

CHANGES_KEPT = 50


class Once:
    """Makes a change once across calls, by a marker that is stored in the same step as it."""

    def __init__(self, marker: str, expiry: Expiry) -> None:
        self.save = Save.first(marker, {}, expiry)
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
    once: Once | None = None

    @classmethod
    def new(cls, now: int, by: str, reason: str = "") -> "Change":
        return cls(new_revision(), now, by, reason)


_STORED = ("id", "at", "by", "reason", "what")


class Commit(NamedTuple):
    what: str
    writes: Sequence[Step]
    expiry: Expiry | None = None  # of the record of changes
    keeping: Keeping = LASTING


def new_revision() -> str:
    return os.urandom(5).hex()


def changes_of(store: Store, caller: str) -> list[Change]:
    """Newest first."""
    entries = store.load(stored_keys.changes_key(caller)).body.get("changes", ())
    return [Change(*(entry[name] for name in _STORED)) for entry in entries]


def commit(store: Store, caller: str, change: Change, prepare: Callable[[], Commit | None]) -> None:
    """Makes the writes and records the change, in one step. It is safe to repeat.

    `prepare` reads what it needs, and is called again if that has changed meanwhile. It gives
    None when there is nothing to do.
    """
    key = stored_keys.changes_key(caller)
    for _ in range(MAX_CONFLICTS):
        stored = store.load(key)
        entries = stored.body.get("changes", [])
        if any(entry["id"] == change.id for entry in entries):
            return
        if (change.once and change.once.was_made(store)) or not (prepared := prepare()):
            return
        made = {name: getattr(change, name) for name in _STORED} | {"what": prepared.what}
        entries = [made, *entries][:CHANGES_KEPT]
        log = Save.over(key, stored, {**stored.body, "changes": entries}, prepared.expiry)
        check_keeping(store, prepared.keeping)
        marker = [change.once.save] if change.once else []
        if store.write([log, *prepared.writes, *marker]).applied:
            return
    raise StoreBusy("a record kept changing while it was being written")
