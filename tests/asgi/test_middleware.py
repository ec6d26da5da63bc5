import asyncio
import threading
from contextlib import asynccontextmanager

import httpx
import pytest
from fastapi import BackgroundTasks, FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient
from starlette.requests import ClientDisconnect
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from tests.support.builders import ADDRESS, bearer
from tierline import Limiter
from tierline.asgi import QuotaMiddleware
from tierline.errors import StoreUnavailable

ROUTES = [{"paths": ["/api"]}, {"paths": ["/me"], "token_required": True}]


def make_app(limiter, **options):
    app = FastAPI(**options)
    app.add_middleware(QuotaMiddleware, limiter=limiter)

    @app.get("/api/search")
    def search(request: Request):
        return {"user": request.state.tierline.user}

    @app.get("/api/status/{code}")
    def status(code: int):
        return Response(status_code=code, headers={"Access-Control-Expose-Headers": "X-Theirs"})

    @app.get("/api/crash")
    def crash():
        raise RuntimeError

    @app.get("/api/crash-afterwards")
    def crash_afterwards(tasks: BackgroundTasks):
        tasks.add_task(crash)

    return app


def client_of(app, **options):
    return TestClient(app, client=(ADDRESS, 50000), raise_server_exceptions=False, **options)


def remaining(client, path="/api/search", **options):
    return client.get(path, **options).headers.get("X-RateLimit-Remaining")


def call(app, send, **scope):
    """One request, straight through ASGI."""

    async def receive():
        await asyncio.Event().wait()

    defaults = {"type": "http", "method": "GET", "headers": [], "query_string": b""}
    return app(defaults | {"asgi": {"spec_version": "2.4"}} | scope, receive, send)


def test_the_same_answers_as_the_gateway_on_every_store(deploy):
    limiter = deploy(plans={"anon": {"quota": "1/day"}}, routes=ROUTES, upgrade_url="/limite")
    client = client_of(make_app(limiter))
    allowed, denied = (client.get("/api/search", headers={"Cookie": "token=x"}) for _ in range(2))

    assert (allowed.status_code, denied.status_code) == (200, 429)
    for reply in (allowed, denied):
        quota = [reply.headers[f"X-RateLimit-{name}"] for name in ("Limit", "Remaining", "Plan")]
        assert quota == ["1", "0", "anon"]
        assert reply.headers["X-Token-Error"] == "invalid"
        assert "Retry-After" in reply.headers["Access-Control-Expose-Headers"]
    assert denied.headers["Retry-After"] == "43200"
    assert denied.json() == {
        "detail": "Request quota exceeded",
        "reason": "quota",
        "upgrade_url": "/limite",
        "token_error": "invalid",
    }
    assert client.get("/me").status_code == 401
    assert client.get("/api/search", headers={"Authorization": bearer("7")}).json() == {"user": "7"}


def test_5xx_and_errors_get_their_units_back_on_every_store(deploy):
    client = client_of(make_app(deploy(routes=ROUTES)))
    not_found = client.get("/api/status/404")
    assert not_found.headers["X-RateLimit-Remaining"] == "49"
    assert not_found.headers["Access-Control-Expose-Headers"].startswith("X-Theirs, X-RateLimit")
    assert remaining(client, "/api/status/502") == "49"
    assert client.get("/api/crash").status_code == 500
    assert client.get("/api/crash-afterwards").status_code == 200
    assert remaining(client) == "47"


