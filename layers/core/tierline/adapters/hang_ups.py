"""Whether an ASGI caller is still there."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]

_GLANCE = 0.001  # seconds; a server that knows of a hang-up says so at once
_MOST_AHEAD = 16  # messages of an unread body, behind which the news may be waiting


class Connection:
    """Stands in for `receive`, and loses none of the messages that it looks at."""

    def __init__(self, receive: Receive) -> None:
        self.is_closed = False
        self._receive = receive
        self._ahead: list[asyncio.Future[Message]] = []
        self._listeners = 0

    async def receive(self) -> Message:
        self._listeners += 1
        try:
            return await (self._ahead.pop(0) if self._ahead else self._next())
        finally:
            self._listeners -= 1

    async def has_hung_up(self) -> bool:
        """Asks the server, since an app that is not listening would never be told."""
        while not (self.is_closed or self._listeners) and len(self._ahead) < _MOST_AHEAD:
            if self._ahead and not self._ahead[-1].done():
                break
            self._ahead.append(asyncio.ensure_future(self._next()))
            await asyncio.wait(self._ahead[-1:], timeout=_GLANCE)
        return self.is_closed

    def stop_listening(self) -> None:
        for message in self._ahead:
            message.cancel()

    async def _next(self) -> Message:
        message = await self._receive()
        self.is_closed |= message["type"] == "http.disconnect"
        return message
