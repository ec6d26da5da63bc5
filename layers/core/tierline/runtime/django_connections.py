"""Django closes its database connections only on the threads that serve its requests."""

import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import Context, copy_context
from typing import Any, TypeVar

T = TypeVar("T")

# The context variables by which asgiref sends a coroutine's queries to its request's thread.
_TIES_TO_A_THREAD = ("asgiref.local", "thread_sensitive_context", "deadlock_context")


def closing_new_connections(call: Callable[[], T]) -> T:
    """For an app's own code on a thread of ours, where each would leave Django's pool for good."""
    if not _is_set_up():
        return call()
    before = _open_connections()
    try:
        return call()
    finally:
        for connection in _open_connections() - before:
            connection.close()


def run_with_callers_connections(call: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Waits for an app's own coroutine, whose queries run on this thread.

    If each request held one connection while it waited for a second, a pool would run dry.
    """
    if _is_set_up() and threading.main_thread().is_alive():  # at exit, asgiref can start nothing
        from asgiref.sync import async_to_sync

        return async_to_sync(call)()
    import asyncio

    return asyncio.run(call())


async def with_own_connections(answer: Awaitable[T]) -> T:
    """For an app's own coroutine that runs beside its request. Its queries get a thread apart.

    The request's may be waiting for this coroutine, or end before it and leave a connection open.
    """
    if not _is_set_up():
        return await answer
    import asyncio

    untied = Context()
    for variable, value in copy_context().items():
        if variable.name not in _TIES_TO_A_THREAD:
            untied.run(variable.set, value)
    return await asyncio.create_task(_closing_after(answer), context=untied)


async def _closing_after(answer: Awaitable[T]) -> T:
    from asgiref.sync import SyncToAsync, ThreadSensitiveContext, sync_to_async

    async with ThreadSensitiveContext() as own:
        try:
            return await answer
        finally:
            if own in SyncToAsync.context_to_thread_executor:  # or it needed no thread
                await sync_to_async(sys.modules["django.db"].connections.close_all)()


def _is_set_up() -> bool:
    return "django.db" in sys.modules and sys.modules["django.conf"].settings.configured


def _open_connections() -> set[Any]:
    known = sys.modules["django.db"].connections.all(initialized_only=True)
    return {each for each in known if each.connection is not None}
