"""The quota as ASGI middleware, for FastAPI, Starlette and the like."""

import asyncio
import contextvars
import json
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from tierline.accounts.callback import app_loop
from tierline.adapters import answers
from tierline.decision import Decision
from tierline.limiter import Limiter
from tierline.request import Request
from tierline.runtime.threads import Threads

__all__ = ["QuotaMiddleware"]

T = TypeVar("T")
Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

_THREADS = 32


class QuotaMiddleware:
    """Handlers find the decision in `request.state.tierline`."""

    def __init__(self, app: App, limiter: Limiter) -> None:
        self._app = app
        self._limiter = limiter
        # Its own threads: slow handlers must not starve it, nor a slow store them.
        self._threads = Threads(_THREADS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        decision = await self._off_the_loop(self._limiter.decide, self._request_from(scope))
        if decision.allowed:
            scope.setdefault("state", {})["tierline"] = decision
            await self._serve(decision, scope, receive, send)
        else:
            await self._refuse(decision, send)

    async def _serve(self, decision: Decision, scope: Scope, receive: Receive, send: Send) -> None:
        # An error after the whole answer, or after the caller hung up, earns no refund.
        is_over = False

        async def send_with_headers(message: Message) -> None:
            nonlocal decision, is_over
            if message["type"] == "http.response.start":
                if message["status"] >= 500:
                    decision = await self._off_the_loop(self._limiter.refund, decision)
                ours = _encoded(answers.headers_from(answers.context_of(decision)))
                message = {**message, "headers": [*message.get("headers", ()), *ours]}
            try:
                await send(message)
            except OSError:
                is_over = True
                raise
            if message["type"] == "http.response.body" and not message.get("more_body"):
                is_over = True

        async def receive_and_watch() -> Message:
            nonlocal is_over
            message = await receive()
            is_over = is_over or message["type"] == "http.disconnect"
            return message

        try:
            await self._app(scope, receive_and_watch, send_with_headers)
        except Exception:
            if not is_over:
                await self._off_the_loop(self._limiter.refund, decision)
            raise

    async def _refuse(self, decision: Decision, send: Send) -> None:
        body = json.dumps(answers.refusal_body(decision, self._limiter.policy)).encode()
        headers = _encoded(answers.refusal_headers(decision) | {"Content-Length": str(len(body))})
        await send({"type": "http.response.start", "status": decision.status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    def _request_from(self, scope: Scope) -> Request:
        address, port = scope.get("client") or ("", 0)
        lines = ((key.decode("latin-1"), text.decode("latin-1")) for key, text in scope["headers"])
        request = Request(scope["method"], _path_from(scope), address or "", lines)
        # With port 0, uvicorn has taken the address from the header. It is not the proxy's, and
        # passing over it as a hop would reach what the caller wrote.
        counts_hops = self._limiter.policy.addresses.trusted_hops
        if counts_hops and not port and request.headers.all("x-forwarded-for"):
            request.address = ""
        return request

    def _off_the_loop(self, call: Callable[[T], Decision], argument: T) -> Awaitable[Decision]:
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        context.run(app_loop.set, loop)
        return self._threads.run(lambda: context.run(call, argument))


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
