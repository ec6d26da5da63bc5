"""The middleware while its store or plan source hangs, and when callers hang up."""

import asyncio
import threading
from collections import Counter
from contextlib import nullcontext

import anyio
import pytest
from fastapi import Response

from tests.support.builders import ADDRESS, bearer, request
from tierline.accounts import sources
from tierline.adapters import workers
from tierline.asgi import QuotaMiddleware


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
    scope = {"type": "http", "method": "GET", "path": path, "headers": headers}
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
        queued = [asyncio.create_task(get(app, user=user)) for user in users]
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
