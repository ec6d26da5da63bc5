"""One of the soak's processes: the real limiter over a real store, on a skewed clock."""

import logging
import random
import time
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

Keys = Mapping[str, Sequence[NewKey]]  # by user


class Record(NamedTuple):
    number: int
    latest: int  # the last request that anyone had begun when this one ended
    clock: int  # the instance's own, as it began
    visit: traffic.Visit
    outcome: str  # "allowed", "degraded", "key" for a 401, or the reason for a denial
    reset: int | None  # names the day that it was counted in
    wrote: bool  # a write was sent, whatever came of it
    lost_reply: bool
    timed_out: bool

    @property
    def cost(self) -> int:
        return self.visit.cost if self.visit.true_cost is None else self.visit.true_cost


def run(
    url: str, keys: Keys, skew: int, begun: Synchronized, total: int, seconds: float
) -> list[Record]:
    """Takes the next request that nobody has begun, until there are none or time is up."""
    logging.getLogger("tierline").disabled = True  # every fault here is meant
    deadline = time.monotonic() + seconds
    store, clock, records = WatchedStore(url, random.Random(skew)), 0, []
    limiter = Limiter(make_policy(**traffic.policy_changes()), store, clock=lambda: clock / SECOND)
    while time.monotonic() < deadline:
        with begun.get_lock():
            if (number := begun.value) == total:
                break
            begun.value += 1
        visit, clock = traffic.visit(number), traffic.true_time(number) + skew
        store.endings.clear()
        decision = _decide(limiter, visit, keys)
        doubts = bool(store.endings), store.has_lost_a_reply, store.has_timed_out
        _follow_up(limiter, visit, decision, keys)
        told = _outcome(decision), decision.reset
        records.append(Record(number, begun.value - 1, clock, visit, *told, *doubts))
    return records


def _decide(limiter: Limiter, visit: traffic.Visit, keys: Keys) -> Decision:
    if visit.key is None:
        return limiter.decide(request(visit.path, user=visit.user, address=visit.address))
    headers = {"X-API-Key": keys[visit.user][visit.key].key}
    return limiter.decide(request(visit.path, address=visit.address, headers=headers))


def _follow_up(limiter: Limiter, visit: traffic.Visit, decision: Decision, keys: Keys) -> None:
    if decision.receipt:
        _insist(partial(limiter.settle, decision.receipt, visit.true_cost))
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
        return "degraded"
    return decision.reason or ("allowed" if decision.allowed else "key")