class TestWithOneStore:
    @pytest.fixture
    def store(self, memory):
        return memory

    @pytest.mark.parametrize(("mode", "status"), [("allow", 200), ("deny", 503)])
    def test_a_failing_store(self, deploy, store, monkeypatch, mode, status):
        def fail(_writes):
            raise StoreUnavailable

        monkeypatch.setattr(store, "write", fail)
        reply = client_of(make_app(deploy(on_store_error=mode))).get("/api/search")
        assert (reply.status_code, reply.headers.get("X-RateLimit-Limit")) == (status, None)

    @pytest.mark.parametrize(
        "scope",
        [
            {"root_path": "/v1", "path": "/v1/api/search", "raw_path": b"/v1/api/search"},
            {"root_path": "/v1", "path": "/api/search", "raw_path": b"/api/search"},
            {"root_path": "/v1", "path": "/v1/api/search", "raw_path": b"/%761/api/search"},
            {"root_path": "/ap", "path": "/api/search"},
            {"path": "/api/search", "raw_path": b"/before/a/rewrite"},
            {"path": "/x?/../api/search", "raw_path": b"/x%3F/../api/search", "client": None},
        ],
    )
    def test_the_path_is_read_below_root_path(self, deploy, scope):
        sent = []

        async def send(message):
            sent.append(message)

        asyncio.run(call(QuotaMiddleware(Response(), deploy()), send, **scope))
        assert (b"x-ratelimit-remaining", b"49") in sent[0]["headers"]

    def test_a_server_that_rewrites_the_address_gives_a_forger_nothing(self, deploy):
        app = ProxyHeadersMiddleware(make_app(deploy(addresses={"trusted_hops": 1})), ADDRESS)
        forged = ({"X-Forwarded-For": f"192.0.2.{n}, 198.51.100.1"} for n in range(2))
        assert [remaining(client_of(app), headers=headers) for headers in forged] == ["49", "48"]

    def test_the_apps_lifespan_runs_and_its_failure_stops_the_server(self, deploy):
        starts = []

        @asynccontextmanager
        async def lifespan(_app):
            starts.append(1 / (1 - len(starts)))
            yield

        with client_of(app := make_app(deploy(), lifespan=lifespan)):
            assert starts == [1]
        with pytest.raises(ZeroDivisionError), client_of(app):
            pass

    @pytest.mark.parametrize("is_async", [False, True])
    def test_only_a_coroutine_identifies_on_the_loop(self, deploy, is_async):
        def on_which_thread(_scope):
            return threading.current_thread().name.split("_")[0]

        async def on_the_loop(scope):
            return on_which_thread(scope)

        async def send(_message):
            pass

        limiter, seen = deploy(), []
        limiter.decider.listeners.append(seen.append)
        identify = on_the_loop if is_async else on_which_thread
        app = QuotaMiddleware(Response(), limiter, identify=identify)
        asyncio.run(call(app, send, path="/api/search"))
        assert seen[0].user == (threading.current_thread().name if is_async else "tierline")

    def test_a_stream_is_not_held_back_and_hanging_up_earns_no_refund(self, deploy):
        limiter, steps = deploy(), []

        async def chunks():
            for chunk in (b"one", b"two", b"three"):
                steps.append("made")
                yield chunk

        async def send(message):
            if message.get("body") == b"two":
                raise OSError
            steps.append(message.get("body"))

        app = QuotaMiddleware(StreamingResponse(chunks()), limiter)
        with pytest.raises(ClientDisconnect):
            asyncio.run(call(app, send, path="/api/search", client=(ADDRESS, 1)))
        assert steps == [None, "made", b"one", "made"]
        assert remaining(client_of(make_app(limiter))) == "48"

    def test_the_loop_runs_on_while_the_store_is_slow(self, deploy, store, monkeypatch):
        write, entered, released = store.write, threading.Event(), threading.Event()

        def slow_write(writes):
            entered.set()
            assert released.wait(30)
            return write(writes)

        async def scenario():
            transport = httpx.ASGITransport(make_app(deploy()))
            async with httpx.AsyncClient(transport=transport, base_url="http://app") as client:
                slow = asyncio.create_task(client.get("/api/search"))
                await asyncio.to_thread(entered.wait, 30)
                assert (await client.get("/api/status/204")).status_code == 204
                released.set()
                return await slow

        monkeypatch.setattr(store, "write", slow_write)
        assert asyncio.run(scenario()).status_code == 200


@pytest.mark.parametrize("is_async", [False, True])
def test_plan_for_is_cached_until_invalidated_and_may_fail(policy_file, clock, is_async):
    plans, loops = {"42": None}, []

    async def load_plan(user):
        loops.append(asyncio.get_running_loop())
        return plans[user]

    plan_for = load_plan if is_async else plans.__getitem__
    limiter = Limiter.from_file(policy_file(), plan_for=plan_for, clock=clock)
    with client_of(make_app(limiter), headers={"Authorization": bearer("42")}) as client:
        assert remaining(client) == "199"
        plans["42"] = "pro"
        assert remaining(client) == "198"
        limiter.invalidate_plan(42)
        assert remaining(client) == "4997"
        plans.clear()
        clock.advance(300)
        assert remaining(client) == "4996"
        assert set(loops) <= {client.portal.call(asyncio.get_running_loop)}
