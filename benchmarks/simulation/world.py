"""The deployment: several instances on skewed clocks, and a webhook, over one faulty network."""

import logging
import random
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, partial
from typing import TypeVar

from benchmarks.simulation import offer
from benchmarks.simulation.journal import Action, Journal, LateUse
from benchmarks.simulation.network import Network
from benchmarks.simulation.scheduler import Scheduler
from tests.support.builders import make_policy
from tests.support.deliveries import signed
from tierline import Decision, Limiter
from tierline.accounts.api_keys import NewKey
from tierline.errors import StoreError
from tierline.metering import late_use
from tierline.payments.delivery import Delivery
from tierline.payments.receiver import Receiver
from tierline.policy import Policy
from tierline.request import Headers
from tierline.runtime.retries import Retries
from tierline.stores import Store

T = TypeVar("T")


class World:
    def __init__(self, store: Store, seed: int, start: int) -> None:
        random.seed(seed)  # for the pauses between retries
        self.chance = random.Random(seed)
        self.scheduler = Scheduler(start)
        self.conditions = joins_writes, _, most_skew = offer.Conditions.of(seed)
        self.network = Network(store, self.scheduler, self.chance, joins_writes)
        self.keys: dict[str, list[NewKey]] = defaultdict(list)
        self._instances = [self._instance(skew) for skew in (-most_skew, -40, 0, most_skew)]
        self._webhook = self._instance(0)
        self._receiver = Receiver(self._webhook)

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

    def flush(self) -> None:
        """As each process would before it ends, and often enough to outlast the faults."""
        self.network.act_as(Action(caller="nobody", began=self.now))
        for instance in [*self._instances, self._webhook] * 5:
            instance.flush()

    def note_log(self, record: logging.LogRecord) -> bool:
        """As the logger's filter. It lets nothing through, since the faults are meant."""
        if "othing can tell" in record.msg:
            self.network.journals[self.network.action.caller].has_doubt = True
            self.network.action.has_doubt |= "the history" not in record.getMessage()
        if record.exc_info:
            raise record.exc_info[1]
        return False

    def _instance(self, skew: int) -> Limiter:
        retries = Retries(
            sleep=lambda seconds: self.scheduler.wait(round(seconds * 1000)),
            stopwatch=lambda: self.now / 1000,
        )
        limiter = Limiter(
            policy(),
            self.network,
            clock=lambda: (self.now + skew) / 1000,
            retries=retries,
            on_decision=self._note_decision,
            on_notice=self._note_notice,
        )
        for backlog in (limiter.decider.backlog, limiter.corrections.recorder.backlog):
            backlog.add = partial(self._add_to_backlog, backlog.add)
        return limiter

    def _note_decision(self, _decision: Decision) -> None:
        visit = self.network.action
        visit.cause = visit.last_fault

    def _note_notice(self, notice: dict) -> None:
        self.network.journals[notice["caller"]].notices.append(notice["id"])

    def _add_to_backlog(self, add: Callable, run: Callable[[], object], what: object) -> object:
        """Whoever runs the task later, its writes are entered for the action that left it."""
        owner = self.network.action
        if isinstance(what, late_use.LateUse):
            owner = LateUse(caller=what.account.name, began=self.now, quota=what.quota)
            self.network.journals[owner.caller].late_use.append(owner)

        def run_for_its_owner() -> None:
            helper = self.network.action
            self.network.act_as(owner)
            try:
                run()
            finally:
                self.network.act_as(helper)

        return add(run_for_its_owner, what)


@cache
def policy() -> Policy:
    return make_policy(**offer.as_policy())


def iso(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat()
