"""The quota as WSGI middleware, for Flask, Django and the like."""

import sys
from collections.abc import Callable, Iterable, Iterator
from http import HTTPStatus
from typing import Any
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from tierline.adapters.exchange import CUT_SHORT, Exchange
from tierline.adapters.front import Front
from tierline.answers import Answer
from tierline.customer.calls import Endpoint
from tierline.limiter import Limiter
from tierline.request import Request
from tierline.user import Identified

__all__ = ["QuotaMiddleware"]

_UNESCAPED = "/:@!$&'()*+,;="  # what clients leave as it is in a path


class QuotaMiddleware:
    """Views find the decision in `environ["tierline"]`.

    `identify` takes the environ, and returns the app's own user or None. The customer's own
    routes are served under `account`, webhooks under `webhooks` and the limit page at `limit_page`.
    Pages on `allowed_origins` can read those routes, and a refusal.
    """

    def __init__(
        self,
        app: WSGIApplication,
        limiter: Limiter,
        *,
        identify: Callable[[WSGIEnvironment], Identified] | None = None,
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

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        front, request = self._front, _request_from(environ)
        front.ask_for_user(request, route := front.route_for(request), environ)
        if isinstance(route, Endpoint):
            answer = route.answer_for(request, _body_from(environ, route.max_body))
            return _send(answer, environ, start_response)
        exchange = front.admit(request, route)
        environ["tierline"] = exchange.decision
        if not exchange.decision.allowed:
            return _send(front.refusal(exchange), environ, start_response)

        def start_with_headers(
            status: str, lines: list[tuple[str, str]], exc_info: Any = None
        ) -> Callable[[bytes], object]:
            changes = exchange.answer(int(status[:3]), lines)
            return start_response(status, changes.applied_to(lines), exc_info)

        try:
            body = self._app(environ, start_with_headers)
        except BaseException:  # gunicorn ends a worker that has timed out with SystemExit
            exchange.answer(CUT_SHORT)
            exchange.end()
            raise
        if not _is_ready(body):
            return _WatchedBody(body, exchange)
        exchange.end()
        return body


class _WatchedBody:
    """Passes each chunk on as it comes. A hang-up shows only as `close`, which earns nothing."""

    def __init__(self, body: Iterable[bytes], exchange: Exchange) -> None:
        self._body = body
        self._exchange = exchange
        self._is_whole = False

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._body:  # noqa: UP028 (`yield from` would close the body twice)
                yield chunk
        except GeneratorExit:
            raise
        except BaseException:
            self._exchange.answer(CUT_SHORT)
            raise
        self._is_whole = True

    def close(self) -> None:
        # The server was ended while it was sending a chunk, and closes the body on its way out.
        if not self._is_whole and isinstance(sys.exception(), SystemExit | KeyboardInterrupt):
            self._exchange.answer(CUT_SHORT)
        try:
            if close := getattr(self._body, "close", None):
                close()
        finally:
            self._exchange.end()


def _is_ready(body: Iterable[bytes]) -> bool:
    """Servers measure a list, and send a file by a faster way, only if they get it unwrapped."""
    return isinstance(body, list | tuple) or hasattr(body, "filelike") or hasattr(body, "fileno")


def _body_from(environ: WSGIEnvironment, most: int) -> bytes:
    """At most one byte more than `most`. Reading past the body's end may block for good."""
    if (length := environ.get("CONTENT_LENGTH", "")).isdecimal():
        size = min(int(length[:20]), most + 1)
    else:
        size = most + 1 if environ.get("wsgi.input_terminated") else 0  # as for a chunked body
    return bytes(environ["wsgi.input"].read(size))


def _send(answer: Answer, environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    body = answer.body.encode()
    lines = [*answer.headers.items(), ("Content-Length", str(len(body)))]
    start_response(f"{answer.status} {HTTPStatus(answer.status).phrase}", lines)
    return [] if environ["REQUEST_METHOD"] == "HEAD" else [body]


def _request_from(environ: WSGIEnvironment) -> Request:
    """The path is the one that the app routes by: below `SCRIPT_NAME`, after any rewrite."""
    lines = [(name[5:].replace("_", "-"), v) for name, v in environ.items() if name[:5] == "HTTP_"]
    path, mount = _escaped(environ.get("PATH_INFO", "")), environ.get("SCRIPT_NAME", "")
    request = Request(environ["REQUEST_METHOD"], path, environ.get("REMOTE_ADDR") or "", lines)
    # No server appends its peer to X-Forwarded-For, but ProxyFix and the like copy from there.
    request.address_is_copied = True
    request.mount = mount and _escaped(mount).rstrip("/")
    request.query = environ.get("QUERY_STRING", "")
    request.is_https = environ.get("wsgi.url_scheme") == "https"
    return request


def _escaped(path: str) -> str:
    return quote(path, _UNESCAPED, "latin-1", "replace")  # WSGI gives bytes as Latin-1
