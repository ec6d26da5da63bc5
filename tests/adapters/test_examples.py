"""The folder examples, and the adapters' examples in the manual."""

import asyncio
import logging
import runpy
from contextlib import suppress
from types import SimpleNamespace

import flask
import httpx2
import mcp
import prometheus_client
import pytest
from django.http import StreamingHttpResponse
from django.test import Client
from django.urls import path
from fastapi.testclient import TestClient
from mcp.client.streamable_http import streamable_http_client
from starlette.requests import ClientDisconnect

from tests.adapters.platforms import Call, http_api_event
from tests.support.builders import ADDRESS, request
from tests.support.django_site import SESSIONS, site
from tests.support.servers import ROOT
from tests.test_docs import blocks
from tierline.flask import Quotas


@pytest.fixture
def streaming(frozen, sqlite_url, monkeypatch):
    monkeypatch.setenv("TIERLINE_STORE", sqlite_url)
    example = SimpleNamespace(**runpy.run_path(str(ROOT / "examples/streaming/app.py")))
    example.used = lambda: example.limiter.accounts.usage(f"ip:{ADDRESS}").used
    return example


def test_a_stream_costs_the_tokens_that_it_made(streaming):
    client = TestClient(streaming.app, client=(ADDRESS, 1))
    reply = client.get("/api/complete?prompt=one two three")

    assert (reply.text, reply.headers["X-RateLimit-Remaining"]) == ("one two three ", "800")
    assert streaming.used() == 3
    client.get("/api/complete", params={"prompt": "word " * 900})
    assert (streaming.used(), client.get("/api/complete?prompt=a").status_code) == (903, 429)


@pytest.mark.parametrize("spec_version", ["2.3", "2.4"])
def test_a_caller_who_hangs_up_pays_for_the_tokens_so_far(streaming, spec_version):
    """Servers tell of a hang-up by a message, or from 2.4 by an error."""
    incoming = asyncio.Queue()

    async def send(message):
        if message.get("body") == b"two ":
            if spec_version == "2.4":
                raise OSError
            incoming.put_nowait({"type": "http.disconnect"})
            await asyncio.Event().wait()

    scope = {"type": "http", "asgi": {"spec_version": spec_version}, "client": (ADDRESS, 1)}
    scope |= {"method": "GET", "path": "/api/complete", "headers": []}
    scope |= {"query_string": b"prompt=one+two+three"}
    with suppress(ClientDisconnect):
        asyncio.run(streaming.app(scope, incoming.get, send))

    assert streaming.used() == 2


@pytest.fixture
def example(policy_file, frozen, monkeypatch):
    """Runs the page's Python block that has these words, beside a policy file."""
    monkeypatch.chdir(policy_file(plans={"anon": {"quota": "1/day"}}).parent)

    def run(page, words):
        (code,) = (each for each in blocks(f"docs/{page}", "python") if words in each)
        exec(code, names := {"__name__": __name__})
        return SimpleNamespace(**names)

    return run


def test_the_handler_in_the_guide(example):
    handler = example("guides/http-api.md", "json.dumps").handler
    assert [handler(http_api_event(Call()), None)["statusCode"] for _ in range(2)] == [200, 429]


def test_the_resolver_in_the_guide(example):
    handler = example("guides/http-api.md", "APIGatewayHttpResolver").handler
    assert [handler(http_api_event(Call()), None)["statusCode"] for _ in range(2)] == [200, 429]


def guide(words, **names):
    (code,) = (each for each in blocks("docs/guides/middleware.md", "python") if words in each)
    exec(code, names)
    return SimpleNamespace(**names)


@pytest.mark.parametrize(("method", "used"), [("get", 3), ("head", 0)])
@pytest.mark.parametrize("framework", ["flask", "django"])
def test_the_guides_stream_costs_what_was_sent(deploy, framework, method, used):
    limiter = deploy(routes=[{"paths": ["/api/search"], "cost": 10, "settle": True}])
    metered = guide("Metered", limiter=limiter).Metered
    app = flask.Flask(__name__)
    Quotas(app, limiter)
    app.get("/api/search")(lambda: flask.Response(metered("abc", flask.g.tierline)))
    urls = [path("api/search", lambda each: StreamingHttpResponse(metered("abc", each.tierline)))]
    with site(limiter, urls):
        client = app.test_client() if framework == "flask" else Client()
        reply = getattr(client, method)("/api/search")
        body = b"".join(reply.response if framework == "flask" else reply)
        reply.close()
    assert (len(body), limiter.accounts.usage("ip:127.0.0.1").used) == (used, used)


