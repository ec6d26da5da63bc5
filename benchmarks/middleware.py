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

from benchmarks.report import at_most, conclude, print_table, sized
from benchmarks.worker import Worker
from tests.support.builders import JWT_SECRET, bearer, policy_text
from tests.support.servers import RedisServer
from tierline import Limiter
from tierline.adapters.asgi_protocol import Message
from tierline.asgi import QuotaMiddleware

ROUNDS = 80
DELAY = 0.001  # seconds added to each call to Redis
BATCH = 16  # requests to one app before the next has its turn
QUOTA = "1000000/day"
PATH = "/api/search"
BARE, OURS = "no limiter", "tierline"

Headers = list[tuple[bytes, bytes]]


class Load(NamedTuple):
    name: str
    is_signed_in: bool
    at_once: int
    is_delayed: bool = False


class Added(NamedTuple):
    """Seconds for one request, beyond what the app takes with no limiter."""

    elapsed: float
    cpu: float


LOADS = (
    Load(f"Anonymous, {BATCH} at once, 1 ms away", False, BATCH, is_delayed=True),
    Load(f"Signed in, {BATCH} at once, 1 ms away", True, BATCH, is_delayed=True),
    Load(f"Anonymous, {BATCH} at once, loopback", False, BATCH),
    Load("Anonymous, one at a time, loopback", False, 1),
    Load("Signed in, one at a time, loopback", True, 1),
)


def main() -> None:
    os.environ["TIERLINE_JWT_SECRET"] = JWT_SECRET
    os.environ.pop("TIERLINE_JWT_SECRET_ARN", None)
    with tempfile.TemporaryDirectory() as folder, Worker("benchmarks.delay") as relay:
        redis = RedisServer(folder).start()
        try:
            delayed_url = f"redis://127.0.0.1:{relay.ask(port=redis.port, seconds=DELAY)}"
            near, far = (_apps(url, Path(folder)) for url in (redis.url, delayed_url))
            times = {
                load: asyncio.run(_added_times(far if load.is_delayed else near, load))
                for load in LOADS
            }
        finally:
            redis.stop()

    ratios = {load: _of_quickest_rival(added) for load, added in times.items()}
    print_table(
        ["Added time (CPU time)", *times[LOADS[0]], "Of slowapi's best"],
        (
            [
                load.name,
                *(f"{each.elapsed * 1e6:.0f} ({each.cpu * 1e6:.0f}) µs" for each in added.values()),
                "{:.2f} ({:.2f})".format(*ratios[load]),
            ]
            for load, added in times.items()
        ),
    )
    print(f"slowapi {version('slowapi')}, FastAPI {version('fastapi')}.\n")
    conclude(
        dict(
            at_most(f'"{load.name}"', ratios[load].elapsed, 1, "slowapi's quickest mode")
            for load in LOADS
            if load.is_delayed
        )
    )


def _of_quickest_rival(added: dict[str, Added]) -> Added:
    rivals = [times for name, times in added.items() if name != OURS]
    return Added(
        added[OURS].elapsed / min(each.elapsed for each in rivals),
        added[OURS].cpu / min(each.cpu for each in rivals),
    )


def _apps(redis_url: str, folder: Path) -> dict[str, FastAPI]:
    return {BARE: _app(), OURS: _tierline_app(redis_url, folder)} | _slowapi_apps(redis_url)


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


async def _added_times(apps: dict[str, FastAPI], load: Load) -> dict[str, Added]:
    headers = [(b"host", b"api.example.com"), (b"accept", b"*/*"), (b"user-agent", b"benchmark")]
    if load.is_signed_in:
        headers.append((b"authorization", bearer("42").encode()))
    batches: dict[str, list[tuple[float, float]]] = {name: [] for name in apps}
    for _ in range(sized(ROUNDS)):
        for name, app in apps.items():
            started, cpu_before = time.perf_counter(), time.process_time()
            for _ in range(BATCH // load.at_once):
                await asyncio.gather(
                    *(_get(app, headers, name != BARE) for _ in range(load.at_once))
                )
            batches[name].append((time.perf_counter() - started, time.process_time() - cpu_before))
    medians = {name: [*map(median, zip(*each, strict=True))] for name, each in batches.items()}
    bare_elapsed, bare_cpu = medians.pop(BARE)
    return {
        name: Added((elapsed - bare_elapsed) / BATCH, (cpu - bare_cpu) / BATCH)
        for name, (elapsed, cpu) in medians.items()
    }


async def _get(app: FastAPI, headers: Headers, is_limited: bool) -> None:
    """Calls the app as a server would."""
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

    await app(scope, receive, send)
    was_counted = b"x-ratelimit-remaining" in dict(sent[0]["headers"])
    if sent[0]["status"] != 200 or was_counted != is_limited:
        raise RuntimeError(f"A request was not served and counted: {sent[0]}")
