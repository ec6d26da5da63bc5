"""What only the WSGI middleware does, under Flask, Django and gunicorn."""

import io
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from wsgiref.util import FileWrapper
from wsgiref.validate import validator

import httpx
import pytest
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.test import Client, create_environ

from tests.adapters.wsgi_apps import django_app, flask_app
from tests.support.builders import ADDRESS, bearer
from tests.support.servers import ROOT, at_noon
from tierline.wsgi import QuotaMiddleware

PLAIN = [("Content-Type", "text/plain")]


def get(app, path="/api/search/", **options):
    return Client(app).get(path, environ_base={"REMOTE_ADDR": ADDRESS}, buffered=True, **options)


def start(app, limiter):
    environ = create_environ("/api/search", environ_base={"REMOTE_ADDR": ADDRESS})
    return QuotaMiddleware(app, limiter)(environ, lambda *_: None)


def used(limiter):
    return limiter.accounts.usage(f"ip:{ADDRESS}").used


@pytest.mark.parametrize("framework", [flask_app, django_app])
@pytest.mark.parametrize("mount", ["", "/shop"])
def test_a_real_app(deploy, framework, mount):
    app = validator(framework(deploy(plans={"anon": {"quota": "1/day"}})))
    paths = ["/api/search/crash", "/api/search?q=a+b", "/api/search/", "/api/search/"]
    crash, redirect, found, denied = (
        get(app, path, base_url=f"http://localhost{mount}") for path in paths
    )

    left = [each.headers["X-RateLimit-Remaining"] for each in (crash, redirect, found, denied)]
    assert left == ["1", "1", "0", "0"]
    assert (crash.status_code, redirect.status_code in (301, 308)) == (500, True)
    assert (found.text, len(found.headers.getlist("Set-Cookie"))) == (f"ip:{ADDRESS}", 2)
    assert (denied.status, denied.json["reason"]) == ("429 Too Many Requests", "quota")
    assert get(app, headers={"Authorization": bearer("7")}).text == "user:7"


def test_a_refusal_of_head_has_no_body(deploy):
    reply = Client(flask_app(deploy(plans={"anon": {"quota": "0/day"}}))).head("/api/search/")
    assert (reply.status_code, reply.data) == (429, b"")


@pytest.mark.parametrize("has_proxy_fix", [False, True])
def test_proxy_fix_gives_a_forger_nothing(deploy, has_proxy_fix):
    app = flask_app(deploy(addresses={"trusted_hops": 1}))
    forwarded = {"X-Forwarded-For": "192.0.2.66, 198.51.100.1"}
    assert get(ProxyFix(app) if has_proxy_fix else app, headers=forwarded).text == "ip:198.51.100.1"


def test_a_stream_is_not_held_back_and_hanging_up_closes_it_with_no_refund(deploy):
    limiter, steps = deploy(), []

    def app(_environ, start_response):
        start_response("200 OK", PLAIN)
        try:
            for chunk in (b"one", b"two"):
                steps.append(chunk)
                yield chunk
        finally:
            steps.append("closed")

    with closing(start(app, limiter)) as body:
        assert (next(iter(body)), steps) == (b"one", [b"one"])
    assert (steps, used(limiter)) == ([b"one", "closed"], 1)


@pytest.mark.parametrize("chunks", [0, 1])
def test_a_stream_that_raises_is_refunded(deploy, chunks):
    def app(_environ, start_response):
        for _ in range(chunks):
            start_response("200 OK", PLAIN)
            yield b"one"
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        list(start(app, limiter := deploy()))
    assert used(limiter) == 0


@pytest.mark.parametrize("body", [[b"whole"], FileWrapper(io.BytesIO())])
def test_a_list_or_a_file_reaches_the_server_as_it_is(deploy, body):
    assert start(lambda *_: body, deploy()) is body


@pytest.mark.parametrize("store_url", ["redis_url", "dynamodb_url"])
def test_two_workers_forked_from_a_used_limiter_admit_exactly_the_quota(
    request, store_url, policy_file
):
    policy_file(plans={"anon": {"quota": "30/day"}})
    env = at_noon() | {"TIERLINE_STORE": request.getfixturevalue(store_url)}
    env |= {"TIERLINE_STORE_TIMEOUT": "30"}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, handle = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        command = [sys.executable, "-m", "gunicorn", "--preload", "--workers", "2"]
        command += ["--no-control-socket", "--bind", f"fd://{handle}"]
        command += ["tests.adapters.wsgi_apps:preloaded()"]
        with (
            subprocess.Popen(
                command, cwd=ROOT, env=env, pass_fds=[handle], stderr=subprocess.PIPE, text=True
            ) as server,
            httpx.Client(base_url=url, timeout=60) as client,
            ThreadPoolExecutor(8) as pool,
        ):
            try:
                for _ in range(2):
                    assert any("Booting worker" in line for line in server.stderr)
                replies = list(pool.map(client.get, ["/api/search/"] * 60))
            finally:
                server.terminate()
                server.communicate()

    allowed = [reply for reply in replies if reply.status_code != 429]
    assert sorted(int(each.headers["X-RateLimit-Remaining"]) for each in allowed) == [*range(30)]
    assert len({reply.headers["Worker"] for reply in allowed}) == 2


@pytest.mark.parametrize("where", ["view", "body", "server", "after the answer"])
def test_a_worker_that_times_out_refunds_its_request(deploy, where):
    def body():
        yield b"first"
        if where == "body":
            raise SystemExit(1)  # which is what gunicorn's handler of the signal does

    def app(_environ, start_response):
        if where == "view":
            raise SystemExit(1)
        start_response("200 OK", PLAIN)
        return body()

    def serve():
        with closing(start(app, limiter)) as chunks:
            for _ in chunks:
                if where == "server":
                    raise SystemExit(1)
            raise SystemExit(1)

    limiter = deploy()
    with pytest.raises(SystemExit):
        serve()
    assert used(limiter) == (where == "after the answer")
