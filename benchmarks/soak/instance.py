"""One of the soak's processes: the real limiter over the real DynamoDB store, on a skewed clock."""

import logging
import time
from collections.abc import Sequence
from multiprocessing.sharedctypes import Synchronized
from typing import NamedTuple

from botocore.exceptions import ReadTimeoutError

from benchmarks.soak import traffic
from tests.support.builders import make_policy, request
from tierline.counting.writes import Write
from tierline.errors import StoreError, StoreUnavailable
from tierline.limiter import Limiter
from tierline.runtime.clock import SECOND
from tierline.stores.base import Written
from tierline.stores.dynamodb import DynamoDBStore

TABLE = "soak"
TIMEOUT = 0.5
SKEWS = (-150, -40, 0, 150)  # milliseconds, one for each process


class Record(NamedTuple):
    number: int
    latest: int  # the last request that anyone had begun when this one ended
    clock: int  # the instance's own, as it began
    visit: traffic.Visit
    outcome: str  # "allowed", "degraded", or the reason for a denial
    reset: int | None  # names the day that it was counted in
    wrote: bool  # a write was sent, whatever came of it
    lost_reply: bool
    timed_out: bool


class _WatchedStore(DynamoDBStore):
    """Notes how each write ended, so that the audit knows which are in doubt."""

    def __init__(self) -> None:
        super().__init__(TABLE, TIMEOUT)
        self.endings: list[StoreError | None] = []

    def write(self, writes: Sequence[Write]) -> Written:
        try:
            written = super().write(writes)
        except StoreError as error:
            self.endings.append(error)
            raise
        self.endings.append(None)
        return written


def _is_time_out(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, TimeoutError | ReadTimeoutError) or _is_time_out(error.__cause__)
    )


def run(skew: int, begun: Synchronized, total: int, seconds: float) -> list[Record]:
    """Takes the next request that nobody has begun, until there are none or time is up."""
    logging.getLogger("tierline").disabled = True  # every fault here is meant
    deadline = time.monotonic() + seconds
    store, clock, records = _WatchedStore(), 0, []
    limiter = Limiter(make_policy(**traffic.policy_changes()), store, clock=lambda: clock / SECOND)
    while time.monotonic() < deadline:
        with begun.get_lock():
            if (number := begun.value) == total:
                break
            begun.value += 1
        visit, clock = traffic.visit(number), traffic.true_time(number) + skew
        store.endings.clear()
        decision = limiter.decide(request(visit.path, user=visit.user, address=visit.address))
        errors = [ending for ending in store.endings if ending]
        record = Record(
            number=number,
            latest=begun.value - 1,
            clock=clock,
            visit=visit,
            outcome="degraded" if decision.degraded else decision.reason or "allowed",
            reset=decision.reset,
            wrote=bool(store.endings),
            lost_reply=any(isinstance(error, StoreUnavailable) for error in errors),
            timed_out=any(map(_is_time_out, errors)),
        )
        records.append(record)
    return records
