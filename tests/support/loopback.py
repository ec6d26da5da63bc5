"""A stand-in for another service, on a port of its own."""

import json
from contextlib import contextmanager

import anyio.to_thread

from tierline_cli.local.http import HttpResponse, as_asgi, listen, serving


@contextmanager
def loopback(app):
    """Yields the URL. An app that raises ConnectionError hangs up without an answer."""
    answer = as_asgi(app)

    async def answer_or_hang_up(scope, receive, send):
        anyio.to_thread.current_default_thread_limiter().total_tokens = 1000  # many may hang
        try:
            await answer(scope, receive, send)
        except ConnectionError:
            send.__self__.transport.abort()  # ASGI has no message for this
            await receive()  # returns once uvicorn knows, so that it logs nothing

    with serving(answer_or_hang_up, listen()) as url:
        yield url


def serving_json(by_path):
    """Any other path gets 404. The mapping can be changed while it serves."""

    def app(request):
        found = by_path.get(request.path)
        return HttpResponse(200 if found else 404, {}, json.dumps(found or {}).encode())

    return loopback(app)
