"""The limiter's blocking calls, kept off an event loop, and who may wait for them."""

import asyncio
import contextvars
import inspect
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from tierline.accounts.callback import app_loop
from tierline.adapters.exchange import Exchange
from tierline.adapters.front import Front
from tierline.answers import Answer
from tierline.customer.calls import Endpoint
from tierline.errors import CallerTooFast, ProcessFull
from tierline.policy.routes import Rule
from tierline.request import Request
from tierline.runtime.occasional import OccasionalLog

T = TypeVar("T")

MAX_WAITING = 2000  # decisions, which is some seconds' work for a store that is well
MAX_WAITING_APART = 200  # calls to the customer's routes, and as many to the webhooks


class Queue:
    """A caller may hold as many places as are still free, so a flood leaves room for others."""

    def __init__(self, threads: int, places: int) -> None:
        self.threads = ThreadPoolExecutor(threads, "tierline")
        self._free = places
        self._held = Counter[Hashable]()
        self._lock = threading.Lock()  # an app may be served on several loops

    def enter(self, caller: Hashable) -> ProcessFull | CallerTooFast | None:
        """Takes a place, or says why there is none."""
        with self._lock:
            if not self._free:
                return ProcessFull("the queue for the store is full")
            if self._held[caller] >= self._free:
                return CallerTooFast("one caller has too many places in the queue for the store")
            self._free -= 1
            self._held[caller] += 1
            return None

    def leave(self, caller: Hashable) -> None:
        with self._lock:
            self._free += 1
            self._held[caller] -= 1
            if not self._held[caller]:
                del self._held[caller]


class Workers:
    """Threads of its own: slow handlers must not starve it, nor a slow store them."""

    def __init__(self, front: Front) -> None:
        self._front = front
        self._decider = front.limiter.decider
        self._decisions = Queue(32, MAX_WAITING)
        # Apart, so that a flood of one kind delays no decision and no payment.
        self._customers = Queue(8, MAX_WAITING_APART)
        self._webhooks = Queue(8, MAX_WAITING_APART)
        self._for_tokens = ThreadPoolExecutor(8, "tierline")  # a key set may have to be fetched
        self._for_users = ThreadPoolExecutor(32, "tierline")  # `identify` may wait on a database
        self._abandoned: set[Future[None]] = set()
        self._log = OccasionalLog()

    async def ask_for_user(self, request: Request, route: Endpoint | Rule, scope: object) -> None:
        if not ((identify := self._front.identify) and self._front.needs_user(request, route)):
            return
        if inspect.iscoroutinefunction(identify):
            named = identify(scope)
        else:
            named = await asyncio.wrap_future(_start(self._for_users, partial(identify, scope)))
        request.user = await named if inspect.isawaitable(named) else named

    async def admit(self, request: Request, rule: Rule) -> Exchange:
        app_loop.set(asyncio.get_running_loop())  # also for the handler's own calls of the limiter
        overload = None
        if rule.is_limited:
            caller = self._decider.identifier.claimed_by(request)
            if not (overload := self._decisions.enter(caller)):
                try:
                    admit = partial(self._front.admit, request, rule)
                    return await self._admit_on(self._decisions.threads, admit)
                finally:
                    self._decisions.leave(caller)
            self._note(overload)
        admit = partial(self._front.admit, request, rule, overload)
        if self._decider.may_wait(request):
            return await self._admit_on(self._for_tokens, admit)
        return admit()

    async def answer(self, endpoint: Endpoint, request: Request, body: bytes) -> Answer:
        queue = self._webhooks if endpoint.is_webhook else self._customers
        caller = self._decider.identifier.claimed_by(request)
        if overload := queue.enter(caller):
            self._note(overload)
            return self._front.too_busy(request, 503 if isinstance(overload, ProcessFull) else 429)
        try:
            answering = _start(queue.threads, partial(endpoint.answer_for, request, body))
            return await asyncio.wrap_future(answering)
        finally:
            queue.leave(caller)

    async def run(self, call: Callable[[], T]) -> T:
        """The call is made even if this is cancelled."""
        return await asyncio.shield(asyncio.wrap_future(_start(self._decisions.threads, call)))

    async def finish(self) -> None:
        """Before the process ends: stores what it still owes."""
        if abandoned := list(self._abandoned):
            await asyncio.wait([asyncio.wrap_future(each) for each in abandoned])
        await self.run(self._front.limiter.flush)

    async def _admit_on(
        self, threads: ThreadPoolExecutor, admit: Callable[[], Exchange]
    ) -> Exchange:
        admitting = _start(threads, admit)
        try:
            return await asyncio.wrap_future(admitting)
        except asyncio.CancelledError:
            if not admitting.cancel():  # the thread goes on, and may count what nobody will serve
                self._abandoned.add(refund := threads.submit(lambda: admitting.result().refund()))
                refund.add_done_callback(self._abandoned.discard)
            raise

    def _note(self, overload: Exception) -> None:
        message = f"Requests are being turned away, because {overload}."
        self._log.warn(type(overload).__name__, message, self._front.limiter.core.now())


def _start(threads: ThreadPoolExecutor, call: Callable[[], T]) -> Future[T]:
    context = contextvars.copy_context()
    context.run(app_loop.set, asyncio.get_running_loop())
    return threads.submit(context.run, call)
