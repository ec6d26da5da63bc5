"""Hang-ups, time-outs and shutdowns, with Django's own middleware and with the ASGI wrapper."""

import asyncio
import threading

import pytest
from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.db import connections
from django.http import HttpResponse
from django.urls import path

from tests.support.builders import ADDRESS
from tests.support.django_site import OURS
from tierline import asgi
from tierline.django import limiter

ESTIMATED = {"routes": [{"paths": ["/api/search"], "cost": 10, "settle": True}]}


class Connection:
    def __init__(self, app):
        self.incoming, self.sent = asyncio.Queue(), []
        self.incoming.put_nowait({"type": "http.request"})
        scope = {"type": "http", "method": "GET", "path": "/api/search", "headers": []}
        self.task = asyncio.create_task(
            app(scope | {"client": (ADDRESS, 1)}, self.incoming.get, self._send)
        )

    async def hang_up(self):
        self.incoming.put_nowait({"type": "http.disconnect"})
        for _ in range(20):  # for the news to reach whoever will hear it
            await asyncio.sleep(0)

    async def _send(self, message):
        self.sent.append(message)


@pytest.fixture(params=["middleware", "wrapper"])
def serve(request, set_up):
    def app_for(view, policy=None):
        is_wrapped = request.param == "wrapper"
        set_up([path("api/search", view)], policy, MIDDLEWARE=[] if is_wrapped else [OURS])
        return asgi.QuotaMiddleware(ASGIHandler(), limiter()) if is_wrapped else ASGIHandler()

    return app_for


def used():
    return limiter().accounts.usage(f"ip:{ADDRESS}").used


@pytest.mark.parametrize("status", [200, 500])
def test_a_stated_cost_stands_though_the_caller_hung_up_first(serve, status):
    began, released = threading.Event(), threading.Event()

    def view(_request):
        began.set()
        assert released.wait(30)
        return HttpResponse(status=status, headers={"X-Quota-Cost": 30})

    async def scenario():
        connection = Connection(serve(view, ESTIMATED))
        await asyncio.to_thread(began.wait, 30)
        await connection.hang_up()
        released.set()
        await connection.task

    asyncio.run(scenario())
    assert used() == 30


@pytest.mark.parametrize(("cut_by", "units"), [("hang-up", 1), ("server", 0), ("shutdown", 0)])
def test_a_view_that_is_cut_short_is_refunded_unless_its_caller_left(serve, cut_by, units):
    began, events, answers = asyncio.Event(), asyncio.Queue(), asyncio.Queue()

    async def view(_request):
        began.set()
        await asyncio.Event().wait()

    async def scenario():
        connection = Connection(app := serve(view))
        await began.wait()
        if cut_by == "shutdown":
            for name in ("startup", "shutdown"):
                events.put_nowait({"type": f"lifespan.{name}"})
            await app({"type": "lifespan"}, events.get, answers.put)
            assert answers.qsize() == 2
        else:
            await connection.hang_up() if cut_by == "hang-up" else connection.task.cancel()
            await asyncio.wait([connection.task])
        return used()

    assert asyncio.run(scenario()) == units


def time_out(get_response):
    async def middleware(request):
        request.began = asyncio.Event()
        inner = asyncio.ensure_future(get_response(request))
        await request.began.wait()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(inner, 0)
        return HttpResponse(status=504)

    return middleware


time_out.async_capable, time_out.sync_capable = True, False


def test_an_outer_middlewares_time_out_is_refunded(set_up, monkeypatch):
    async def view(request):
        request.began.set()
        await asyncio.Event().wait()

    async def scenario():
        connection = Connection(ASGIHandler())
        await connection.task
        return connection.sent[0]["status"]

    monkeypatch.setattr("django.middleware.time_out", time_out, raising=False)
    set_up([path("api/search", view)], MIDDLEWARE=["django.middleware.time_out", OURS])
    assert (asyncio.run(scenario()), used()) == (504, 0)


def only_sync(get_response):
    return lambda request: get_response(request)


@pytest.mark.parametrize("outer", [[], [f"{__name__}.only_sync"]])
@pytest.mark.parametrize("callback", ["on_decision", "on_notice"])
def test_a_callbacks_queries_need_no_thread_of_the_request_and_are_closed(
    set_up, ana, callback, outer
):
    seen = {}

    def query(name):
        (connection := connections["default"]).ensure_connection()
        seen[name] = threading.current_thread(), connection

    async def on_news(_news):
        await sync_to_async(query)("callback")

    async def scenario():
        await Connection(ASGIHandler()).task
        await asyncio.to_thread(limiter().flush)

    urls = [path("api/search", lambda _: query("view") or HttpResponse())]
    policy = {"notify_at": [1], "routes": [{"paths": ["/api/search"], "cost": 10}]}
    set_up(urls, policy, {callback: on_news, "identify": lambda _: 7}, MIDDLEWARE=[*outer, OURS])
    asyncio.run(scenario())

    thread, connection = seen["callback"]
    assert (thread is seen["view"][0], connection.connection) == (False, None)
