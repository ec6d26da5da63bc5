"""The parts of ASGI that more than one adapter speaks."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from typing import Any

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

log = logging.getLogger("tierline")


def decoded(lines: Iterable[tuple[bytes, bytes]]) -> list[tuple[str, str]]:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in lines]


def encoded(lines: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1").lower(), value.encode("latin-1")) for name, value in lines]


def ends_the_answer(message: Message) -> bool:
    """A WebSocket that is accepted has had its answer."""
    if message["type"].endswith("http.response.body"):
        return not message.get("more_body")
    return message["type"] in ("websocket.accept", "http.response.pathsend")


async def serve_lifespan(
    app: Callable[[Receive, Send], Awaitable[None]],
    receive: Receive,
    send: Send,
    finish: Callable[[], Awaitable[None]],
) -> None:
    """Awaits `finish` at shutdown, and answers the server for an app that does not, like Django.

    uvicorn ends by the signal that stopped it, so nothing runs at exit.
    """
    app_takes_part = False

    async def next_event() -> Message:
        nonlocal app_takes_part
        app_takes_part = True
        if (message := await receive())["type"] == "lifespan.shutdown":
            await finish()
        return message

    try:
        await app(next_event, send)
    except Exception:
        if app_takes_part:
            raise
        log.debug("The app has no lifespan, so tierline answers for it.", exc_info=True)
    if not app_takes_part:
        for _ in ("startup", "shutdown"):
            await send({"type": f"{(await next_event())['type']}.complete"})


class HangUpWatch:
    """Stands in for `receive` and `send` in front of Django, which drops a view's answer, and the
    cost that it states, as soon as it hears of a hang-up.
    """

    def __init__(self, receive: Receive, send: Send, delays_a_hang_up: bool = False) -> None:
        self.is_closed = False  # the caller has hung up, or has had the whole answer
        self.delays_a_hang_up = delays_a_hang_up  # until the answer has started
        self._receive = receive
        self._send = send
        self._has_the_body = False
        self._started = asyncio.Event()

    async def receive(self) -> Message:
        if (message := await self._receive())["type"] != "http.disconnect":
            self._has_the_body = not message.get("more_body")
            return message
        self.is_closed = True
        if self.delays_a_hang_up and self._has_the_body:  # without its body, no view will run
            await self._started.wait()
        return message

    async def send(self, message: Message) -> None:
        try:
            await self._send(message)
        except OSError:
            self.is_closed = True
            raise
        finally:
            self._started.set()
        self.is_closed |= ends_the_answer(message)
