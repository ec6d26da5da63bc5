"""The middleware while its store or plan source hangs, and when callers hang up."""

import asyncio
import itertools
import threading
from collections import Counter
from contextlib import nullcontext

import anyio
import pytest
from fastapi import FastAPI, HTTPException, Request, Response

from tests.support.builders import ADDRESS, bearer, request
from tierline.accounts import sources
from tierline.adapters import answering, workers
from tierline.asgi import QuotaMiddleware
from tierline.errors import StoreUnavailable
from tierline.identity.api_keys import new_key


@pytest.fixture
def store(memory):
    return memory


async def get(app, path="/api/search", user=None, messages=(), **more):
    """The answer's status and the decision."""
    sent, messages = [], list(messages)

    async def receive():
        return messages.pop(0) if messages else await asyncio.Event().wait()

    async def send(message):
        sent.append(message)

    headers = [(b"authorization", bearer(user).encode())] if user else []
    scope = {"type": "http", "method": "GET", "path": path, "headers": headers, "query_string": b""}
    await app(scope := scope | {"client": (ADDRESS, 1)} | more, receive, send)
    return sent[0]["status"], scope.get("state", {}).get("tierline")


@pytest.fixture
def stalled(store, monkeypatch):
    """Reads and writes wait until this event is set. `has_begun` says that one does."""
    released = threading.Event()
    released.has_begun = threading.Event()

    def waiting(call):
        return lambda *args: released.has_begun.set() or (released.wait(30) and call(*args))

    monkeypatch.setattr(store, "write", waiting(store.write))
    monkeypatch.setattr(store, "read", waiting(store.read))
    monkeypatch.setattr(store, "load", waiting(store.load))
    yield released
    released.set()


@pytest.mark.parametrize("mode", ["enforce", "shadow"])
def test_a_flood_is_refused_and_leaves_room_for_others(deploy, stalled, monkeypatch, caplog, mode):
    monkeypatch.setattr(workers, "MAX_WAITING", 8)
    seen, limiter = [], deploy(mode=mode)
    limiter.decider.listeners.append(seen.append)
    app = QuotaMiddleware(Response(), limiter)

    async def scenario():
        users = ["flood"] * 4 + ["a", "b", "c"]
        places = [{"user": user, "client": (f"192.0.2.{ord(user[0])}", 1)} for user in users]
        queued = [asyncio.create_task(get(app, **each)) for each in places]
        await asyncio.sleep(0)
        await get(app, user="flood")
        queued.append(asyncio.create_task(get(app)))
        await asyncio.sleep(0)
        await get(app, user="late")
        assert (await get(app, "/health", "7"))[0] == 200
        assert not any(task.done() for task in queued)
        stalled.set()
        return await asyncio.gather(*queued)

    assert [each.degraded for _, each in asyncio.run(scenario())] == [False] * 8
    flood, late = ((each.status, each.reason, each.retry_after) for each in seen[:2])
    if mode == "enforce":
        assert (flood, late) == ((429, "rate", 1), (503, None, 1))
    else:
        assert (flood[0], late[0], seen[0].shadow, seen[1].shadow) == (200, 200, True, True)
    assert "one caller has too many places" in caplog.text
    assert "the queue for the store is full" in caplog.text


def test_a_flood_on_the_account_page_holds_no_webhook_back(deploy, stalled):
    app = QuotaMiddleware(Response(), deploy(), account="/tierline", webhooks="/webhooks")
    body = [{"type": "http.request"}]

    async def scenario():
        views = [asyncio.create_task(get(app, "/tierline/account", "7", body)) for _ in range(150)]
        await asyncio.sleep(0)
        webhook, _ = await get(app, "/webhooks/stripe", messages=body, method="POST")
        stalled.set()
        return webhook, Counter(status for status, _ in await asyncio.gather(*views))

    assert asyncio.run(scenario()) == (400, {200: 100, 429: 50})


async def hanging(scope, receive, send):
    scope["began"].set()
    await asyncio.Event().wait()


@pytest.mark.parametrize("has_hung_up", [False, True])
@pytest.mark.parametrize("cut_by", ["asyncio", "anyio", "shutdown"])
def test_a_request_that_the_server_cuts_short_is_refunded(deploy, cut_by, has_hung_up):
    limiter, began = deploy(), asyncio.Event()
    messages = [{"type": "http.disconnect"}] * has_hung_up

    async def site(scope, receive, send):
        await (receive() if scope["type"] == "lifespan" else hanging(scope, receive, send))

    async def shutdown():
        return {"type": "lifespan.shutdown"}

    async def scenario():
        app, scope = QuotaMiddleware(site, limiter), anyio.CancelScope()

        async def visit():
            with scope:
                await get(app, messages=messages, began=began)

        task = asyncio.create_task(visit())
        await began.wait()
        if cut_by == "shutdown":
            await app({"type": "lifespan"}, shutdown, None)
        else:
            task.cancel() if cut_by == "asyncio" else scope.cancel()
            await asyncio.wait([task])
        return limiter.accounts.usage(f"ip:{ADDRESS}").used

    assert asyncio.run(scenario()) == has_hung_up


