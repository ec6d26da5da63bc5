"""Whose address is counted, behind uvicorn's proxy headers and under Mangum."""

import asyncio

import pytest
from fastapi.responses import PlainTextResponse
from fastapi.testclient import TestClient
from mangum import Mangum
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from tests.support.builders import PROXY_SECRET
from tierline.asgi import QuotaMiddleware

FORGED, CALLER, CDN = "192.0.2.66", "203.0.113.7", "198.51.100.1"
SECRET = {"proxy_secret_header": "X-Origin-Secret"}
RANGES = {"trusted_proxies": ["127.0.0.1/32", "198.51.100.0/24"]}


@pytest.fixture
def store(memory):
    return memory


async def name_the_caller(scope, receive, send):
    await PlainTextResponse(scope["state"]["tierline"].caller)(scope, receive, send)


def headers(*forwarded):
    return {"x-forwarded-for": ", ".join(forwarded), "x-origin-secret": PROXY_SECRET}


@pytest.mark.parametrize("server_trusts", ["127.0.0.1", []])
@pytest.mark.parametrize(
    ("addresses", "between"),
    [({"trusted_hops": 1}, []), ({"trusted_hops": 2}, [CDN]), (SECRET, []), (RANGES, [CDN])],
)
@pytest.mark.parametrize(
    ("entry", "name"),
    [(CALLER, CALLER), (f"{CALLER}:51234", CALLER), ("[2001:db8::7]:51234", "2001:db8::/56")],
)
def test_uvicorns_proxy_headers_change_nothing(
    deploy, server_trusts, addresses, between, entry, name
):
    app = QuotaMiddleware(name_the_caller, deploy(addresses=addresses))
    client = TestClient(ProxyHeadersMiddleware(app, server_trusts), client=("127.0.0.1", 40000))
    assert client.get("/", headers=headers(FORGED, entry, *between)).text == f"ip:{name}"


def rest_api(sent, peer):
    context = {"identity": {"sourceIp": peer}}
    return {
        "resource": "/",
        "path": "/",
        "httpMethod": "GET",
        "headers": sent,
        "requestContext": context,
    }


def http_api(sent, peer):
    context = {"http": {"method": "GET", "path": "/", "sourceIp": peer}}
    return {"version": "2.0", "headers": sent, "requestContext": context}


def load_balancer(sent, _peer):
    return {"path": "/", "httpMethod": "GET", "headers": sent, "requestContext": {"elb": {}}}


@pytest.mark.parametrize(
    ("event", "addresses", "between"),
    [
        *(
            (event, addresses, between)
            for event in (rest_api, http_api, load_balancer)
            for addresses, between in [({}, []), (SECRET, [CDN]), (RANGES, [CDN]), (RANGES, [])]
        ),
        (rest_api, {"trusted_hops": 1}, [CDN]),
        (http_api, {"trusted_hops": 1}, [CDN]),
        (load_balancer, {"trusted_hops": 1}, []),
        (load_balancer, {"trusted_hops": 2}, [CDN]),
    ],
)
def test_under_mangum(deploy, event, addresses, between):
    app = QuotaMiddleware(name_the_caller, deploy(addresses=addresses))
    path = [FORGED, CALLER, *between]
    with asyncio.Runner():  # Mangum runs on the thread's current loop
        answer = Mangum(app, lifespan="off")(event(headers(*path), path[-1]), None)
    assert answer["body"] == f"ip:{CALLER}"
