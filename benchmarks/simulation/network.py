"""The way to the store: every call takes time, and some fail, land late or lose their reply."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from greenlet import getcurrent

from benchmarks.simulation.journal import Action, Journal, Move
from benchmarks.simulation.scheduler import Scheduler
from tierline.counting.stored_keys import COUNTER_RETENTION
from tierline.errors import StoreBusy, StoreContended, StoreUnavailable
from tierline.stores import Save, Step, Store

TIMEOUT = 300
# The share of calls that meet each fault.
FAULTS = {
    "lost reply": 0.02,
    "throttled": 0.02,
    "conflict": 0.01,
    "error": 0.01,
    "landed late": 0.003,
    "slow": 0.01,
}
_ERRORS = {"throttled": StoreBusy, "conflict": StoreContended, "error": StoreUnavailable}
_KINDS, _SHARES = [*FAULTS, None], [*FAULTS.values(), 1 - sum(FAULTS.values())]


class Network:
    """Stands in for the store, and notes what each action moves in it."""

    def __init__(self, store: Store, scheduler: Scheduler, chance: random.Random) -> None:
        self.journals: dict[str, Journal] = defaultdict(Journal)
        self.injected: Counter[str] = Counter()
        self._store = store
        self._scheduler = scheduler
        self._chance = chance

    def act_as(self, action: Action) -> None:
        """The running task's calls are this action's from now on."""
        getcurrent().action = action

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._call, name)

    def _call(self, name: str, *arguments: Any) -> Any:
        action, wait, chance = getcurrent().action, self._scheduler.wait, self._chance
        (fault,) = chance.choices(_KINDS, _SHARES)
        write = partial(self._write, action, fault not in ("lost reply", "landed late"))
        method = write if name == "write" else getattr(self._store, name)
        if fault:
            self.injected[fault] += 1
        if fault == "landed late":
            self._scheduler.start(TIMEOUT + chance.randrange(700), lambda: method(*arguments))
            wait(TIMEOUT)
            raise StoreUnavailable("it timed out")
        wait(chance.randrange(1, TIMEOUT if fault == "slow" else 15))
        if fault in _ERRORS:
            raise _ERRORS[fault](fault)
        result = method(*arguments)
        wait(chance.randrange(1, 15))
        if fault == "lost reply":
            raise StoreUnavailable(fault)
        return result

    def _write(self, action: Action, is_answered: bool, writes: Sequence[Step]) -> Any:
        keys = [write.key for write in writes if not isinstance(write, Save)]
        befores = [self._store.read(key) for key in keys]
        written = self._store.write(writes)
        for key, before in zip(keys, befores, strict=True) if written.applied else ():
            after = self._store.read(key)
            move = Move(
                at=self._scheduler.now,
                counter=key.name,
                period_end=key.expiry and key.expiry.at - COUNTER_RETENTION,
                units=after.used - before.used,
                requests=after.requests - before.requests,
                used=after.used,
                granted=after.granted,
            )
            action.moves.append(move)
            action.unanswered += [] if is_answered else [move]
            self.journals[action.caller].moves.append(move)
        return written
