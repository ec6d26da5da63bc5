"""Blocking calls, off the event loop. `run_in_executor` does the same at twice the cost."""

import asyncio
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
Jobs = SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]


class Threads:
    """Starts a thread only when all are busy. They end when this object is collected."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._started = 0
        self._unfinished: set[asyncio.Future[Any]] = set()
        self._jobs: Jobs = SimpleQueue()
        weakref.finalize(self, self._jobs.put, None)

    async def run(self, call: Callable[[], T]) -> T:
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._unfinished.add(future)
        if self._started < min(len(self._unfinished), self._most):
            self._started += 1
            threading.Thread(target=_work, args=(self._jobs,), name="tierline", daemon=True).start()
        self._jobs.put((call, future))
        try:
            return await future
        finally:
            self._unfinished.discard(future)


def _work(jobs: Jobs) -> None:
    while job := jobs.get():
        call, future = job
        try:
            outcome = (future.set_result, call())
        except BaseException as error:  # noqa: BLE001 (raised again by whoever awaits it)
            outcome = (future.set_exception, error)
        with suppress(RuntimeError):  # the loop has closed
            future.get_loop().call_soon_threadsafe(_settle, future, *outcome)
    jobs.put(None)  # for the next thread


def _settle(future: asyncio.Future[Any], settle: Callable[[Any], None], outcome: object) -> None:
    if not future.cancelled():
        settle(outcome)
