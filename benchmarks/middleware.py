"""The time that QuotaMiddleware adds to a FastAPI request, beside slowapi on the same Redis."""

import asyncio
import os
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import NamedTuple

import jwt
import slowapi
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from slowapi.middleware import SlowAPIASGIMiddleware, SlowAPIMiddleware

from benchmarks.report import conclude, print_table, sized
from tests.support.builders import JWT_SECRET, bearer, policy_text
from tests.support.servers import RedisServer
from tierline import Limiter
from tierline.asgi import Message, QuotaMiddleware

ROUNDS = 120
BATCH = 16  # requests to one app before the next has its turn
QUOTA = "1000000/day"
PATH = "/api/search"
BARE, OURS = "no limiter", "tierline"

Headers = list[tuple[bytes, bytes]]


class Buckets(NamedTuple):
    name: str
    is_signed_in: bool
    is_concurrent: bool


LOADS = (
    Buckets("Anonymous", is_signed_in=False, is_concurrent=False),
    Buckets("Signed in", is_signed_in=True, is_concurrent=False),
    Buckets(f"Anonymous, {BATCH} at once", is_signed_in=False, is_concurrent=True),
)


def main() -> None:
    os.environ["TIERLINE_JWT_SECRET"] = JWT_SECRET
    os.environ.pop("TIERLINE_JWT_SECRET_ARN", None)
    with tempfile.TemporaryDirectory() as folder:
        redis = RedisServer(folder).start()
        try:
            apps = {BARE: _app(), OURS: _tierline_app(redis.url, Path(folder))}
            apps |= _slowapi_apps(redis.url)
            columns = [asyncio.run(_added_times(apps, load)) for load in LOADS]
        finally:
            redis.stop()

    print_table(
        ["Added to a request", *(load.name for load in LOADS)],
        ([name, *(f"{added[name] * 1e6:.0f} µs" for added in columns)] for name in columns[0]),
    )
    ours = columns[0].pop(OURS)
    ratio = ours / min(columns[0].values())
    print(f"slowapi {version('slowapi')}, FastAPI {version('fastapi')}.\n")
    target = f"no slower than slowapi's quickest mode for an anonymous caller ({ratio:.2f} of it)"
    conclude({target: ratio <= 1})


def _app(decorate: Callable[[Callable], Callable] = lambda endpoint: endpoint) -> FastAPI:
    async def search(request: Request) -> JSONResponse:
        return JSONResponse({"results": []})

    app = FastAPI()
    app.get(PATH)(decorate(search))
    return app


def _tierline_app(redis_url: str, folder: Path) -> FastAPI:
    policy = folder / "tierline.toml"
    policy.write_text(policy_text(plans={"anon": {"quota": QUOTA}, "free": {"quota": QUOTA}}))
    app = _app()
    app.add_middleware(QuotaMiddleware, limiter=Limiter.from_file(policy, store=redis_url))
    return app


def _slowapi_apps(redis_url: str) -> dict[str, FastAPI]:
    def limiter(**limits: list[str]) -> slowapi.Limiter:
        return slowapi.Limiter(
            _caller, storage_uri=redis_url, strategy="fixed-window", headers_enabled=True, **limits
        )

    apps = {"slowapi, decorator": _app(limiter().limit(QUOTA))}
    for middleware in (SlowAPIASGIMiddleware, SlowAPIMiddleware):
        app = apps[f"slowapi, `{middleware.__name__}`"] = _app()
        app.state.limiter = limiter(default_limits=[QUOTA])
        app.add_middleware(middleware)
    return apps


def _caller(request: Request) -> str:
    if token := request.headers.get("authorization", "").removeprefix("Bearer "):
        return jwt.decode(token, JWT_SECRET, algorithms=["HS256"])["sub"]
    return request.client.host


async def _added_times(apps: dict[str, FastAPI], load: Buckets) -> dict[str, float]:
    headers = [(b"host", b"api.example.com"), (b"accept", b"*/*"), (b"user-agent", b"benchmark")]
    if load.is_signed_in:
        headers.append((b"authorization", bearer("42").encode()))
    times: dict[str, list[float]] = {name: [] for name in apps}
    for _ in range(sized(ROUNDS)):
        for name, app in apps.items():
            requests = (_get(app, headers, is_limited=name != BARE) for _ in range(BATCH))
            if load.is_concurrent:
                started = time.perf_counter()
                await asyncio.gather(*requests)
                times[name].append((time.perf_counter() - started) / BATCH)
            else:
                times[name] += [await request for request in requests]
    bare = median(times.pop(BARE))
    return {name: median(seconds) - bare for name, seconds in times.items()}


async def _get(app: FastAPI, headers: Headers, is_limited: bool) -> float:
    """Calls the app as a server would, and returns the seconds that it took."""
    scope = {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.4"},
        "method": "GET",
        "path": PATH,
        "raw_path": PATH.encode(),
        "query_string": b"q=coffee",
        "headers": headers,
        "client": ("203.0.113.7", 50000),
    }
    sent: list[Message] = []

    async def receive() -> Message:
        return {"type": "http.request", "body": b""}

    async def send(message: Message) -> None:
        sent.append(message)

    started = time.perf_counter()
    await app(scope, receive, send)
    seconds = time.perf_counter() - started
    was_counted = b"x-ratelimit-remaining" in dict(sent[0]["headers"])
    if sent[0]["status"] != 200 or was_counted != is_limited:
        raise RuntimeError(f"A request was not served and counted: {sent[0]}")
    return seconds
