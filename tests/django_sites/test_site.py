"""A Django site with its own sign-in: its settings, sessions, streams and console."""

import asyncio
import io
import threading
from contextvars import ContextVar

import pytest
from asgiref.sync import sync_to_async
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.core.handlers.wsgi import WSGIHandler
from django.db import connections
from django.http import FileResponse, HttpResponse, StreamingHttpResponse
from django.test import AsyncClient, Client, RequestFactory
from django.urls import path

from tests.support.builders import request
from tests.support.django_site import OURS, SESSIONS
from tierline import Limiter, wsgi
from tierline.django import admin_urls, limiter

SEARCH = [path("api/search/", lambda request: HttpResponse(request.tierline.caller))]
lookups = []


def plan_for(user):
    from django.contrib.auth.models import User

    lookups.append((threading.current_thread(), connections["default"]))
    return "pro" if User.objects.get(pk=user).is_staff else None


async def async_plan_for(user):
    from django.contrib.auth.models import User

    return "pro" if (await User.objects.aget(pk=user)).is_staff else None


def used(caller="ip:127.0.0.1"):
    return limiter().accounts.usage(caller).used


@pytest.mark.parametrize("source", [plan_for, async_plan_for])
@pytest.mark.parametrize("kind", [Client, AsyncClient])
def test_a_session_gets_its_users_plan(set_up, ana, kind, source):
    set_up(SEARCH, tierline={"plan_for": source})
    client = kind()

    def search():
        reply = client.get("/api/search/")
        reply = asyncio.run(reply) if kind is AsyncClient else reply
        return reply.text, reply["X-RateLimit-Remaining"]

    assert search() == ("ip:127.0.0.1", "49")
    client.force_login(ana)
    assert search() == (f"user:{ana.pk}", "4999")


def test_plan_for_runs_in_the_requests_thread_and_may_fail(set_up, ana, caplog):
    set_up(SEARCH, tierline={"plan_for": plan_for, "identify": lambda each: each.GET["as"]})
    lookups.clear()
    plans = [Client().get(f"/api/search/?as={pk}")["X-RateLimit-Plan"] for pk in (ana.pk, 0)]

    assert plans == ["pro", "free"]
    assert {thread for thread, _ in lookups} == {threading.current_thread()}
    assert "DoesNotExist" in caplog.text
    assert connections["default"].connection is not None


def test_elsewhere_the_connection_that_plan_for_opened_is_closed(policy_file, clock, ana):
    own = Limiter.from_file(policy_file(), "memory://", plan_for, clock=clock)
    assert own.decide(request(user=str(ana.pk))).plan == "pro"
    thread, connection = lookups[-1]
    assert (thread is threading.current_thread(), connection.connection) == (False, None)


def test_so_is_one_that_a_coroutine_opened_and_it_keeps_the_apps_context(policy_file, clock, ana):
    tenant = ContextVar("tenant")

    async def for_the_tenant(user):
        return tenant.get() and await sync_to_async(plan_for)(user)

    tenant.set("acme")
    own = Limiter.from_file(policy_file(), "memory://", for_the_tenant, clock=clock)
    assert own.decide(request(user=str(ana.pk))).plan == "pro"
    assert lookups[-1][1].connection is None


def test_a_coroutine_callback_shares_the_connection_of_the_request_that_waits(set_up, ana):
    async def on_decision(_decision):
        await sync_to_async(plan_for)(ana.pk)

    set_up(SEARCH, tierline={"on_decision": on_decision})
    lookups.clear()
    Client().get("/api/search/")
    assert lookups == [(threading.current_thread(), connections["default"])]


def test_a_free_page_does_not_touch_the_session(set_up):
    set_up([path("about", lambda _: HttpResponse()), *SEARCH])
    assert [Client().get(each).get("Vary") for each in ("/about", "/api/search/")] == [
        None,
        "Cookie",
    ]


def test_the_redirect_for_a_slash_is_free_but_a_404_is_not(set_up):
    set_up(SEARCH, MIDDLEWARE=["django.middleware.common.CommonMiddleware", OURS])
    assert (Client().get("/api/search?q=a+b", follow=True).status_code, used()) == (200, 1)
    assert (Client().get("/api/search/nothing").status_code, used()) == (404, 2)


def test_the_customers_routes_take_the_session_and_need_no_csrf_token(set_up, ana):
    middleware = ["django.middleware.csrf.CsrfViewMiddleware", *SESSIONS, OURS]
    policy, options = {"keys": {"prefix": "acme"}}, {"account": "/tierline"}
    set_up(SEARCH, policy, options, MIDDLEWARE=middleware)
    (client := Client(enforce_csrf_checks=True)).force_login(ana)
    made = [
        client.post("/tierline/keys", {}, "application/json", headers={"Origin": site})
        for site in ("https://a.example", "http://testserver")
    ]

    assert [each.status_code for each in made] == [403, 201]
    by_key = Client().get("/api/search/", headers={"X-API-Key": made[1].json()["key"]})
    assert by_key.text == f"user:{ana.pk}"


