"""The quota as ASGI middleware, for FastAPI, Starlette and the like."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from tierline.adapters.answering import Answering
from tierline.adapters.asgi_protocol import (
    App,
    HangUpWatch,
    Receive,
    Scope,
    Send,
    decoded,
    encoded,
    serve_lifespan,
)
from tierline.adapters.front import Front
from tierline.adapters.hosted_console import console_module
from tierline.adapters.outer import drop_earlier_decision, put_in_state
from tierline.adapters.peers import set_asgi_peer
from tierline.adapters.workers import Workers
from tierline.answers import Answer
from tierline.customer.calls import Endpoint
from tierline.limiter import Limiter
from tierline.policy.routes import Rule
from tierline.request import Request
from tierline.user import Identified

if TYPE_CHECKING:
    from tierline.console.access import Authorize

__all__ = ["QuotaMiddleware", "admin_app"]

_POLICY_VIOLATION = 1008  # a WebSocket's code for closing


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
        self._answering: set[Answering] = set()
        django = sys.modules.get("django.core.handlers.asgi")
        self._is_django = bool(django and isinstance(app, django.ASGIHandler))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await serve_lifespan(partial(self._app, scope), receive, send, self._finish)
        elif scope["type"] in ("http", "websocket"):
            await self._serve(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        drop_earlier_decision(scope)
        request, is_socket = self._request_from(scope), scope["type"] == "websocket"
        route = self._front.rule_for(request) if is_socket else self._front.route_for(request)
        if too_busy := await self._workers.ask_for_user(request, route, scope):
            await _refuse(too_busy, scope, receive, send)
            return
        if isinstance(route, Endpoint):
            if (body := await _body_from(receive, route.max_body)) is not None:
                await _send(await self._workers.answer(route, request, body), send)
            return
        exchange = await self._workers.admit(request, route)
        put_in_state(scope, exchange.decision)
        if exchange.decision.allowed:
            self._answering.add(answering := Answering(exchange, self._workers, receive, send))
            try:
                await answering.run(partial(self._call_app, route, scope))
            finally:
                self._answering.remove(answering)
        else:
            await _refuse(self._front.refusal(exchange), scope, receive, send)

    def _call_app(self, rule: Rule, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if self._is_django and rule.settles:
            watch = HangUpWatch(receive, send, delays_a_hang_up=True)
            receive, send = watch.receive, watch.send
        return self._app(scope, receive, send)

    async def _finish(self) -> None:
        await asyncio.gather(*(each.cut_short() for each in list(self._answering)))
        await self._workers.finish()

    def _request_from(self, scope: Scope) -> Request:
        request = Request(
            scope.get("method", "GET"), _path_from(scope), "", decoded(scope["headers"])
        )
        set_asgi_peer(request, scope, self._front.limiter.policy.addresses)
        request.mount = scope.get("root_path", "").rstrip("/")
        request.query = scope.get("query_string", b"").decode("latin-1")
        request.is_https = scope.get("scheme") in ("https", "wss")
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
    app: App = console_module(authorize).console(limiter, authorize)
    return app


async def _send(answer: Answer, send: Send, kind: str = "http.response") -> None:
    body = answer.body.encode()
    lines = encoded([*answer.headers.items(), ("Content-Length", str(len(body)))])
    await send({"type": f"{kind}.start", "status": answer.status, "headers": lines})
    await send({"type": f"{kind}.body", "body": body})


async def _refuse(answer: Answer, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "http":
        await _send(answer, send)
    elif (await receive())["type"] != "websocket.connect":
        return
    elif "websocket.http.response" in (scope.get("extensions") or ()):
        await _send(answer, send, "websocket.http.response")
    else:
        await send({"type": "websocket.close", "code": _POLICY_VIOLATION})


def _path_from(scope: Scope) -> str:
    """The path as it was sent, below `root_path`."""
    path, root = scope["path"], scope.get("root_path", "").rstrip("/")
    raw = (scope.get("raw_path") or b"").decode(errors="replace").partition("?")[0]
    # Servers differ on whether `path` holds the root, and middleware may have rewritten it.
    is_below_root = bool(root) and (path == root or path.startswith(f"{root}/"))
    if is_below_root:
        path, raw = path.removeprefix(root), raw.removeprefix(root)
    return raw if unquote(raw) == path else quote(path, errors="replace")
