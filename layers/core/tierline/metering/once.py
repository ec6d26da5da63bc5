"""A write that must not count twice, although its reply can be lost.

Such a write is never simply sent again. It is first *voided*: one more call makes sure that it
cannot land from now on, and tells whether it has landed already.
"""

import logging
import os
import threading
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from cachetools import LRUCache

from tierline.counting import stored_keys
from tierline.counting.counter import Counter, CounterKey
from tierline.counting.writes import Adjust, Replace, Write, new_write_id
from tierline.errors import StoreError, StoreUnavailable
from tierline.runtime.background import start_afresh_after_a_fork
from tierline.runtime.clock import HOUR
from tierline.runtime.occasional import OccasionalLog
from tierline.stores import Save, Step, Store, Written
from tierline.stores.base import name_of

# A slot that has been idle for longer is not used again. The store keeps one for much longer, so if
# one that is in use has gone, it has not expired: the store has lost it.
_LONGEST_REST = HOUR


class Sent(NamedTuple):
    writes: Sequence[Step]
    at: int
    revision: int  # of the counter that bears witness, as last seen before the write
    serial: int = 0


class Witness(Protocol):
    """A way to tell afterwards whether a write has landed. One serves a whole process."""

    store: Store
    losses: int  # how often the store was found to have lost something that it had taken

    def mark(self, writes: Sequence[Step], now: int) -> Sent:
        """The first of them is to a counter."""

    def accepts(self, sent: Sent, written: Written) -> bool:
        """False if it was refused for its mark, and has to be sent again."""

    def void(self, sent: Sent) -> bool | None:
        """Whether it has landed, or None if nothing can tell. It is safe to repeat."""

    def read(self, key: CounterKey) -> Counter: ...


def witness_for(store: Store) -> Witness:
    return Slots(store) if store.joins_writes else WriteIds(store)


class Once:
    """Made for one thing that has to be stored, and kept through its retries."""

    def __init__(self, witness: Witness) -> None:
        self.doubt: Sent | None = None  # a write that got no answer
        self._witness = witness

    def write(self, writes: Sequence[Step], now: int) -> Written:
        """After a fault, call `resolve` before this."""
        while True:
            sent = self.doubt = self._witness.mark(writes, now)
            try:
                written = self._witness.store.write(sent.writes)
            except StoreError as error:
                self.doubt = sent if isinstance(error, StoreUnavailable) else None
                raise
            self.doubt = None
            if self._witness.accepts(sent, written):
                return written

    def resolve(self) -> bool | None:
        """Whether a write is in doubt and has landed, or None if nothing can tell."""
        has_landed = self._witness.void(self.doubt) if self.doubt else False
        self.doubt = None
        return has_landed


class Slots:
    """Each write also moves a slot on by one. That is a counter which no other write is using.

    So the slot tells for certain, at any rate of requests and whatever the clocks say.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.losses = 0
        self._log = OccasionalLog()
        start_afresh_after_a_fork(self)

    def start_afresh(self) -> None:
        self._idle: deque[tuple[str, int, int]] = deque()  # name, revision and time of last use

    def mark(self, writes: Sequence[Step], now: int) -> Sent:
        try:
            name, revision, used_at = self._idle.pop()
        except IndexError:
            name, revision, used_at = "", 0, now
        if not name or abs(now - used_at) > _LONGEST_REST:
            name, revision = os.urandom(8).hex(), 0
        slot = Replace(stored_keys.slot_key(name, now), Counter(revision=revision + 1))
        return Sent([*writes, slot], now, revision)

    def accepts(self, sent: Sent, written: Written) -> bool:
        name = name_of(sent.writes[-1])
        revision = written.counters[name].revision
        if revision == sent.revision + written.applied:
            self._idle.append((name.partition("#")[2], revision, sent.at))
            return True
        self._idle.clear()
        self.losses += 1
        message = (
            "The store has lost writes that it had taken, as after a restart, a failover or an "
            "eviction. Recent counts, plans, keys or credits may be missing."
        )
        self._log.warn("lost", message, sent.at, logging.ERROR)
        return False

    def void(self, sent: Sent) -> bool:
        key = _to_a_counter(sent.writes[-1]).key
        ended = Replace(key, Counter(revision=sent.revision + 1, sealed=True))
        slot = self.store.write([ended]).counters[key.name]
        return slot.revision > sent.revision and not slot.sealed

    def read(self, key: CounterKey) -> Counter:
        return self.store.read(key)


class WriteIds:
    """For a store where a second item would cost a transaction: a counter's own latest write ids.

    They tell only while they reach back to a revision that this process saw before the write.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.losses = 0
        self._last_seen = LRUCache[str, tuple[int, int]](4096)  # revision and `voided`
        self._lock = threading.Lock()

    def mark(self, writes: Sequence[Step], now: int) -> Sent:
        first, others = _to_a_counter(writes[0]), writes[1:]
        with self._lock:
            revision, voided = self._last_seen.get(first.key.name, (0, 0))
        serial = max(now, voided + 1)
        if isinstance(first, Replace):  # it needs no serial: voiding moves the revision on
            return Sent(writes, now, first.counter.revision - 1, serial)
        return Sent([first._replace(serial=serial), *others], now, revision, serial)

    def accepts(self, sent: Sent, written: Written) -> bool:
        name = name_of(sent.writes[0])
        if (counter := written.counters.get(name)) is None:
            return True
        self._note(name, counter)
        return written.applied or counter.voided < sent.serial

    def void(self, sent: Sent) -> bool | None:
        first = _to_a_counter(sent.writes[0])
        write_id = first.counter.write_ids[0] if isinstance(first, Replace) else first.write_id
        void = Adjust(first.key, new_write_id(), serial=sent.serial, voids=True)
        counter = self.store.write([void]).counters[first.key.name]
        self._note(first.key.name, counter)
        if write_id in counter.write_ids:
            return True
        return False if counter.revision - sent.revision <= first.key.write_ids_kept else None

    def read(self, key: CounterKey) -> Counter:
        self._note(key.name, counter := self.store.read(key))
        return counter

    def _note(self, name: str, counter: Counter) -> None:
        with self._lock:
            self._last_seen[name] = counter.revision, counter.voided


def _to_a_counter(step: Step) -> Write:
    if isinstance(step, Save):
        raise TypeError("only a counter can bear witness to a write")
    return step
