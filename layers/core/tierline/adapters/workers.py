"""The limiter's blocking calls, kept off an event loop."""

import asyncio
import contextvars
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from tierline.accounts.callback import app_loop
from tierline.decision import Decision
from tierline.limiter import Limiter
from tierline.request import Request

T = TypeVar("T")

MAX_WAITING = 2000  # decisions, which is some seconds' work for a store that is well


class Workers:
    """Threads of its own: slow handlers must not starve it, nor a slow store them."""

    def __init__(self, limiter: Limiter) -> None:
        self._limiter = limiter
        self._for_store = ThreadPoolExecutor(32, "tierline")
        self._for_tokens = ThreadPoolExecutor(8, "tierline")  # a key set may have to be fetched
        self._waiting = 0

    async def decide(self, request: Request) -> Decision:
        policy = self._limiter.policy
        rule = policy.router.rule_for(request.method, request.path)
        decide = partial(self._limiter._decider.decide, request, rule)
        if rule.is_limited and self._waiting < MAX_WAITING:
            self._waiting += 1
            try:
                return await self.run(decide)
            finally:
                self._waiting -= 1
                if self._waiting == MAX_WAITING - 1:
                    logging.getLogger("tierline").error(
                        "The queue for the store is full, so on_store_error decides for the rest."
                    )
        credentials = ("authorization", "cookie", policy.addresses.proxy_secret_header)
        if any(map(request.headers.all, credentials)):
            return await _run_on(self._for_tokens, partial(decide, use_store=False))
        return decide(use_store=False)

    async def run(self, call: Callable[[], T]) -> T:
        return await _run_on(self._for_store, call)


def _run_on(threads: ThreadPoolExecutor, call: Callable[[], T]) -> asyncio.Future[T]:
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    context.run(app_loop.set, loop)
    return loop.run_in_executor(threads, context.run, call)
