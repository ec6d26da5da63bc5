"""The time that QuotaMiddleware adds to a Flask request, beside Flask-Limiter on the same Redis."""

import os
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from statistics import median

import flask
import flask_limiter
import jwt
from werkzeug.test import create_environ

from benchmarks.report import at_most, conclude, print_table, sized
from tests.support.builders import ADDRESS, JWT_SECRET, bearer, policy_text
from tests.support.servers import RedisServer
from tierline import Limiter
from tierline.wsgi import QuotaMiddleware

ROUNDS = 120
BATCH = 16  # requests to one app before the next has its turn
QUOTA = "1000000/day"
PATH = "/api/search"
BARE, OURS = "no limiter", "tierline"
CALLERS = {"Anonymous": {}, "Signed in": {"Authorization": bearer("42")}}


def main() -> None:
    os.environ["TIERLINE_JWT_SECRET"] = JWT_SECRET
    os.environ.pop("TIERLINE_JWT_SECRET_ARN", None)
    with tempfile.TemporaryDirectory() as folder:
        redis = RedisServer(folder).start()
        try:
            apps = {BARE: _app(), OURS: _tierline_app(redis.url, Path(folder))}
            apps |= _flask_limiter_apps(redis.url)
            columns = [_added_times(apps, headers) for headers in CALLERS.values()]
        finally:
            redis.stop()

    print_table(
        ["Added to a request", *CALLERS],
        ([name, *(f"{added[name] * 1e6:.0f} µs" for added in columns)] for name in columns[0]),
    )
    ratio = columns[0].pop(OURS) / min(columns[0].values())
    print(f"Flask-Limiter {version('flask-limiter')}, Flask {version('flask')}.\n")
    conclude(dict([at_most("an anonymous request", ratio, 0.8, "Flask-Limiter's quickest mode")]))


def _app(decorate: Callable[[Callable], Callable] = lambda view: view) -> flask.Flask:
    def search() -> dict[str, list[str]]:
        return {"results": []}

    app = flask.Flask(__name__)
    app.get(PATH)(decorate(search))
    return app


def _tierline_app(redis_url: str, folder: Path) -> flask.Flask:
    policy = folder / "tierline.toml"
    policy.write_text(policy_text(plans={"anon": {"quota": QUOTA}, "free": {"quota": QUOTA}}))
    app = _app()
    app.wsgi_app = QuotaMiddleware(app.wsgi_app, Limiter.from_file(policy, store=redis_url))
    return app


def _flask_limiter_apps(redis_url: str) -> dict[str, flask.Flask]:
    options = {"storage_uri": redis_url, "strategy": "fixed-window", "headers_enabled": True}
    for_one_view = flask_limiter.Limiter(_caller, **options)
    decorated, by_default = _app(for_one_view.limit(QUOTA)), _app()
    for_one_view.init_app(decorated)
    flask_limiter.Limiter(_caller, app=by_default, default_limits=[QUOTA], **options)
    return {"Flask-Limiter, decorator": decorated, "Flask-Limiter, default limit": by_default}


def _caller() -> str:
    if token := flask.request.headers.get("Authorization", "").removeprefix("Bearer "):
        return jwt.decode(token, JWT_SECRET, algorithms=["HS256"])["sub"]
    return flask.request.remote_addr


def _added_times(apps: dict[str, flask.Flask], headers: dict[str, str]) -> dict[str, float]:
    headers = {"Accept": "*/*", "User-Agent": "benchmark", **headers}
    environ = create_environ(f"{PATH}?q=coffee", headers=headers) | {"REMOTE_ADDR": ADDRESS}
    times: dict[str, list[float]] = {name: [] for name in apps}
    for _ in range(sized(ROUNDS)):
        for name, app in apps.items():
            times[name] += [_get(app, dict(environ), name != BARE) for _ in range(BATCH)]
    bare = median(times.pop(BARE))
    return {name: median(seconds) - bare for name, seconds in times.items()}


def _get(app: flask.Flask, environ: dict[str, object], is_limited: bool) -> float:
    """Calls the app as a server would, and returns the seconds that it took."""
    sent = []
    started = time.perf_counter()
    body = app(environ, lambda *start: sent.extend(start))
    b"".join(body)
    body.close()
    seconds = time.perf_counter() - started
    status, headers, *_ = sent
    if status != "200 OK" or ("X-RateLimit-Remaining" in dict(headers)) != is_limited:
        raise RuntimeError(f"A request was not served and counted: {status} {headers}")
    return seconds
