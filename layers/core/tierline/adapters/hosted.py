"""What the adapters that run inside a framework share."""

import asyncio
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Protocol
from urllib.parse import unquote

from tierline.accounts.callback import CallbackSource, Host
from tierline.adapters.asgi_protocol import Message, decoded, encoded
from tierline.adapters.exchange import HeaderChanges
from tierline.errors import SettingsError
from tierline.limiter import Limiter
from tierline.request import Request

_OPERATOR = "tierline.operator"  # in the console's scope
COUNTED_TWICE = (
    "This app is also wrapped in QuotaMiddleware from tierline.wsgi or tierline.asgi, so each "
    "request would count twice. Remove that wrapper."
)


class ResponseHeaders(Protocol):
    def __setitem__(self, name: str, value: str, /) -> None: ...
    def __delitem__(self, name: str, /) -> None: ...


def host_plan_for(limiter: Limiter, host: Host) -> None:
    if isinstance(source := limiter.core.source, CallbackSource):
        source.host = host


def change_headers(headers: ResponseHeaders, changes: HeaderChanges) -> None:
    for name in changes.dropped:
        del headers[name]
    for name, value in changes.added.items():
        headers[name] = value


class Console:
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
    try:
        return import_module("tierline.console.app")
    except ModuleNotFoundError as error:
        from tierline.runtime.extras import missing_extra

        raise SettingsError(f"The console needs {error.name}. {missing_extra('web')}") from None