def test_the_guides_job_pays_once_however_often_it_is_retried(deploy):
    limiter, attempts = deploy(plans={"free": {"quota": "30/day"}}), [1, 0, 0]
    export = guide(
        "def export", limiter=limiter, write_the_export=lambda _: 1 / attempts.pop()
    ).export
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            export(42, "job-1")

    assert (export(42, "job-1"), limiter.accounts.usage("user:42").used) == (1, 25)
    assert export(42, "job-2") == "Try again in 43200 seconds."


def test_the_guides_consoles_turn_a_stranger_away(deploy):
    app, limiter = flask.Flask(__name__), deploy()
    guide("admin_blueprint", app=app, quotas=Quotas(app, limiter), session=flask.session)
    urls = guide("admin_urls", urlpatterns=[], path=path).urlpatterns
    with site(limiter, urls, MIDDLEWARE=SESSIONS):
        replies = [client.get("/quotas/") for client in (app.test_client(), Client())]
    assert [(each.status_code, "for operators" in each.text) for each in replies] == [
        (403, True)
    ] * 2


@pytest.fixture
def work(frozen, monkeypatch):
    """An example from examples/work, and the headers with a key of the user 42."""
    monkeypatch.setenv("TIERLINE_STORE", "memory://")
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)  # an MCP server calls it

    def load(name):
        example = SimpleNamespace(**runpy.run_path(str(ROOT / "examples/work" / name)))
        return example, {"X-API-Key": example.limiter.accounts.create_key("user:42").key}

    return load


def test_a_websocket_pays_for_each_message_until_its_account_is_blocked(work):
    example, key = work("chat.py")
    with TestClient(example.app).websocket_connect("/chat", headers=key) as socket:
        replies = [socket.send_text(text) or socket.receive_json() for text in ("a", "b")]
        example.limiter.accounts.block("user:42")
        socket.send_text("c")
        assert socket.receive_json()["refused"] == 429
    assert replies == [{"reply": "A", "remaining": 199}, {"reply": "B", "remaining": 198}]


def test_an_mcp_tool_pays_from_the_quota_of_the_http_api(work):
    example, key = work("tools.py")
    example.limiter.spend("user:42", 191)

    async def scenario():
        transport, url = httpx2.ASGITransport(example.app), "http://127.0.0.1:8000"
        async with (
            example.server.session_manager.run(),
            httpx2.AsyncClient(transport=transport, headers=key) as http,
            mcp.Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
        ):
            names = ("unknown", "padaria", "padaria")
            results = [await client.call_tool("search", {"name": name}) for name in names]
            return results, await http.get(f"{url}/api/search?name=padaria")

    (failed, found, refused), reply = asyncio.run(scenario())
    assert [each.is_error for each in (failed, found, refused)] == [True, False, True]
    assert "limit of 200 is used up" in refused.content[0].text
    assert reply.headers["X-RateLimit-Remaining"] == "3"


def test_the_recipe_for_prometheus(example):
    recipe = example("guides/observability.md", "prometheus_client")
    for asked in ("/api/search", "/api/search", "/api/search", "/free"):
        recipe.limiter.decide(request(asked))
    page = prometheus_client.generate_latest().decode()
    prometheus_client.REGISTRY.unregister(recipe.decisions)

    assert [line for line in page.splitlines() if line.startswith("tierline_decisions_total")] == [
        'tierline_decisions_total{degraded="False",plan="anon",reason="",status="200"} 1.0',
        'tierline_decisions_total{degraded="False",plan="anon",reason="quota",status="429"} 2.0',
        'tierline_decisions_total{degraded="False",plan="",reason="",status="200"} 1.0',
    ]
