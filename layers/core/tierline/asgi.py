"""The quota as ASGI middleware, for FastAPI, Starlette and the like."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, MutableMapping
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from tierline.adapters import answers
from tierline.adapters.bills import RAISED, Bill
from tierline.adapters.hang_ups import Connection, Message, Receive
from tierline.adapters.peers import set_asgi_peer
from tierline.adapters.redirects import Target
from tierline.adapters.workers import Workers
from tierline.customer.origins import Origins
from tierline.errors import SettingsError
from tierline.limiter import Limiter
from tierline.request import Headers, Request

if TYPE_CHECKING:
    from tierline.console.access import Authorize

__all__ = ["QuotaMiddleware", "admin_app"]

Scope = MutableMapping[str, Any]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]


class QuotaMiddleware:
    """Handlers find the decision in `request.state.tierline`.

    It serves the customer's own routes under `account`, and the payment webhooks under `webhooks`.
    Pages on `allowed_origins` can read those routes, and a refusal.
    """

    def __init__(
        self,
        app: App,
        limiter: Limiter,
        *,
        account: str | None = None,
        webhooks: str | None = None,
        allowed_origins: str | Iterable[str] | None = None,
    ) -> None:
        self._app = app
        self._limiter = limiter
        self._workers = Workers(limiter)
        self._origins = Origins(allowed_origins)
        self._mounts = None
        if account is not None or webhooks is not None:
            from tierline.customer.mounts import Mounts

            self._mounts = Mounts(limiter, account, webhooks, self._origins.named)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            receive = partial(self._flushing_at_shutdown, receive)
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        target = self._target_from(scope)
        if self._mounts and (route := self._mounts.find(target.request.path)):
            if (body := await _body_from(receive, route.max_body)) is not None:
                answer = partial(route.answer_for, target, body, scope.get("scheme") == "https")
                await _send(*await self._workers.run_apart(answer), send)
            return
        decision = await self._workers.decide(target.request)
        if decision.allowed:
            scope.setdefault("state", {})["tierline"] = decision
            await self._serve(Bill(self._limiter, decision, target), scope, receive, send)
        else:
            cors = self._origins.cors_headers(target.request)
            await _send(*answers.refusal(decision, self._limiter.policy, cors), send)

    async def _flushing_at_shutdown(self, receive: Receive) -> Message:
        """uvicorn ends by the signal that stopped it, so nothing runs at exit."""
        if (message := await receive())["type"] == "lifespan.shutdown":
            await self._workers.run(self._limiter.flush)
        return message

    async def _serve(self, bill: Bill, scope: Scope, receive: Receive, send: Send) -> None:
        connection = Connection(receive)

        async def correct(status: int, headers: Headers) -> None:
            is_refunded = bill.earns_refund(status, headers) and not await connection.has_hung_up()
            if correction := bill.correction(headers, is_refunded):
                await self._workers.run(correction)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                lines = _decoded(message.get("headers", ()))
                await correct(message["status"], headers := Headers(lines))
                lines = bill.header_changes(headers).applied_to(lines)
                message = {**message, "headers": _encoded(lines)}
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
            await correct(RAISED, Headers())
            raise
        finally:
            connection.stop_listening()

    def _target_from(self, scope: Scope) -> Target:
        request = Request(scope["method"], _path_from(scope), "", _decoded(scope["headers"]))
        set_asgi_peer(request, scope, self._limiter.policy.addresses)
        query = scope.get("query_string", b"").decode("latin-1")
        return Target(request, scope.get("root_path", "").rstrip("/"), query)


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


async def _send(status: int, headers: Mapping[str, str], text: str, send: Send) -> None:
    body = text.encode()
    lines = _encoded([*headers.items(), ("Content-Length", str(len(body)))])
    await send({"type": "http.response.start", "status": status, "headers": lines})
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


def _decoded(lines: Iterable[tuple[bytes, bytes]]) -> list[tuple[str, str]]:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in lines]


def _encoded(lines: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1").lower(), value.encode("latin-1")) for name, value in lines]
