"""Who may use the console, and from which pages."""

import inspect
from collections.abc import Awaitable, Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from tierline.accounts.arguments import MAX_NAME

Authorize = Callable[[Request], str | Awaitable[str | None] | None]


async def operator_of(request: Request, authorize: Authorize) -> str | None:
    answer = await run_in_threadpool(authorize, request)  # it may block, on a database
    name = await answer if inspect.isawaitable(answer) else answer
    if name and not isinstance(name, str):
        raise TypeError(f"authorize must return the operator's name or None, not {name!r:.60}.")
    return name[:MAX_NAME] if name else None


def comes_from_own_page(request: Request) -> bool:
    """By what the browser says, which no page can alter.

    Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback. It is asked first because it
    also holds behind a proxy that rewrites `Host`.
    """
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    origin = request.headers.get("origin", "").partition("://")[2]
    return bool(origin) and origin == request.headers.get("host")
