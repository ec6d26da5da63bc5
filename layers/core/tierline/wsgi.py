"""The quota as WSGI middleware, for Flask, Django and the like."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from tierline.adapters import answers
from tierline.adapters.bills import RAISED, Bill
from tierline.adapters.redirects import Target
from tierline.customer.origins import Origins
from tierline.limiter import Limiter
from tierline.request import Request

__all__ = ["QuotaMiddleware"]

_UNESCAPED = "/:@!$&'()*+,;="  # what clients leave as it is in a path


class QuotaMiddleware:
    """Views find the decision in `environ["tierline"]`.

    It serves the customer's own routes under `account`, and the payment webhooks under `webhooks`.
    Pages on `allowed_origins` can read those routes, and a refusal.
    """

    def __init__(
        self,
        app: WSGIApplication,
        limiter: Limiter,
        *,
        account: str | None = None,
        webhooks: str | None = None,
        allowed_origins: str | Iterable[str] | None = None,
    ) -> None:
        self._app = app
        self._limiter = limiter
        self._origins = Origins(allowed_origins)
        self._mounts = None
        if account is not None or webhooks is not None:
            from tierline.customer.mounts import Mounts

            self._mounts = Mounts(limiter, account, webhooks, self._origins.named)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        target = _target_from(environ)
        if self._mounts and (route := self._mounts.find(target.request.path)):
            body = _body_from(environ, route.max_body)
            answer = route.answer_for(target, body, environ.get("wsgi.url_scheme") == "https")
            return _send(*answer, environ, start_response)
        decision = environ["tierline"] = self._limiter.decide(target.request)
        if decision.allowed:
            return self._serve(Bill(self._limiter, decision, target), environ, start_response)
        cors = self._origins.cors_headers(target.request)
        return _send(
            *answers.refusal(decision, self._limiter.policy, cors), environ, start_response
        )

    def _serve(
        self, bill: Bill, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        def start_with_headers(
            status: str, lines: list[tuple[str, str]], exc_info: Any = None
        ) -> Callable[[bytes], object]:
            changes = bill.close(int(status[:3]), lines)
            return start_response(status, changes.applied_to(lines), exc_info)

        try:
            body = self._app(environ, start_with_headers)
        except Exception:
            bill.close(RAISED)
            raise
        return body if _is_ready(body) else _WatchedBody(body, bill)


class _WatchedBody:
    """Passes each chunk on as it comes. A hang-up shows only as `close`, which earns nothing."""

    def __init__(self, body: Iterable[bytes], bill: Bill) -> None:
        self._body = body
        self._bill = bill

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._body:  # noqa: UP028 (`yield from` would close the body twice)
                yield chunk
        except Exception:
            self._bill.close(RAISED)
            raise

    def close(self) -> None:
        if close := getattr(self._body, "close", None):
            close()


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


def _send(
    status: int,
    headers: Mapping[str, str],
    text: str,
    environ: WSGIEnvironment,
    start_response: StartResponse,
) -> list[bytes]:
    body = text.encode()
    lines = [*headers.items(), ("Content-Length", str(len(body)))]
    start_response(f"{status} {HTTPStatus(status).phrase}", lines)
    return [] if environ["REQUEST_METHOD"] == "HEAD" else [body]


def _target_from(environ: WSGIEnvironment) -> Target:
    """The path is the one that the app routes by: below `SCRIPT_NAME`, after any rewrite."""
    lines = (
        (name[5:].replace("_", "-"), value)
        for name, value in environ.items()
        if name.startswith("HTTP_")
    )
    path, mount = _escaped(environ.get("PATH_INFO", "")), _escaped(environ.get("SCRIPT_NAME", ""))
    request = Request(environ["REQUEST_METHOD"], path, environ.get("REMOTE_ADDR") or "", lines)
    # No server appends its peer to X-Forwarded-For, but ProxyFix and the like copy from there.
    request.address_is_copied = True
    return Target(request, mount.rstrip("/"), environ.get("QUERY_STRING", ""))


def _escaped(path: str) -> str:
    return quote(path, _UNESCAPED, "latin-1", "replace")  # WSGI gives bytes as Latin-1
