"""What an app's callback returns, where that is a coroutine."""

import asyncio
import logging
from collections.abc import Awaitable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from functools import partial

from tierline.accounts.callback import app_loop
from tierline.runtime.django_connections import run_with_callers_connections, with_own_connections

log = logging.getLogger("tierline")

_HEAD_START = 1.0  # seconds, for one that must not be lost if its loop ends with the request
_LONGEST_FINISH = 20.0  # seconds


class Coroutines:
    """Each runs on the app's loop, where its connection pools live. With none, it is waited for."""

    def __init__(self) -> None:
        self._running: dict[Future[None], asyncio.AbstractEventLoop] = {}

    def start(self, answer: Awaitable[object], callback: str, is_precious: bool) -> None:
        loop, here, logged = app_loop.get(), _loop_here(), partial(_logged, answer, callback)
        if loop and loop.is_running():
            future = asyncio.run_coroutine_threadsafe(with_own_connections(logged()), loop)
            self._running[future] = loop
            future.add_done_callback(self._running.pop)
            if is_precious and loop is not here:
                wait([future], _HEAD_START)
        elif here:
            with ThreadPoolExecutor(1) as thread:
                thread.submit(copy_context().run, asyncio.run, with_own_connections(logged()))
        else:
            run_with_callers_connections(logged)

    def finish(self) -> None:
        """Those on the calling thread's own loop could not go on while it waited."""
        here, running = _loop_here(), self._running.copy()
        wait(
            [f for f, loop in running.items() if loop is not here and loop.is_running()],
            _LONGEST_FINISH,
        )
        if unfinished := sum(not future.done() for future in running):
            log.warning(
                "%d calls of on_notice or on_decision have not finished. On the app's own loop, "
                "call flush through asyncio.to_thread.",
                unfinished,
            )


async def _logged(answer: Awaitable[object], callback: str) -> None:
    try:
        await answer
    except asyncio.CancelledError:
        log.error("%s was cancelled before it had finished.", callback)
        raise
    except Exception:
        log.exception("%s failed.", callback)


def _loop_here() -> asyncio.AbstractEventLoop | None:
    with suppress(RuntimeError):
        return asyncio.get_running_loop()
    return None
