"""The parts of WSGI that more than one adapter speaks."""

import sys
from collections.abc import Iterable, Iterator
from urllib.parse import quote
from wsgiref.types import WSGIEnvironment

from tierline.adapters.exchange import CUT_SHORT, Exchange
from tierline.request import Request

_UNESCAPED = "/:@!$&'()*+,;="  # what clients leave as it is in a path


class WatchedBody:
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


def request_from(environ: WSGIEnvironment) -> Request:
    """The path is the one that the app routes by: below `SCRIPT_NAME`, after any rewrite."""
    lines = [(name[5:].replace("_", "-"), v) for name, v in environ.items() if name[:5] == "HTTP_"]
    path, mount = escaped(environ.get("PATH_INFO", "")), environ.get("SCRIPT_NAME", "")
    request = Request(environ["REQUEST_METHOD"], path, environ.get("REMOTE_ADDR") or "", lines)
    # No server appends its peer to X-Forwarded-For, but ProxyFix and the like copy from there.
    request.address_is_copied = True
    request.mount = mount and escaped(mount).rstrip("/")
    request.query = environ.get("QUERY_STRING", "")
    request.is_https = environ.get("wsgi.url_scheme") == "https"
    return request


def escaped(path: str, encoding: str = "latin-1") -> str:
    """WSGI gives bytes as Latin-1."""
    return quote(path, _UNESCAPED, encoding, "replace")
