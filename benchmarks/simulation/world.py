"""The deployment: several instances on skewed clocks, and a webhook, over one faulty network."""

import random
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import TypeVar

from benchmarks.simulation import offer
from benchmarks.simulation.journal import Action, Journal
from benchmarks.simulation.network import Network
from benchmarks.simulation.scheduler import Scheduler
from tests.support.builders import make_policy
from tests.support.deliveries import signed
from tierline import Limiter
from tierline.accounts.api_keys import NewKey
from tierline.errors import StoreError
from tierline.payments.delivery import Delivery
from tierline.payments.receiver import Receiver
from tierline.policy import Policy
from tierline.request import Headers
from tierline.runtime.retries import Retries
from tierline.stores import Store

T = TypeVar("T")

_SKEWS = (-offer.MOST_SKEW, -40, 0, offer.MOST_SKEW)


class World:
    def __init__(self, store: Store, seed: int, start: int) -> None:
        random.seed(seed)  # for the pauses between retries
        self.chance = random.Random(seed)
        self.scheduler = Scheduler(start)
        self.network = Network(store, self.scheduler, self.chance)
        self.keys: dict[str, list[NewKey]] = defaultdict(list)
        self._instances = [self._instance(skew) for skew in _SKEWS]
        self._receiver = Receiver(self._instance(0))

    @property
    def now(self) -> int:
        return self.scheduler.now

    def any_instance(self) -> Limiter:
        return self.chance.choice(self._instances)

    def begin(self, action: Action) -> Journal:
        self.network.act_as(action)
        return self.network.journals[action.caller]

    def insist(self, command: Callable[[], T]) -> T:
        """Runs it again until it succeeds, as an operator would."""
        while True:
            try:
                return command()
            except StoreError:
                self.scheduler.wait(50)

    def deliver(self, kind: str, data: dict[str, object]) -> None:
        """Sends a webhook again until it is accepted, as a provider would."""
        event = {"type": kind, "timestamp": iso(self.now), "data": data}
        while True:
            headers, body = signed("standard", event, self.now // 1000)
            delivery = Delivery(Headers(headers.items()), body.encode())
            reply = self._receiver.receive("standard", delivery, self.now)
            if reply.status == 200:
                return
            if reply.status < 500:
                raise RuntimeError(f"{kind} was refused: {reply.detail}")
            self.scheduler.wait(50)

    def _instance(self, skew: int) -> Limiter:
        retries = Retries(
            sleep=lambda seconds: self.scheduler.wait(round(seconds * 1000)),
            stopwatch=lambda: self.now / 1000,
        )
        return Limiter(policy(), self.network, None, lambda: (self.now + skew) / 1000, retries)


@cache
def policy() -> Policy:
    return make_policy(**offer.as_policy())


def iso(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat()
