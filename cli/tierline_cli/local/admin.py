"""The console on loopback: behind a secret for `tierline admin`, and beside `tierline dev`."""

import secrets
import threading
from collections import defaultdict
from datetime import date

from starlette.requests import Request
from starlette.routing import Match
from starlette.types import ASGIApp, Receive, Scope, Send

from tierline.console.app import console
from tierline.console.today import Today, WithDenials
from tierline.limiter import Limiter
from tierline.reporting.denials import Denials
from tierline.reporting.report import Report
from tierline_cli import options
from tierline_cli.local.gateway import Served
from tierline_cli.local.http import LOOPBACK_ONLY, names_loopback

DEV_PATH = "/admin"


def behind_a_secret(
    limiter: Limiter,
    operator: str,
    secret: str,
    with_denials: WithDenials | None = None,
    may_miss_plan_for: bool = True,
) -> ASGIApp:
    """The secret is the first part of every path. A cookie would also go to every other port."""

    def authorize(request: Request) -> str | None:
        knows_it = secrets.compare_digest(
            request.scope["root_path"].encode(), f"/{secret}".encode()
        )
        return operator if knows_it and names_loopback(request.headers.get("host", "")) else None

    refusal = "Open the whole link that `tierline admin` printed. It makes a new one at each start."
    app = console(limiter, authorize, Today(with_denials), refusal, may_miss_plan_for)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        first = scope["path"].removeprefix("/").partition("/")[0]
        await app(_mounted(scope, f"/{first}"), receive, send)

    return serve


class DevConsole:
    """It counts the gateway's 429s itself, since nothing here collects the functions' metrics."""

    def __init__(self, limiter: Limiter) -> None:
        self._calendar = limiter.policy.calendar
        self._denials: defaultdict[date, Denials] = defaultdict(Denials)
        self._lock = threading.Lock()
        today = Today(self._with_denials, max_age=0)  # the table is small
        self._app = console(limiter, _local_operator, today, LOOPBACK_ONLY)

    def observe(self, served: Served) -> None:
        """Called after every request through the gateway."""
        if reason := served.context.get("reason"):  # the status could be the backend's own 429
            one = Denials({}, 1) if served.context.get("shadow") else Denials({reason: 1})
            day = self._calendar.date_at(options.now())
            with self._lock:
                self._denials[day] = self._denials[day].plus(one)

    def beside(self, other: ASGIApp) -> ASGIApp:
        """The console takes only its own routes, as the backend may have some under /admin too."""

        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            mounted = _mounted(scope, DEV_PATH)
            is_ours = mounted["path"].startswith(f"{DEV_PATH}/") and any(
                route.matches(mounted)[0] is Match.FULL for route in self._app.routes
            )
            await (self._app(mounted, receive, send) if is_ours else other(scope, receive, send))

        return serve

    def _with_denials(self, report: Report) -> Report:
        with self._lock:
            return report.with_denials(self._denials[report.summary.day])


def _local_operator(request: Request) -> str | None:
    return options.operator() if names_loopback(request.headers.get("host", "")) else None


def _mounted(scope: Scope, root: str) -> Scope:
    return {
        **scope,
        "root_path": root,
        "path": f"{root}/" if scope["path"] == root else scope["path"],
    }
