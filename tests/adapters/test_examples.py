"""The streamed example, and the adapters' examples in the manual."""

import asyncio
import runpy
from contextlib import suppress
from types import SimpleNamespace

import prometheus_client
import pytest
from fastapi.testclient import TestClient
from starlette.requests import ClientDisconnect
from werkzeug.test import Client

from tests.adapters.platforms import Call, http_api_event
from tests.adapters.wsgi_apps import django_app
from tests.support.builders import ADDRESS, request
from tests.support.servers import ROOT
from tests.test_docs import blocks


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
    handler = example("http-api.md", "json.dumps").handler
    assert [handler(http_api_event(Call()), None)["statusCode"] for _ in range(2)] == [200, 429]


def test_the_resolver_in_the_guide(example):
    handler = example("http-api.md", "APIGatewayHttpResolver").handler
    assert [handler(http_api_event(Call()), None)["statusCode"] for _ in range(2)] == [200, 429]


def test_the_fastapi_app_in_the_guide(example):
    client = TestClient(example("fastapi.md", "FastAPI(").app)
    assert [client.get("/api/search").status_code for _ in range(2)] == [200, 429]


def test_the_flask_app_in_the_guide(example):
    client = example("flask-and-django.md", "Flask(").app.test_client()
    assert [client.get("/api/search").status_code for _ in range(2)] == [200, 429]


def test_the_django_app_in_the_guide(example, deploy):
    django_app(deploy())  # for its settings
    client = Client(example("flask-and-django.md", "get_wsgi_application").application)
    assert [client.get("/api/search/").status_code for _ in range(2)] == [200, 429]


def test_the_recipe_for_prometheus(example):
    recipe = example("observability.md", "prometheus_client")
    for path in ("/api/search", "/api/search", "/api/search", "/free"):
        recipe.limiter.decide(request(path))
    page = prometheus_client.generate_latest().decode()
    prometheus_client.REGISTRY.unregister(recipe.decisions)

    assert [line for line in page.splitlines() if line.startswith("tierline_decisions_total")] == [
        'tierline_decisions_total{degraded="False",plan="anon",reason="",status="200"} 1.0',
        'tierline_decisions_total{degraded="False",plan="anon",reason="quota",status="429"} 2.0',
        'tierline_decisions_total{degraded="False",plan="",reason="",status="200"} 1.0',
    ]
