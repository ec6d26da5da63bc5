"""The example app under uvicorn, with two workers and a real Redis."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.builders import bearer
from tests.support.deliveries import session_event, signed
from tests.support.servers import ROOT, at_noon, free_port


@pytest.fixture
def url(redis_url):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "app:app", "--no-proxy-headers", "--no-access-log"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "2"]
    env = at_noon() | {"TIERLINE_STORE": redis_url, "TIERLINE_STORE_TIMEOUT": "30"}
    with subprocess.Popen(
        command, cwd=ROOT / "examples/fastapi", env=env, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            for _ in range(2):
                assert any("startup complete" in line for line in server.stderr)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()
            server.communicate()


def test_two_workers_admit_exactly_the_quota(url):
    with httpx.Client(base_url=url, timeout=30, headers={"Connection": "close"}) as client:

        def search(headers):
            return client.get("/api/search?q=a", headers=headers)

        with ThreadPoolExecutor(16) as pool:
            replies = list(pool.map(search, [{"Origin": "https://app.example.com"}] * 150))
        left = [int(each.headers["X-RateLimit-Remaining"]) for each in replies if each.is_success]
        assert sorted(left) == list(range(50))
        assert {each.headers["Access-Control-Allow-Origin"] for each in replies} == {
            "https://app.example.com"
        }

        assert search({"Authorization": bearer("1")}).json()["plan"] == "pro"
        assert "$9/month" in client.get("/limite").text


def test_a_customer_buys_a_pack_and_uses_a_key(url, clock):
    with httpx.Client(base_url=url, timeout=30) as client:
        headers, body = signed("stripe", session_event(), clock())
        assert client.post("/webhooks/stripe", content=body, headers=headers).status_code == 200

        made = client.post("/tierline/keys", headers={"Authorization": bearer("42")}).json()
        usage = client.get("/tierline/usage", headers={"X-API-Key": made["key"]}).json()
        assert (usage["plan"], usage["credits"]) == ("free", 1000)
