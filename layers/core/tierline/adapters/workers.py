"""The limiter's blocking calls, kept off an event loop."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from tierline.accounts.callback import app_loop
from tierline.decision import Decision
from tierline.limiter import Limiter
from tierline.request import Request
from tierline.runtime.occasional import OccasionalLog

T = TypeVar("T")

MAX_WAITING = 2000  # decisions, which is some seconds' work for a store that is well


class Workers:
    """Threads of its own: slow handlers must not starve it, nor a slow store them."""

    def __init__(self, limiter: Limiter) -> None:
        self._limiter = limiter
        self._for_store = ThreadPoolExecutor(32, "tierline")
        self._for_tokens = ThreadPoolExecutor(8, "tierline")  # a key set may have to be fetched
        self._for_own_routes = ThreadPoolExecutor(8, "tierline")
        self._waiting = 0
        self._log = OccasionalLog()

    async def decide(self, request: Request) -> Decision:
        limiter = self._limiter
        rule = limiter.policy.router.rule_for(request.method, request.path)
        if rule.is_limited and self._waiting < MAX_WAITING:
            self._waiting += 1
            try:
                return await self.run(partial(limiter._decide, request, rule))
            finally:
                self._waiting -= 1
        if rule.is_limited:
            message = "The queue for the store is full, so on_store_error decides for the rest."
            self._log.warn("queue", message, limiter._now())
        decide = partial(limiter._decide, request, rule, is_overloaded=rule.is_limited)
        if limiter._decider.may_wait(request):
            return await _run_on(self._for_tokens, decide)
        return decide()

    async def run(self, call: Callable[[], T]) -> T:
        return await _run_on(self._for_store, call)

    async def run_apart(self, call: Callable[[], T]) -> T:
        """For routes that no quota holds back, so that a flood of them delays no decision."""
        return await _run_on(self._for_own_routes, call)


def _run_on(threads: ThreadPoolExecutor, call: Callable[[], T]) -> asyncio.Future[T]:
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    context.run(app_loop.set, loop)
    return loop.run_in_executor(threads, context.run, call)
