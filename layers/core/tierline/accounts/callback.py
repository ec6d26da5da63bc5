"""An app's own `plan_for` function as a plan source."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial

from tierline.accounts.sources import TIMEOUT, PlanSource
from tierline.runtime.django_connections import closing_new_connections, with_own_connections
from tierline.runtime.remote import as_remote_errors

PlanFor = Callable[[str], str | Awaitable[str | None] | None]
Host = Callable[[PlanFor, str], object]

# A coroutine runs on the app's own loop, where its connection pools live.
app_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("app_loop", default=None)


class CallbackSource(PlanSource):
    def __init__(self, plan_for: PlanFor) -> None:
        super().__init__("plan_for", self._ask_on_a_thread)
        # A framework's way to call it in the caller's own thread, which leaves no time limit.
        self.host: Host | None = None
        self._plan_for = plan_for

    def answer_for(self, user: str, now: int) -> object:
        if not self.host:
            return super().answer_for(user, now)
        with as_remote_errors():
            return closing_new_connections(partial(self.host, self._plan_for, user))

    def _ask_on_a_thread(self, user: str, _now: int) -> object:
        answer = closing_new_connections(partial(self._plan_for, user))
        if not inspect.isawaitable(answer):
            return answer
        bounded = asyncio.wait_for(with_own_connections(answer), TIMEOUT)
        if loop := app_loop.get():
            return asyncio.run_coroutine_threadsafe(bounded, loop).result()
        return asyncio.run(bounded)
