"""The quota as ASGI middleware, for FastAPI, Starlette and the like."""

import json
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any
from urllib.parse import quote, unquote

from tierline.adapters import answers
from tierline.adapters.hang_ups import Connection, Message, Receive
from tierline.adapters.peers import set_asgi_peer
from tierline.adapters.workers import Workers
from tierline.decision import Decision
from tierline.limiter import Limiter
from tierline.request import Request

__all__ = ["QuotaMiddleware"]

Scope = MutableMapping[str, Any]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]


class QuotaMiddleware:
    """Handlers find the decision in `request.state.tierline`."""

    def __init__(self, app: App, limiter: Limiter) -> None:
        self._app = app
        self._limiter = limiter
        self._workers = Workers(limiter)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        decision = await self._workers.decide(self._request_from(scope))
        if decision.allowed:
            scope.setdefault("state", {})["tierline"] = decision
            await self._serve(decision, scope, receive, send)
        else:
            await self._refuse(decision, send)

    async def _serve(self, decision: Decision, scope: Scope, receive: Receive, send: Send) -> None:
        connection = Connection(receive)

        async def refund() -> None:
            nonlocal decision
            if decision._counted and not await connection.has_hung_up():
                decision = await self._workers.run(lambda: self._limiter.refund(decision))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                if message["status"] >= 500:
                    await refund()
                ours = _encoded(answers.headers_from(answers.context_of(decision)))
                message = {**message, "headers": [*message.get("headers", ()), *ours]}
            try:
                await send(message)
            except OSError:
                connection.is_closed = True
                raise
            if message["type"] == "http.response.body" and not message.get("more_body"):
                connection.is_closed = True  # an error after the whole answer earns no refund

        try:
            await self._app(scope, connection.receive, send_with_headers)
        except Exception:
            await refund()
            raise
        finally:
            connection.stop_listening()

    async def _refuse(self, decision: Decision, send: Send) -> None:
        body = json.dumps(answers.refusal_body(decision, self._limiter.policy)).encode()
        headers = _encoded(answers.refusal_headers(decision) | {"Content-Length": str(len(body))})
        await send({"type": "http.response.start", "status": decision.status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    def _request_from(self, scope: Scope) -> Request:
        lines = ((key.decode("latin-1"), text.decode("latin-1")) for key, text in scope["headers"])
        request = Request(scope["method"], _path_from(scope), "", lines)
        set_asgi_peer(request, scope, self._limiter.policy.addresses)
        return request


def _path_from(scope: Scope) -> str:
    """The path as it was sent, below `root_path`."""
    path, root = scope["path"], scope.get("root_path", "").rstrip("/")
    raw = (scope.get("raw_path") or b"").decode(errors="replace").partition("?")[0]
    # Servers differ on whether `path` holds the root, and middleware may have rewritten it.
    is_below_root = bool(root) and (path == root or path.startswith(f"{root}/"))
    if is_below_root:
        path, raw = path.removeprefix(root), raw.removeprefix(root)
    return raw if unquote(raw) == path else quote(path, errors="replace")


def _encoded(headers: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode(), value.encode()) for name, value in headers.items()]
