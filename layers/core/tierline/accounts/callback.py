"""An app's own `plan_for` function as a plan source."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from tierline.accounts.sources import TIMEOUT, PlanSource

PlanFor = Callable[[str], str | Awaitable[str | None] | None]

# A coroutine runs on the app's own loop, where its connection pools live.
app_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("app_loop", default=None)


def callback_source(plan_for: PlanFor) -> PlanSource:
    def ask(user: str, _now: int) -> object:
        answer = plan_for(user)
        if not inspect.isawaitable(answer):
            return answer
        bounded = asyncio.wait_for(answer, TIMEOUT)
        if loop := app_loop.get():
            return asyncio.run_coroutine_threadsafe(bounded, loop).result()
        return asyncio.run(bounded)

    return PlanSource("plan_for", ask)
