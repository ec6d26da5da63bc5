"""The quota as WSGI middleware, for Flask, Django and the like."""

from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from tierline.adapters.front import Front
from tierline.adapters.wsgi_protocol import WatchedBody, request_from
from tierline.answers import Answer
from tierline.customer.calls import Endpoint
from tierline.limiter import Limiter
from tierline.user import Identified

__all__ = ["QuotaMiddleware"]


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
        front, request = self._front, request_from(environ)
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
            exchange.cut_short()
            raise
        if not _is_ready(body):
            return WatchedBody(body, exchange)
        exchange.end()
        return body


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
