"""The limiter's blocking calls, kept off an event loop, and who may wait for them."""

import asyncio
import contextvars
import inspect
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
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
from tierline.runtime.django_connections import closing_new_connections
from tierline.runtime.occasional import OccasionalLog

T = TypeVar("T")

MAX_WAITING = 2000  # decisions, which is some seconds' work for a store that is well
MAX_WAITING_FOR_USERS = 2000  # calls of `identify`, which may wait on a database
MAX_WAITING_APART = 200  # calls to the customer's routes, and as many to the webhooks


Overload = ProcessFull | CallerTooFast


class Queue:
    """A caller may hold as many places as are still free, so a flood leaves room for others."""

    def __init__(self, threads: int, places: int, waits_for: str = "the store") -> None:
        self.threads = ThreadPoolExecutor(threads, "tierline")
        self._name = f"the queue for {waits_for}"
        self._free = places
        self._held = Counter[Hashable]()
        self._lock = threading.Lock()  # an app may be served on several loops

    def has_its_share(self, name: Hashable) -> bool:
        return self._held[name] >= self._free

    def enter(self, names: Sequence[Hashable]) -> Overload | None:
        """Takes a place, which counts under each of the caller's names, or says why it cannot."""
        with self._lock:
            if not self._free:
                return ProcessFull(f"{self._name} is full")
            if any(map(self.has_its_share, names)):
                return CallerTooFast(f"one caller has too many places in {self._name}")
            self._free -= 1
            for name in names:
                self._held[name] += 1
            return None

    def leave(self, names: Sequence[Hashable]) -> None:
        with self._lock:
            self._free += 1
            for name in names:
                self._held[name] -= 1
                if not self._held[name]:
                    del self._held[name]


class Workers:
    """Threads of its own: slow handlers must not starve it, nor a slow store them."""

    def __init__(self, front: Front) -> None:
        self._front = front
        self._decider = front.limiter.decider
        self._policy = front.limiter.policy
        self._now = front.limiter.core.now
        self._decisions = Queue(32, MAX_WAITING)
        # Apart, so that a flood of one kind delays no decision and no payment.
        self._customers = Queue(8, MAX_WAITING_APART)
        self._webhooks = Queue(8, MAX_WAITING_APART)
        self._for_tokens = ThreadPoolExecutor(8, "tierline")  # a key set may have to be fetched
        self._users = Queue(32, MAX_WAITING_FOR_USERS, "identify")
        self._abandoned: set[Future[None]] = set()
        self._log = OccasionalLog()

    async def ask_for_user(
        self, request: Request, route: Endpoint | Rule, scope: object
    ) -> Answer | None:
        """Sets the request's user. It gives a refusal if too many are waiting for theirs."""
        front, keys = self._front, self._policy.keys
        request.has_own_users = front.identify is not None
        if not front.needs_user(request, route):
            return None
        ask = partial(front.ask_for_user, request, route, scope)
        if inspect.iscoroutinefunction(front.identify) and not (keys and keys.imported):
            ask()  # nothing in it blocks
        else:
            takes_keys = isinstance(route, Endpoint) or route.takes_keys
            names, overload = await self._enter(self._users, request, takes_keys)
            if overload and self._policy.mode == "enforce":  # shadow mode may not refuse, so waits
                return front.too_busy(request, overload)
            try:
                await asyncio.wrap_future(_start(self._users.threads, ask))
            finally:
                if not overload:
                    self._users.leave(names)
        if inspect.isawaitable(request.user):
            request.user = await request.user
        return None

    async def admit(self, request: Request, rule: Rule) -> Exchange:
        app_loop.set(asyncio.get_running_loop())  # also for the handler's own calls of the limiter
        overload = None
        if rule.is_limited:
            names, overload = await self._enter(self._decisions, request, rule.takes_keys)
            if not overload:
                try:
                    admit = partial(self._front.admit, request, rule)
                    return await self._admit_on(self._decisions.threads, admit)
                finally:
                    self._decisions.leave(names)
        admit = partial(self._front.admit, request, rule, overload)
        if self._decider.may_wait(request):
            return await self._admit_on(self._for_tokens, admit)
        return admit()

    async def answer(self, endpoint: Endpoint, request: Request, body: bytes) -> Answer:
        queue = self._webhooks if endpoint.is_webhook else self._customers
        names, overload = await self._enter(queue, request, takes_keys=True)
        if overload:
            return self._front.too_busy(request, overload)
        try:
            answering = _start(queue.threads, partial(endpoint.answer_for, request, body))
            return await asyncio.wrap_future(answering)
        finally:
            queue.leave(names)

    async def run(self, call: Callable[[], T]) -> T:
        """The call is made even if this is cancelled."""
        return await asyncio.shield(asyncio.wrap_future(_start(self._decisions.threads, call)))

    async def finish(self) -> None:
        """Before the process ends: stores what it still owes."""
        if abandoned := list(self._abandoned):
            await asyncio.wait([asyncio.wrap_future(each) for each in abandoned])
        await self.run(self._front.limiter.flush)

    async def _enter(
        self, queue: Queue, request: Request, takes_keys: bool
    ) -> tuple[Sequence[Hashable], Overload | None]:
        """Anyone can make credentials up, so those from one address also share one name.

        Once that has its share, only a credential that proves good gets a place of its own.
        """
        credential, address = self._decider.identifier.claimed_by(request, self._now())
        names = [credential, ("unproven", address)] if credential else [address]
        if credential and queue.has_its_share(names[1]) and not queue.has_its_share(credential):
            checking = partial(self._decider.is_proven, request, takes_keys)
            if await asyncio.wrap_future(_start(self._for_tokens, checking)):
                names = [credential]
        if overload := queue.enter(names):
            message = f"Requests are being turned away, because {overload}."
            self._log.warn(type(overload).__name__, message, self._now())
        return names, overload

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


def _start(threads: ThreadPoolExecutor, call: Callable[[], T]) -> Future[T]:
    context = contextvars.copy_context()
    context.run(app_loop.set, asyncio.get_running_loop())
    return threads.submit(context.run, closing_new_connections, call)
