"""A function from a request to a response, and uvicorn to serve it on loopback."""

import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import uvicorn
from starlette.concurrency import run_in_threadpool
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import request_response
from starlette.types import ASGIApp

from tierline.errors import TierlineError

MAX_BODY_BYTES = 10 * 1024 * 1024  # API Gateway's own limit
LOOPBACK_ONLY = "Open this page at 127.0.0.1 or localhost."


class HttpRequest(NamedTuple):
    method: str
    path: str  # as it was sent, with its escapes and dots
    query: str
    headers: list[tuple[str, str]]
    body: bytes
    address: str

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name.lower()), "")


class HttpResponse(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes = b""


App = Callable[[HttpRequest], HttpResponse]


def as_asgi(app: App) -> ASGIApp:
    async def answer(request: Request) -> Response:
        scope = request.scope
        path, query = scope["raw_path"].decode(), scope["query_string"].decode()
        # ASGI lowers the names, but a backend may look for `Authorization` as clients write it.
        lines = [(name.title(), value) for name, value in request.headers.items()]
        asked = HttpRequest(
            request.method, path, query, lines, await request.body(), scope["client"][0]
        )
        status, headers, body = await run_in_threadpool(app, asked)
        sent = {
            name: " ".join(value.split()).encode().decode("latin-1")
            for name, value in headers.items()
            if name.lower() != "content-length"
        }
        return Response(b"" if status in (204, 304) else body, status, sent)

    return RequestBodyLimitMiddleware(request_response(answer), MAX_BODY_BYTES)


def names_loopback(host: str) -> bool:
    """A site that points its own name at 127.0.0.1 must not be able to read what is served."""
    return host.partition(":")[0] in ("127.0.0.1", "localhost")


def listen(port: int = 0) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        fix = "Choose another with --port."
        raise TierlineError(f"Cannot listen on port {port}: {error.strerror}. {fix}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or an answer takes 40 ms
    return listener


@contextmanager
def serving(app: ASGIApp, listener: socket.socket) -> Iterator[str]:
    """Yields the server's URL. Leaving does not wait for a request that hangs."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        proxy_headers=False,  # whom to believe is for the policy to say
        timeout_keep_alive=3600,
    )
    server, port = uvicorn.Server(config), listener.getsockname()[1]
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        server.should_exit = True
