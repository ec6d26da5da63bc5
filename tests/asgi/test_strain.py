"""The middleware while its store or plan source hangs, and when callers hang up."""

import asyncio
import threading
from contextlib import nullcontext

import pytest
from fastapi import Response

from tests.support.builders import ADDRESS, bearer, request
from tierline.accounts import sources
from tierline.adapters import workers
from tierline.asgi import QuotaMiddleware


@pytest.fixture
def store(memory):
    return memory


async def get(app, path="/api/search", user=None, messages=()):
    """The answer's status and the decision."""
    sent, messages = [], list(messages)

    async def receive():
        return messages.pop(0) if messages else await asyncio.Event().wait()

    async def send(message):
        sent.append(message)

    headers = [(b"authorization", bearer(user).encode())] if user else []
    scope = {"type": "http", "method": "GET", "path": path, "headers": headers}
    await app(scope := scope | {"client": (ADDRESS, 1)}, receive, send)
    return sent[0]["status"], scope.get("state", {}).get("tierline")


def test_only_requests_with_a_limit_queue_and_only_so_many(deploy, store, monkeypatch, caplog):
    write, released = store.write, threading.Event()
    monkeypatch.setattr(store, "write", lambda writes: released.wait(30) and write(writes))
    monkeypatch.setattr(workers, "MAX_WAITING", 45)
    app = QuotaMiddleware(Response(), deploy())

    async def scenario():
        queued = [asyncio.create_task(get(app)) for _ in range(45)]
        others = await asyncio.gather(get(app, "/health"), get(app, "/health", "7"), get(app))
        assert not any(task.done() for task in queued)
        released.set()
        return [
            [each for _, each in answers] for answers in (others, await asyncio.gather(*queued))
        ]

    others, queued = asyncio.run(scenario())
    assert [(each.user, each.degraded) for each in others] == [
        (None, False),
        ("7", False),
        (None, True),
    ]
    assert sorted(each.remaining for each in queued) == list(range(5, 50))
    assert "queue for the store is full" in caplog.text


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
