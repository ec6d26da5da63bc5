"""`tierline dev` as a newcomer meets it: the real handlers behind the template's gateway."""

import json
import socket
import subprocess

import httpx
import pytest

from tests.support.builders import bearer
from tests.support.servers import ROOT, TIERLINE, at_noon, dev_server
from tierline.answers import EXPOSED_HEADERS

SEARCH = "/api/search?q=padaria"


@pytest.fixture(scope="module")
def shipped():
    with dev_server() as server, httpx.Client(base_url=server.url, timeout=30) as client:
        yield client


def test_the_51st_anonymous_search_gets_429(shipped):
    replies = [shipped.get(SEARCH) for _ in range(51)]

    assert [reply.status_code for reply in replies] == [200] * 50 + [429]
    assert [int(reply.headers["X-RateLimit-Remaining"]) for reply in replies] == [
        *range(49, -1, -1),
        0,
    ]
    assert replies[0].json()["results"][0]["trade"] == "Padaria"
    denied = replies[-1]
    assert denied.json() == {
        "detail": "Limite de consultas atingido",
        "reason": "quota",
        "upgrade_url": "/limite",
        "token_error": "",
    }
    assert 11 * 3600 < int(denied.headers["Retry-After"]) <= 12 * 3600
    for reply in (replies[0], denied):
        assert (reply.headers["X-RateLimit-Limit"], reply.headers["X-RateLimit-Plan"]) == (
            "50",
            "anon",
        )
        assert int(reply.headers["X-RateLimit-Reset"]) % 86400 == 0
        assert reply.headers["Access-Control-Allow-Origin"] == "*"
        assert reply.headers["Access-Control-Expose-Headers"] == EXPOSED_HEADERS
    assert shipped.get("/api/health").status_code == 200


def test_paying_lifts_the_limit_on_the_next_request(shipped):
    token = shipped.post("/api/auth/login", json={"user": "ana"}).json()["token"]
    signed_in = {"Authorization": f"Bearer {token}"}
    statuses = [shipped.get(SEARCH, headers=signed_in).status_code for _ in range(201)]
    assert statuses == [200] * 200 + [429]

    assert shipped.post("/api/checkout", headers=signed_in).json()["plan"] == "pro"
    paid = shipped.get(SEARCH, headers=signed_in)
    assert (paid.status_code, paid.headers["X-RateLimit-Remaining"]) == (200, "4799")

    shipped.post("/api/checkout", headers=signed_in, json={"plan": None})
    assert shipped.get(SEARCH, headers=signed_in).status_code == 429


def test_a_preflight_and_a_webhook_go_round_the_authorizer(shipped):
    assert "Authorization" in shipped.options(SEARCH).headers["Access-Control-Allow-Headers"]
    assert shipped.post("/webhooks/stripe", content=b"\xff").status_code == 400
    assert shipped.post("/webhooks/nobody", content=iter([b"{", b"}"])).status_code == 404


def test_refusals_decisions_commands_and_ctrl_c(policy_file):
    message = 'Say "no"\\ to $context.authorizer.reason, você\n'
    policy = policy_file(
        message=message,
        notify_at=[100],
        plans={"anon": {"quota": "0/day"}, "free": {"quota": "1/day"}},
        routes=[{"paths": ["/api/search"]}, {"paths": ["/api/me"], "token_required": True}],
    )
    with dev_server("--policy", policy) as server:
        denied = httpx.get(server.url + SEARCH, headers={"Authorization": bearer("1", exp=1)})
        assert (denied.json()["detail"], denied.json()["token_error"]) == (message, "expired")
        unauthorized = httpx.get(f"{server.url}/api/me")
        assert unauthorized.status_code == 401
        assert unauthorized.headers["Access-Control-Allow-Origin"] == "*"

        httpx.get(server.url + SEARCH, headers={"Authorization": bearer("\x1b[2J")})
        script = f". {server.settings_file} && {TIERLINE} grant ip:127.0.0.1 7"
        granted = subprocess.check_output(["sh", "-c", script], env=at_noon(), text=True)
        assert "0 of 7" in granted
        assert server.stop() == 0

    printed = "".join(server.lines)
    assert f"curl -i '{server.url}{SEARCH}'" in printed
    assert "429  GET /api/search  ip:127.0.0.1  anon  0/0 left  over quota" in printed
    assert "user:\\x1b[2J  free  0/1 left" in printed
    assert json.loads(printed.partition("  notice  ")[2].splitlines()[0])["percent"] == 100
    assert "Traceback" not in printed
    assert not server.settings_file.exists()


def test_a_taken_port_and_a_wrong_policy_are_explained(policy_file):
    def start(*arguments):
        command = [TIERLINE, "dev", *map(str, arguments)]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)

    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = start("--port", taken.getsockname()[1])
    assert refused.returncode == 1
    assert "Choose another with --port" in refused.stderr

    wrong = start("--port", 0, "--policy", policy_file(mode="audit"))
    assert wrong.returncode == 2
    assert 'tierline.toml: mode cannot be "audit"' in wrong.stderr


def test_an_owners_project_is_found_from_inside_and_their_mistake_is_named(run, tmp_path):
    assert run("init", tmp_path).exit_code == 0
    backend = tmp_path / "functions/backend"
    (backend / "app.py").write_text("\nimport not_installed\n")
    command = [TIERLINE, "dev", "--port", "0"]
    failed = subprocess.run(command, cwd=backend, capture_output=True, text=True, timeout=120)
    assert failed.returncode == 1
    (message,) = failed.stderr.splitlines()
    assert "app.py, line 2: ModuleNotFoundError: No module named 'not_installed'" in message


def test_it_suggests_a_path_that_the_policy_counts(policy_file):
    with dev_server("--policy", policy_file(routes=[{"paths": ["/v1/*/chat"]}])) as server:
        assert f"curl -i {server.url}/v1/1/chat\n" in "".join(server.lines)
