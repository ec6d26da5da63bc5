"""The time that QuotaMiddleware adds to a Flask request, beside Flask-Limiter on Redis."""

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
from benchmarks.servers import redis_url, sqlite_url
from tests.support.builders import ADDRESS, JWT_SECRET, bearer, policy_text
from tierline import Limiter
from tierline.wsgi import QuotaMiddleware

ROUNDS = 120
BATCH = 16  # requests to one app before the next has its turn
QUOTA = "1000000/day"
PATH = "/api/search"
BARE, ON_SQLITE, ON_REDIS = "no limiter", "tierline on SQLite", "tierline on Redis"
CALLERS = {"Anonymous": {}, "Signed in": {"Authorization": bearer("42")}}


def main() -> None:
    os.environ["TIERLINE_JWT_SECRET"] = JWT_SECRET
    os.environ.pop("TIERLINE_JWT_SECRET_ARN", None)
    with tempfile.TemporaryDirectory() as folder, redis_url() as redis, sqlite_url() as sqlite:
        ours = {ON_SQLITE: sqlite, ON_REDIS: redis}
        apps = {name: _tierline_app(url, Path(folder)) for name, url in ours.items()}
        apps |= {BARE: _app(), **_flask_limiter_apps(redis)}
        columns = [_added_times(apps, headers) for headers in CALLERS.values()]

    print_table(
        ["Added to a request", *CALLERS],
        ([name, *(f"{added[name] * 1e6:.0f} µs" for added in columns)] for name in columns[0]),
    )
    print(f"Flask-Limiter {version('flask-limiter')} on Redis, Flask {version('flask')}.\n")
    added, rival = columns[0], "Flask-Limiter's quickest mode"
    quickest = min(seconds for name, seconds in added.items() if name not in ours)
    conclude(
        dict(
            at_most(f"{name}, for an address,", added[name] / quickest, 0.8, rival) for name in ours
        )
    )


def _app(decorate: Callable[[Callable], Callable] = lambda view: view) -> flask.Flask:
    def search() -> dict[str, list[str]]:
        return {"results": []}

    app = flask.Flask(__name__)
    app.get(PATH)(decorate(search))
    return app


def _tierline_app(url: str, folder: Path) -> flask.Flask:
    policy = folder / "tierline.toml"
    policy.write_text(policy_text(plans={"anon": {"quota": QUOTA}, "free": {"quota": QUOTA}}))
    app = _app()
    app.wsgi_app = QuotaMiddleware(app.wsgi_app, Limiter.from_file(policy, store=url))
    return app


def _flask_limiter_apps(url: str) -> dict[str, flask.Flask]:
    options = {"storage_uri": url, "strategy": "fixed-window", "headers_enabled": True}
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
