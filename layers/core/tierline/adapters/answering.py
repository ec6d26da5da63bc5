"""An allowed ASGI request while its app answers: its headers, a hang-up, and how it ends."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext

from tierline.adapters.asgi_protocol import (
    Message,
    Receive,
    Send,
    decoded,
    encoded,
    ends_the_answer,
)
from tierline.adapters.exchange import CUT_SHORT, Exchange
from tierline.adapters.outer import outer_answers
from tierline.adapters.workers import Workers
from tierline.request import Headers

# A server that knows of a hang-up says so at once, but the news takes some turns of the loop to
# pass each outer middleware, and on a busy loop those take longer than the glance.
_GLANCE = 0.001  # seconds
_TURNS_FOR_A_LAYER = 8
_MOST_AHEAD = 16  # messages of an unread body, behind which the news may be waiting

# The messages that start an answer, each with its status unless it states one.
_STARTS = {
    "http.response.start": 200,
    "websocket.http.response.start": 403,
    "websocket.accept": 101,
    "websocket.close": 403,
}


class Answering:
    """Stands in for `receive` and `send`, and loses none of the messages that it looks at."""

    def __init__(self, exchange: Exchange, workers: Workers, receive: Receive, send: Send) -> None:
        self._exchange = exchange
        self._workers = workers
        self._receive = receive
        self._send = send
        self._outer_answers = outer_answers(receive)
        self._has_started = False
        self._is_closed = False  # the caller has hung up, or has had the whole answer
        self._ahead: list[asyncio.Future[Message]] = []
        self._listeners = 0
        self._cutting_short: asyncio.Future[None] | None = None

    async def run(self, app: Callable[[Receive, Send], Awaitable[None]]) -> None:
        try:
            await app(self.receive, self.send)
        except (Exception, asyncio.CancelledError, SystemExit, KeyboardInterrupt):
            with _spared_by_anyio():
                await self.cut_short()
            raise
        else:
            await (self.cut_short() if self._is_overtaken else self._end())
        finally:
            for message in self._ahead:
                message.cancel()

    def cut_short(self) -> Awaitable[None]:
        """It goes on even if whoever waits for it is cancelled."""
        self._cutting_short = self._cutting_short or asyncio.ensure_future(self._fail())
        return asyncio.shield(self._cutting_short)

    async def receive(self) -> Message:
        self._listeners += 1
        try:
            return await (self._ahead.pop(0) if self._ahead else self._next())
        finally:
            self._listeners -= 1

    async def send(self, message: Message) -> None:
        if message["type"] in _STARTS and not self._has_started:
            message = await self._start(message)
        try:
            await self._send(message)
        except OSError:
            self._is_closed = True
            raise
        self._is_closed |= ends_the_answer(message)

    @property
    def _is_overtaken(self) -> bool:
        """Whether an outer middleware has answered in the app's place, as at its time-out."""
        return not self._has_started and any(each.is_set() for each in self._outer_answers)

    async def _start(self, message: Message) -> Message:
        status = message.get("status", _STARTS[message["type"]])
        headers = Headers(lines := decoded(message.get("headers") or ()))
        await self._correct(CUT_SHORT if self._is_overtaken else status, headers)
        self._has_started = True
        if message["type"] == "websocket.close":
            return message
        lines = self._exchange.header_changes(headers).applied_to(lines)
        return {**message, "headers": encoded(lines)}

    async def _fail(self) -> None:
        await self._correct(CUT_SHORT, Headers())
        await self._end()

    async def _correct(self, status: int, headers: Headers) -> None:
        is_refunded = self._exchange.earns_refund(status, headers) and await self._is_waiting()
        if correct := self._exchange.correcting_call(headers, is_refunded):
            await self._workers.run(correct)

    async def _end(self) -> None:
        if self._exchange.needs_an_end:
            await self._workers.run(self._exchange.end)

    async def _is_waiting(self) -> bool:
        """Whether the caller is. It asks the server, as an app that does not listen is not told."""
        while not (self._is_closed or self._listeners) and len(self._ahead) < _MOST_AHEAD:
            if self._is_overtaken or (self._ahead and not self._ahead[-1].done()):
                break
            self._ahead.append(asyncio.ensure_future(self._next()))
            await self._glance_at(self._ahead[-1])
        return not self._is_closed

    async def _glance_at(self, message: asyncio.Future[Message]) -> None:
        await asyncio.wait([message], timeout=_GLANCE)
        for _ in range(_TURNS_FOR_A_LAYER * (1 + len(self._outer_answers))):
            if message.done():
                return
            await asyncio.sleep(0)

    async def _next(self) -> Message:
        message = await self._receive()
        self._is_closed |= message["type"].endswith(".disconnect") and not self._is_overtaken
        return message


def _spared_by_anyio() -> AbstractContextManager[object]:
    """Its time-outs cancel every wait. The outer answer would then look like a hang-up."""
    anyio = sys.modules.get("anyio")
    return anyio.CancelScope(shield=True) if anyio else nullcontext()