def test_so_is_one_that_is_cancelled_while_it_is_being_counted(deploy, stalled):
    limiter, began = deploy(), []

    async def site(scope, receive, send):
        began.append(scope["type"])
        await receive()

    async def shutdown():
        return {"type": "lifespan.shutdown"}

    async def scenario():
        app = QuotaMiddleware(site, limiter)
        task = asyncio.create_task(get(app))
        await asyncio.to_thread(stalled.has_begun.wait)
        task.cancel()
        await asyncio.wait([task])
        stalled.set()
        await app({"type": "lifespan"}, shutdown, None)

    asyncio.run(scenario())
    assert (began, limiter.decide(request()).remaining) == (["lifespan"], 49)


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_requests_that_share_a_state_see_their_own_decisions(deploy, version):
    shared, seen, both = {"pool": 1}, {}, asyncio.Barrier(2)

    async def site(scope, receive, send):
        await both.wait()
        seen[scope["path"]] = scope["state"]["tierline"].user, scope["state"]["pool"]
        await Response()(scope, receive, send)

    async def scenario():
        app, more = QuotaMiddleware(site, deploy()), {"state": shared, "http_version": version}
        return await asyncio.gather(*(get(app, f"/api/search/{u}", u, **more) for u in "ab"))

    outside = [decision.user for _, decision in asyncio.run(scenario())]
    assert (seen, outside) == ({"/api/search/a": ("a", 1), "/api/search/b": ("b", 1)}, ["a", "b"])


def test_a_plan_source_that_hangs_holds_few_threads(deploy, clock, monkeypatch):
    monkeypatch.setattr(sources, "TIMEOUT", 0)
    released, before = threading.Event(), threading.active_count()
    limiter = deploy(source=sources.PlanSource("plan_for", lambda *_: released.wait(30) and None))
    for number in range(200):
        clock.advance(10)  # past the breaker's pause
        assert limiter.decide(request(user=str(number))).plan == "free"
    assert threading.active_count() - before <= 48
    released.set()


@pytest.mark.parametrize("listens", [True, False])
@pytest.mark.parametrize("raises", [True, False])
def test_a_caller_who_hung_up_gets_no_refund(deploy, listens, raises):
    async def failing(scope, receive, send):
        if listens:
            await receive()
        if raises:
            await Response()(scope, receive, lambda _: 1 / 0)
        await Response(status_code=500)(scope, receive, send)

    limiter = deploy()
    call = get(QuotaMiddleware(failing, limiter), messages=[{"type": "http.disconnect"}])
    with pytest.raises(ZeroDivisionError) if raises else nullcontext():
        asyncio.run(call)
    assert limiter.decide(request()).remaining == 48


def test_asking_after_the_caller_loses_none_of_the_body(deploy):
    body, read = {"type": "http.request", "body": b"kept"}, []

    async def failing(scope, receive, send):
        await send({"type": "http.response.start", "status": 500})
        read.append(await receive())

    limiter = deploy()
    asyncio.run(get(QuotaMiddleware(failing, limiter), messages=[body]))
    assert (read, limiter.decide(request()).remaining) == ([body], 49)


def test_a_task_that_outlives_its_answer_keeps_its_own_decision(deploy):
    """Hypercorn gives one `state` to all the requests of a connection that is kept alive."""
    app, kept, outside, shared = FastAPI(), [], [], {}
    app.add_middleware(QuotaMiddleware, limiter=deploy(), limit_page="/limite")

    @app.middleware("http")
    async def outer(request, call_next):
        state = request.state  # which holds on to the server's own dict
        response = await call_next(request)
        outside.append(hasattr(state, "tierline") and (state.tierline.user, state.note))
        return response

    @app.get("/api/search")
    async def search(request: Request):
        request.state.note = len(kept)
        kept.append(request.state)

    async def scenario():
        for user in "ab":
            await get(app, user=user, state=shared)
        await get(app, "/limite", messages=[{"type": "http.request"}], state=shared)

    asyncio.run(scenario())
    assert [state.tierline.user for state in kept] == ["a", "b"]
    assert outside == [("a", 0), ("b", 1), False]


async def passing(request, call_next):
    return await call_next(request)


