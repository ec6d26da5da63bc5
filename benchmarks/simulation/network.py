"""The way to the store: every call takes time, and some fail, land late or lose their reply."""

import random
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from greenlet import getcurrent

from benchmarks.simulation.journal import Action, Journal, Move
from benchmarks.simulation.scheduler import Scheduler
from tierline.counting.stored_keys import COUNTER_PREFIXES, COUNTER_RETENTION
from tierline.errors import CallerTooFast, StoreBusy, StoreContended, StoreUnavailable
from tierline.stores import Save, Step, Store

TIMEOUT = 300
# The share of calls that meet each fault.
_CHANCES = {
    "lost reply": 0.02,
    "throttled": 0.02,
    "conflict": 0.01,
    "error": 0.01,
    "landed late": 0.003,
    "slow": 0.01,
}
FAULTS = (*_CHANCES, "outage", "hot item")
LOAD = ("hot item", "conflict")
_ERRORS = {
    "throttled": StoreBusy,
    "conflict": StoreContended,
    "error": StoreUnavailable,
    "outage": StoreUnavailable,
    "hot item": CallerTooFast,
}
_KINDS, _SHARES = [*_CHANCES, None], [*_CHANCES.values(), 1 - sum(_CHANCES.values())]
_HOT_WRITES, _HOT_SPAN = 20, 150  # more from one caller in so many milliseconds are throttled


class Network:
    """Stands in for the store, and notes what each action moves in it.

    Unless it `joins_writes`, the limiter treats it as DynamoDB, and it throttles a flood.
    """

    may_serve_a_stack = False

    def __init__(
        self, store: Store, scheduler: Scheduler, chance: random.Random, joins_writes: bool
    ) -> None:
        self.joins_writes = joins_writes
        self.outage = range(0)
        self.journals: dict[str, Journal] = defaultdict(Journal)
        self.injected: Counter[str] = Counter()
        self._store = store
        self._scheduler = scheduler
        self._chance = chance
        self._latest_writes: dict[str, deque[int]] = defaultdict(partial(deque, maxlen=_HOT_WRITES))

    @property
    def action(self) -> Action:
        """The one that the running task's calls are made for."""
        return getcurrent().action

    def act_as(self, action: Action) -> None:
        getcurrent().action = action

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._call, name)

    def _call(self, name: str, *arguments: Any) -> Any:
        action, wait, chance = self.action, self._scheduler.wait, self._chance
        fault = action.last_fault = self._fault(name, action)
        method = partial(self._write, action) if name == "write" else getattr(self._store, name)
        action.met_fault |= fault not in (None, "slow")
        action.met_load |= fault in LOAD
        if fault:
            self.injected[fault] += 1
        if fault == "landed late":
            self._scheduler.start(TIMEOUT + chance.randrange(700), lambda: method(*arguments))
            wait(TIMEOUT)
            raise StoreUnavailable("it timed out")
        wait(chance.randrange(1, TIMEOUT if fault in ("slow", "outage") else 15))
        if fault in _ERRORS:
            raise _ERRORS[fault](fault)
        result = method(*arguments)
        wait(chance.randrange(1, 15))
        if fault == "lost reply" or self._scheduler.now in self.outage:
            action.last_fault, action.met_fault = "lost reply", True
            raise StoreUnavailable("lost reply")
        return result

    def _fault(self, name: str, action: Action) -> str | None:
        if (now := self._scheduler.now) in self.outage:
            return "outage"
        if name == "write" and not self.joins_writes:
            latest = self._latest_writes[action.caller]
            if len(latest) == _HOT_WRITES and latest[0] > now - _HOT_SPAN:
                return "hot item"
            latest.append(now)
        return self._chance.choices(_KINDS, _SHARES)[0]

    def _write(self, action: Action, writes: Sequence[Step]) -> Any:
        keys = [write.key for write in writes if not isinstance(write, Save)]
        keys = [key for key in keys if key.name.startswith(COUNTER_PREFIXES)]
        befores = [self._store.read(key) for key in keys]
        written = self._store.write(writes)
        pairs = [(k, b, self._store.read(k)) for k, b in zip(keys, befores, strict=True)]
        credits = sum(a.used - b.used for key, b, a in pairs if key.name.startswith("credits"))
        for key, before, after in pairs if written.applied else ():
            move = Move(
                at=self._scheduler.now,
                counter=key.name,
                period_end=key.expiry and key.expiry.at - COUNTER_RETENTION,
                units=after.used - before.used,
                requests=after.requests - before.requests,
                used=after.used,
                granted=after.granted,
                credits=credits,
                action=action,
            )
            action.moves.append(move)
            self.journals[action.caller].moves.append(move)
        return written
