"""One of the soak's processes: the real limiter over a real store, on a skewed clock."""

import logging
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.sharedctypes import Synchronized
from typing import Any, NamedTuple

from benchmarks.soak import traffic
from benchmarks.soak.watched_store import WatchedStore
from tests.support.builders import make_policy, request
from tierline import Decision, Limiter
from tierline.accounts.api_keys import NewKey
from tierline.errors import NotFoundError, StoreError
from tierline.runtime.clock import SECOND

SKEWS = (-150, -40, 0, 150)  # milliseconds, one for each process
_FLUSHES = 5  # at the end, to outlast the faults

Keys = Mapping[str, Sequence[NewKey]]  # by user


class Record(NamedTuple):
    number: int
    latest: int  # the last request that anyone had begun when this one ended
    clock: int  # the instance's own, as it began
    visit: traffic.Visit
    outcome: str  # "allowed", "degraded", "503", "key" for a 401, or the reason for a denial
    reset: int | None  # names the day that it was counted in
    lost_reply: bool = False

    @property
    def cost(self) -> int:
        return self.visit.cost if self.visit.true_cost is None else self.visit.true_cost


def run(
    url: str, keys: Keys, skew: int, begun: Synchronized, total: int, seconds: float
) -> tuple[list[Record], Counter[str]]:
    """Takes the next request that nobody has begun, until there are none or time is up.

    With the units that the log says may have been given away, by caller.
    """
    doubts = Counter[str]()
    logging.getLogger("tierline").addFilter(partial(_note_doubt, doubts))
    deadline = time.monotonic() + seconds
    store, records, readings = WatchedStore(url, random.Random(skew)), [], []

    def seconds_now() -> float:
        """It moves with the others' requests, also while one of this process's is held up."""
        readings.append(traffic.true_time(begun.value - 1) + skew)
        return readings[-1] / SECOND

    limiter = Limiter(make_policy(**traffic.policy_changes()), store, clock=seconds_now)
    while time.monotonic() < deadline:
        with begun.get_lock():
            if (number := begun.value) == total:
                break
            begun.value += 1
        visit, store.unanswered = traffic.visit(number), 0
        readings.clear()
        decision = _decide(limiter, visit, keys)
        lost_reply = store.unanswered > 0
        _follow_up(limiter, visit, decision, keys)
        told = _outcome(decision), decision.reset
        records.append(Record(number, begun.value - 1, readings[0], visit, *told, lost_reply))
    for _ in range(_FLUSHES):
        limiter.flush()
    return records, doubts


def _note_doubt(doubts: Counter[str], record: logging.LogRecord) -> bool:
    """Lets nothing into the log, since every fault here is meant."""
    if "othing can tell" in record.msg:
        before, caller, after = record.getMessage().split("'")
        doubts[caller] += sum(map(int, re.findall(r"[0-9]+", before + after)))
    return False


def _decide(limiter: Limiter, visit: traffic.Visit, keys: Keys) -> Decision:
    if visit.key is None:
        return limiter.decide(request(visit.path, user=visit.user, address=visit.address))
    headers = {"X-API-Key": keys[visit.user][visit.key].key}
    return limiter.decide(request(visit.path, address=visit.address, headers=headers))


def _follow_up(limiter: Limiter, visit: traffic.Visit, decision: Decision, keys: Keys) -> None:
    if decision.receipt:
        _insist(partial(limiter.settle, decision.receipt, visit.true_cost))
    elif decision.degraded and visit.true_cost is not None:
        limiter.settle(decision, visit.true_cost)
    if visit.revokes:
        with suppress(NotFoundError):  # it has been revoked before
            key = keys[visit.user][0]
            _insist(partial(limiter.accounts.revoke_key, f"user:{visit.user}", key.id))


def _insist(action: Callable[[], Any]) -> None:
    while True:
        with suppress(StoreError):
            action()
            return


def _outcome(decision: Decision) -> str:
    if decision.degraded or decision.status == 503:
        return "degraded" if decision.degraded else "503"
    return decision.reason or ("allowed" if decision.allowed else "key")
