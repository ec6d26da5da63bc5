"""An allowed ASGI request while its app answers: its headers, a hang-up, and how it ends."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from tierline.adapters.exchange import CUT_SHORT, Exchange
from tierline.adapters.workers import Workers
from tierline.request import Headers

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_GLANCE = 0.001  # seconds; a server that knows of a hang-up says so at once
_MOST_AHEAD = 16  # messages of an unread body, behind which the news may be waiting


class Answering:
    """Stands in for `receive` and `send`, and loses none of the messages that it looks at."""

    def __init__(self, exchange: Exchange, workers: Workers, receive: Receive, send: Send) -> None:
        self._exchange = exchange
        self._workers = workers
        self._receive = receive
        self._send = send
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
            await self._end()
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
        if message["type"] == "http.response.start":
            lines = decoded(message.get("headers", ()))
            await self._correct(message["status"], headers := Headers(lines))
            lines = self._exchange.header_changes(headers).applied_to(lines)
            message = {**message, "headers": encoded(lines)}
        try:
            await self._send(message)
        except OSError:
            self._is_closed = True
            raise
        if message["type"] == "http.response.body" and not message.get("more_body"):
            self._is_closed = True

    async def _fail(self) -> None:
        await self._correct(CUT_SHORT, Headers())
        await self._end()

    async def _correct(self, status: int, headers: Headers) -> None:
        is_refunded = self._exchange.earns_refund(status, headers) and await self._is_waiting()
        if correction := self._exchange.correction(headers, is_refunded):
            await self._workers.run(correction)

    async def _end(self) -> None:
        if self._exchange.needs_an_end:
            await self._workers.run(self._exchange.end)

    async def _is_waiting(self) -> bool:
        """Whether the caller is. It asks the server, as an app that does not listen is not told."""
        while not (self._is_closed or self._listeners) and len(self._ahead) < _MOST_AHEAD:
            if self._ahead and not self._ahead[-1].done():
                break
            self._ahead.append(asyncio.ensure_future(self._next()))
            await asyncio.wait(self._ahead[-1:], timeout=_GLANCE)
        return not self._is_closed

    async def _next(self) -> Message:
        message = await self._receive()
        self._is_closed |= message["type"] == "http.disconnect"
        return message


def decoded(lines: Iterable[tuple[bytes, bytes]]) -> list[tuple[str, str]]:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in lines]


def encoded(lines: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1").lower(), value.encode("latin-1")) for name, value in lines]


def _spared_by_anyio() -> AbstractContextManager[object]:
    """Its time-outs cancel every wait. The outer answer would then look like a hang-up."""
    anyio = sys.modules.get("anyio")
    return anyio.CancelScope(shield=True) if anyio else nullcontext()
