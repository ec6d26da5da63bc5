"""The quota as ASGI middleware, for FastAPI, Starlette and the like."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from tierline.adapters.answering import Answering, Message, Receive, Send, decoded, encoded
from tierline.adapters.front import Front
from tierline.adapters.peers import set_asgi_peer
from tierline.adapters.workers import Workers
from tierline.answers import Answer
from tierline.customer.calls import Endpoint
from tierline.errors import SettingsError
from tierline.limiter import Limiter
from tierline.request import Request
from tierline.user import Identified

if TYPE_CHECKING:
    from tierline.console.access import Authorize

__all__ = ["QuotaMiddleware", "admin_app"]

Scope = MutableMapping[str, Any]
App = Callable[[Scope, Receive, Send], Awaitable[None]]


class QuotaMiddleware:
    """Handlers find the decision in `request.state.tierline`.

    `identify` takes the scope, and returns the app's own user or None. The customer's own
    routes are served under `account`, webhooks under `webhooks` and the limit page at `limit_page`.
    Pages on `allowed_origins` can read those routes, and a refusal.
    """

    def __init__(
        self,
        app: App,
        limiter: Limiter,
        *,
        identify: Callable[[Scope], Identified | Awaitable[Identified]] | None = None,
        account: str | None = None,
        webhooks: str | None = None,
        limit_page: str | None = None,
        allowed_origins: str | Iterable[str] | None = None,
    ) -> None:
        self._app = app
        self._front = Front(
            limiter,
            identify=identify,
            account=account,
            webhooks=webhooks,
            limit_page=limit_page,
            allowed_origins=allowed_origins,
        )
        self._workers = Workers(self._front)
        self._answering: dict[int, Answering] = {}  # by the id of each one's `state`

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            receive = partial(self._finishing_at_shutdown, receive)
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = self._request_from(scope)
        await self._workers.ask_for_user(request, route := self._front.route_for(request), scope)
        if isinstance(route, Endpoint):
            if (body := await _body_from(receive, route.max_body)) is not None:
                await _send(await self._workers.answer(route, request, body), send)
            return
        exchange = await self._workers.admit(request, route)
        if not exchange.decision.allowed:
            await _send(self._front.refusal(exchange), send)
            return
        state = self._own_state(scope)
        state["tierline"] = exchange.decision
        answering = self._answering[id(state)] = Answering(exchange, self._workers, receive, send)
        try:
            await answering.run(partial(self._app, scope))
        finally:
            del self._answering[id(state)]

    def _own_state(self, scope: Scope) -> dict[str, Any]:
        """Outer middleware may hold the one that is there, so it stays unless it can be shared.

        Hypercorn gives one to all the requests of a connection.
        """
        state: dict[str, Any] = scope.setdefault("state", {})
        if id(state) in self._answering or scope.get("http_version", "1.1") >= "2":
            state = scope["state"] = dict(state)
        return state

    async def _finishing_at_shutdown(self, receive: Receive) -> Message:
        """uvicorn ends by the signal that stopped it, so nothing runs at exit."""
        if (message := await receive())["type"] == "lifespan.shutdown":
            await asyncio.gather(*(each.cut_short() for each in list(self._answering.values())))
            await self._workers.finish()
        return message

    def _request_from(self, scope: Scope) -> Request:
        request = Request(scope["method"], _path_from(scope), "", decoded(scope["headers"]))
        set_asgi_peer(request, scope, self._front.limiter.policy.addresses)
        request.mount = scope.get("root_path", "").rstrip("/")
        request.query = scope.get("query_string", b"").decode("latin-1")
        request.is_https = scope.get("scheme") == "https"
        return request


async def _body_from(receive: Receive, most: int) -> bytes | None:
    """It stops once it has more than `most` bytes. None if the caller hangs up first."""
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > most or not message.get("more_body"):
            return bytes(body)
    return None


def admin_app(limiter: Limiter, authorize: "Authorize") -> App:
    """The owner's console, to mount at any path.

    `authorize` takes Starlette's request, and may be a coroutine function. It returns the
    operator's name, or None for a 403.
    """
    if not callable(authorize):
        raise SettingsError("admin_app needs authorize: a function that names the operator.")
    try:
        from tierline.console.app import console
    except ModuleNotFoundError as error:
        from tierline.runtime.extras import missing_extra

        raise SettingsError(f"admin_app needs {error.name}. {missing_extra('web')}") from None
    return console(limiter, authorize)


async def _send(answer: Answer, send: Send) -> None:
    body = answer.body.encode()
    lines = encoded([*answer.headers.items(), ("Content-Length", str(len(body)))])
    await send({"type": "http.response.start", "status": answer.status, "headers": lines})
    await send({"type": "http.response.body", "body": body})


def _path_from(scope: Scope) -> str:
    """The path as it was sent, below `root_path`."""
    path, root = scope["path"], scope.get("root_path", "").rstrip("/")
    raw = (scope.get("raw_path") or b"").decode(errors="replace").partition("?")[0]
    # Servers differ on whether `path` holds the root, and middleware may have rewritten it.
    is_below_root = bool(root) and (path == root or path.startswith(f"{root}/"))
    if is_below_root:
        path, raw = path.removeprefix(root), raw.removeprefix(root)
    return raw if unquote(raw) == path else quote(path, errors="replace")