def test_a_stream_is_not_held_back_and_one_that_raises_is_refunded(set_up):
    made = []

    def chunks():
        made.append("one")
        yield "one"
        raise ZeroDivisionError

    set_up([path("api/search", lambda _: StreamingHttpResponse(chunks()))])
    reply = Client().get("/api/search")
    assert (made, reply["X-RateLimit-Remaining"]) == ([], "49")
    assert next(iter(reply)) == b"one"
    with pytest.raises(ZeroDivisionError):
        list(reply)
    assert used() == 0


def test_so_is_an_async_one(set_up):
    async def chunks():
        yield "one"
        raise ZeroDivisionError

    async def read():
        return [chunk async for chunk in await AsyncClient().get("/api/search")]

    set_up([path("api/search", lambda _: StreamingHttpResponse(chunks()))])
    with pytest.raises(ZeroDivisionError):
        asyncio.run(read())
    assert used() == 0


def test_a_file_keeps_the_servers_fast_way(set_up):
    file = io.BytesIO(b"whole")
    set_up([path("api/search", lambda _: FileResponse(file))])
    environ = RequestFactory().get("/api/search").environ
    environ["wsgi.file_wrapper"] = lambda wrapped, _size: wrapped
    assert WSGIHandler()(environ, lambda *_: None) is file


def test_a_worker_that_times_out_refunds_its_request(set_up):
    def view(_request):
        raise SystemExit(1)

    set_up([path("api/search", view)])
    with pytest.raises(SystemExit):
        Client().get("/api/search")
    assert used() == 0


def test_a_site_that_is_also_wrapped_is_told_so(set_up):
    set_up(SEARCH, DEBUG_PROPAGATE_EXCEPTIONS=True)
    app = wsgi.QuotaMiddleware(WSGIHandler(), limiter())
    with pytest.raises(ImproperlyConfigured, match="count twice"):
        app(RequestFactory().get("/api/search/").environ, lambda *_: None)
    assert used() == 0


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"TIERLINE": None}, 'TIERLINE["policy"]'),
        ({"tierline": {"policy": "nowhere.toml"}}, "nowhere.toml"),
        ({"tierline": {"planfor": print}}, "'planfor'. Did you mean 'plan_for'"),
        ({"tierline": {"plan_for": "shop.plans.of"}}, 'TIERLINE["plan_for"] cannot be imported'),
        ({"tierline": {"identify": 7}}, 'TIERLINE["identify"] must be a function'),
        ({"tierline": {"store": "mysql://db"}}, "The store"),
        ({"tierline": {"account": "tierline"}}, "account is 'tierline'"),
        ({"MIDDLEWARE": [OURS, *SESSIONS]}, "after AuthenticationMiddleware"),
    ],
)
def test_wrong_settings_fail_the_check_and_the_start_by_name(set_up, changes, named):
    set_up(**changes)
    (error,) = checks.run_checks(tags=["tierline"])
    assert (error.is_serious(), named in error.msg) == (True, True)
    with pytest.raises(ImproperlyConfigured):
        WSGIHandler()


def test_the_check_passes_right_settings_and_makes_no_store(set_up, tmp_path):
    set_up(tierline={"store": None, "on_notice": "logging.info"})
    assert (checks.run_checks(tags=["tierline"]), list(tmp_path.glob("*.db"))) == ([], [])
    set_up(MIDDLEWARE=SESSIONS)
    assert "No request is counted" in checks.run_checks(tags=["tierline"])[0].msg


def test_the_console_is_for_whom_the_site_names(set_up, ana):
    console = admin_urls(lambda request: request.user.is_staff and request.user.username)
    set_up([path("staff/quotas/", console)], tierline={"plan_for": plan_for})
    client = Client(enforce_csrf_checks=True)
    assert client.get("/staff/quotas/").status_code == 403
    client.force_login(ana)

    def find(site):
        form = "application/x-www-form-urlencoded"
        return client.post("/staff/quotas/find", f"q=user:{ana.pk}", form, headers={"Origin": site})

    assert client.get("/staff/quotas/").status_code == 200
    assert find("https://a.example").status_code == 403
    place = find("http://testserver")["Location"]
    assert place.startswith("/staff/quotas/caller")
    assert "5,000" in client.get(place).text
    assert lookups[-1][1].connection is None  # the console's thread left none open
