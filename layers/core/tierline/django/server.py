"""What Django under ASGI keeps from its middleware: a hang-up, a cancellation and a shutdown."""

import asyncio
from functools import cache, partial, wraps
from typing import Any

from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest

from tierline.accounts.callback import app_loop
from tierline.adapters.asgi_protocol import HangUpWatch, Receive, Scope, Send, serve_lifespan
from tierline.django import configuration
from tierline.django.passage import Passage

_PASSAGE = "tierline.passage"  # in the scope

_under_way: set[Passage] = set()


def passage_of(http: HttpRequest) -> Passage:
    return getattr(http, "scope", {}).get(_PASSAGE) or Passage()


async def cut_short(passage: Passage) -> None:
    """Not on the request's thread, which its view may still hold."""
    await asyncio.shield(asyncio.to_thread(passage.cut_short))


@cache
def watch_asgi_handlers() -> None:
    """Django has no hook for these, so the entrance of its ASGI application is wrapped."""
    call = ASGIHandler.__call__

    @wraps(call)
    async def watched(handler: Any, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await serve_lifespan(partial(call, handler, scope), receive, send, _finish)
            return
        app_loop.set(asyncio.get_running_loop())  # for callbacks that are coroutines
        watch = HangUpWatch(receive, send)
        _under_way.add(passage := Passage(watch))
        try:
            await call(handler, {**scope, _PASSAGE: passage}, watch.receive, watch.send)
        except BaseException:
            await cut_short(passage)
            raise
        finally:
            _under_way.remove(passage)

    ASGIHandler.__call__ = watched


async def _finish() -> None:
    await asyncio.gather(*map(cut_short, list(_under_way)))
    await asyncio.to_thread(configuration.flush)
