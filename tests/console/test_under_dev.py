"""The console under `tierline dev`."""

import httpx
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from tests.support.console import Operator, words
from tests.support.servers import dev_server
from tierline_cli.local.admin import DevConsole
from tierline_cli.local.gateway import Served


def test_it_shows_the_gateways_429s_and_mends_them(policy_file):
    policy = policy_file(routes=[{"paths": ["/api/search"], "cost": 51}])
    with (
        dev_server("--policy", policy) as server,
        httpx.Client(base_url=server.url, timeout=30) as client,
    ):
        assert client.get("/api/search?q=a").status_code == 429
        assert "Quota used up 1" in words(client.get("/admin"))
        assert client.get("/admin", headers={"Host": "rebound.example"}).status_code == 403

        Operator(client).change("grant", "ip:127.0.0.1", units="1")
        assert "0 of 51" in Operator(client).reads("ip:127.0.0.1")


def test_it_counts_todays_denials_alone_and_leaves_the_backend_its_routes(limiter, frozen):
    console = DevConsole(limiter)
    denied = Served(None, 429, {"reason": "rate"})
    console.observe(denied)
    frozen.advance(86400)
    shadowed = Served(None, 200, {"reason": "burst", "shadow": "true"})
    backends_own = Served(None, 429, {"plan": "anon"})
    for exchange in (denied, denied, shadowed, backends_own):
        console.observe(exchange)
    client = TestClient(console.beside(PlainTextResponse("backend")), "http://localhost")

    page = words(client.get("/admin/"))
    assert "Over a route's rate 2" in page
    assert "Let through by shadow mode 1" in page
    others = [client.get(path) for path in ("/admin/users", "/administer", "/caller", "/")]
    assert {answer.text for answer in (*others, client.post("/admin"))} == {"backend"}
