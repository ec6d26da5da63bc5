"""One request to the console, and the pages that can answer it."""

from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from markupsafe import Markup
from starlette.responses import HTMLResponse, RedirectResponse, Response

from tierline.accounts import wording
from tierline.console.names import plan_name, quota_name
from tierline.limiter import Limiter
from tierline.pages import charts
from tierline.pages.document import asset, digest, templates
from tierline.runtime.clock import SECOND, local_time, millis
from tierline.runtime.text import printable


class Visit(NamedTuple):
    limiter: Limiter
    root: str  # the path at which the console is mounted
    operator: str | None
    query: Mapping[str, str]
    form: Mapping[str, str]
    now: int
    may_miss_plan_for: bool = False  # the console runs apart from an app that may have one

    def url(self, path: str = "/", **query: str | None) -> str:
        given = urlencode({name: value for name, value in query.items() if value}, safe=":")
        return quote(self.root) + path + (f"?{given}" if given else "")

    def time(self, at: int | datetime) -> str:
        """From epoch seconds, or a datetime."""
        moment = millis(at.timestamp()) if isinstance(at, datetime) else at * SECOND
        return local_time(moment, self.limiter.policy.calendar.zone)

    def plan_name(self, name: str) -> str:
        return plan_name(self.limiter.policy, name)

    def quota_name(self, name: str) -> str:
        return quota_name(self.limiter.policy, name)

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        policy = self.limiter.policy
        shared = {"visit": self, "url": self.url, "policy": policy, "zone": policy.calendar.zone}
        shared |= {"plan_name": self.plan_name, "quota_name": self.quota_name}
        page = _TEMPLATES.get_template(f"{template}.html").render(shared | values)
        return HTMLResponse(page, status, _headers())

    def message(self, status: int, title: str, *lines: str, **link: str) -> Response:
        """`link` is a `label` and an `href`."""
        return self.page("message", status, title=title, lines=lines, link=link)

    def still_reading(self, title: str, href: str) -> Response:
        lines = "The store is large, or slow to answer.", "Meanwhile, you can find a caller."
        return self.message(200, title, *lines, label="Look again", href=href)

    def download(self, file_name: str, csv: str) -> Response:
        saved_as = {"Content-Disposition": f'attachment; filename="{file_name}"'}
        return Response(csv, 200, {**_headers(), **saved_as}, "text/csv")

    def redirect(self, path: str, **query: str | None) -> Response:
        return RedirectResponse(self.url(path, **query), 303, _headers())


def _shown(value: object) -> object:
    """Applied to everything that a template prints, before it is escaped."""
    if type(value) is int:
        return f"{value:,}"
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_STYLE = asset("theme.css") + asset("report.css") + asset("console.css", __package__)
_SCRIPT = asset("console.js", __package__)

_TEMPLATES = templates(__package__).overlay(finalize=_shown)
_TEMPLATES.globals.update(
    style=Markup(_STYLE), script=Markup(_SCRIPT), wording=wording, charts=charts
)


@cache
def _headers() -> Mapping[str, str]:
    return {
        "Content-Security-Policy": (
            f"default-src 'none'; style-src {digest(_STYLE)}; script-src {digest(_SCRIPT)}; "
            "img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
        ),
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",  # with no-referrer, a form's Origin would be null
        "X-Content-Type-Options": "nosniff",
        "X-Frame-Options": "DENY",
        "X-Robots-Tag": "noindex",
    }