@pytest.mark.parametrize("layers_between", [0, 2])
@pytest.mark.parametrize("ending", ["answers", "listens", "raises"])
def test_an_outer_time_out_that_lets_the_handler_run_on_is_refunded(deploy, layers_between, ending):
    app, limiter, began, answered = FastAPI(), deploy(), asyncio.Event(), asyncio.Event()
    app.add_middleware(QuotaMiddleware, limiter=limiter)
    for _ in range(layers_between):
        app.middleware("http")(passing)

    @app.middleware("http")
    async def timing_out(request, call_next):
        inner = asyncio.ensure_future(call_next(request))
        await began.wait()
        try:
            return await asyncio.wait_for(inner, 0)
        except TimeoutError:
            return Response(status_code=504, background=say_so)

    async def say_so():
        answered.set()

    @app.get("/api/search")
    async def slow(request: Request):
        began.set()
        await (request.receive() if ending == "listens" else answered.wait())
        if ending == "raises":
            raise HTTPException(400)

    assert asyncio.run(get(app))[0] == 504
    assert limiter.accounts.usage(f"ip:{ADDRESS}").used == 0


@pytest.mark.parametrize("has_hung_up", [False, True])
@pytest.mark.parametrize("layers", [1, 6])
def test_a_hang_up_is_seen_through_outer_middleware_on_a_busy_loop(
    deploy, monkeypatch, layers, has_hung_up
):
    monkeypatch.setattr(answering, "_GLANCE", 0)  # as if each turn of the loop outlasted it
    app, limiter = FastAPI(), deploy()
    app.add_middleware(QuotaMiddleware, limiter=limiter)
    for _ in range(layers):
        app.middleware("http")(passing)
    app.get("/api/search")(lambda: Response(status_code=500))

    messages = [{"type": "http.request"}, *[{"type": "http.disconnect"}] * has_hung_up]
    asyncio.run(get(app, messages=messages, asgi={"spec_version": "2.4"}))
    assert limiter.accounts.usage(f"ip:{ADDRESS}").used == has_hung_up


@pytest.mark.parametrize("raises", [False, True])
def test_an_app_with_no_lifespan_still_has_its_backlog_stored(deploy, store, monkeypatch, raises):
    async def like_django(scope, receive, send):
        if raises:
            raise ValueError("Django can only handle ASGI/HTTP connections")

    def fail(_writes):
        raise StoreUnavailable

    async def send(message):
        sent.append(message["type"])

    limiter, sent, events = deploy(), [], asyncio.Queue()
    with monkeypatch.context() as outage:
        outage.setattr(store, "write", fail)
        assert limiter.decide(request(user="7")).degraded
    for name in ("startup", "shutdown"):
        events.put_nowait({"type": f"lifespan.{name}"})
    asyncio.run(QuotaMiddleware(like_django, limiter)({"type": "lifespan"}, events.get, send))

    assert sent == ["lifespan.startup.complete", "lifespan.shutdown.complete"]
    assert limiter.accounts.usage("user:7").used == 1


@pytest.mark.parametrize("varied", [b"authorization", b"x-api-key", b"x-forwarded-for"])
def test_one_address_cannot_fill_the_queue_with_made_up_callers(
    deploy, stalled, monkeypatch, varied
):
    monkeypatch.setattr(workers, "MAX_WAITING", 16)
    app = QuotaMiddleware(Response(), deploy(keys={"prefix": "acme"}))

    def junk(number):
        return [(varied, (new_key("acme") if b"key" in varied else f"192.0.2.{number}").encode())]

    async def scenario():
        flood = [asyncio.create_task(get(app, headers=junk(number))) for number in range(40)]
        for refused in itertools.islice(asyncio.as_completed(flood), 32):
            assert (await refused)[0] == 429
        others = asyncio.gather(get(app, client=("198.51.100.1", 1)), get(app, user="neighbour"))
        await asyncio.sleep(0)
        stalled.set()
        await asyncio.wait(flood)
        return [(status, each.remaining) for status, each in await others]

    assert asyncio.run(scenario()) == [(200, 49), (200, 199)]


@pytest.mark.parametrize(("mode", "refusals"), [("enforce", [429, 503]), ("shadow", [200, 200])])
def test_only_so_many_wait_for_a_slow_identify(deploy, monkeypatch, caplog, mode, refusals):
    monkeypatch.setattr(workers, "MAX_WAITING_FOR_USERS", 2)
    released, limiter = threading.Event(), deploy(mode=mode)
    app = QuotaMiddleware(Response(), limiter, identify=lambda _: released.wait(30) and 7)

    async def scenario():
        calls = [asyncio.create_task(get(app, client=(f"192.0.2.{n}", 1))) for n in (1, 1, 2, 3)]
        await asyncio.sleep(0)
        assert (await get(app, "/health"))[0] == 200
        released.set()
        return [status for status, _ in [*await asyncio.gather(*calls), await get(app)]]

    assert asyncio.run(scenario()) == [200, refusals[0], 200, refusals[1], 200]
    assert "the queue for identify is full" in caplog.text
    assert limiter.accounts.usage("ip:192.0.2.1").used == 0
