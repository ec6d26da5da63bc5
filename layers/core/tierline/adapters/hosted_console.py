"""The owner's console for the adapters: loaded on demand, and run under a plain view."""

import asyncio
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from urllib.parse import unquote

from tierline.adapters.asgi_protocol import Message, decoded, encoded
from tierline.errors import SettingsError
from tierline.limiter import Limiter
from tierline.request import Request

_OPERATOR = "tierline.operator"  # in the console's scope


class HostedConsole:
    """Runs the owner's console, which is an ASGI app, for a framework's plain view."""

    def __init__(self, authorize: object) -> None:
        self._module = console_module(authorize)
        self._app_of = cache(partial(self._module.console, authorize=_operator_in))

    def answer(
        self,
        limiter: Limiter,
        request: Request,
        page: str,
        operator: object,
        read_body: Callable[[int], bytes],
    ) -> tuple[int, list[tuple[str, str]], bytes]:
        """`page` is the end of the path, below the console's own."""
        path, sent = unquote(request.mount + request.path), list[Message]()
        body = read_body(self._module.MAX_FORM_BYTES)
        scope = {
            "type": "http",
            "method": request.method,
            "scheme": "https" if request.is_https else "http",
            "root_path": path.removesuffix(page).rstrip("/"),
            "path": path,
            "query_string": request.query.encode(),
            "headers": encoded(request.headers.lines()),
            _OPERATOR: operator,
        }

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        async def send(message: Message) -> None:
            sent.append(message)

        asyncio.run(self._app_of(limiter)(scope, receive, send))
        start, *parts = sent
        return start["status"], decoded(start["headers"]), b"".join(part["body"] for part in parts)


def _operator_in(request: Mapping[str, object]) -> object:
    return request[_OPERATOR]


def console_module(authorize: object) -> ModuleType:
    """It needs an extra, so it is imported only by whoever mounts it."""
    if not callable(authorize):
        raise SettingsError("The console needs authorize: a function that names the operator.")
    from tierline.runtime.extras import needing_extra

    with needing_extra("web", "The console"):
        return import_module("tierline.console.app")
