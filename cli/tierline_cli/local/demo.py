"""The demo page of `tierline dev`, and the browser client for an owner's own pages."""

import json

from tierline.pages.document import asset, document
from tierline.pages.markup import tag
from tierline.pages.wording import WORDINGS
from tierline.policy import Policy
from tierline_cli import project
from tierline_cli.local.api import Api, Route
from tierline_cli.local.functions import functions_in
from tierline_cli.local.http import App, HttpResponse
from tierline_cli.template import Template

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
}
_MEDIA_TYPES = {
    "css": "text/css",
    "html": "text/html",
    "js": "text/javascript",
    "json": "application/json",
}


def demo_pages(policy: Policy, template: Template) -> dict[str, App]:
    web = project.shipped() / "web"
    routes = Api(template).routes
    pages = {"/tierline.js": _file("js", (web / "tierline.js").read_bytes())}
    if any(route.match("/") is not None and route.function != "DemoApi" for route in routes):
        return pages  # the root is the owner's
    if "DemoApi" not in functions_in(template):
        return pages | {"/": _route_list(routes)}
    return pages | {
        "/": _file("html", (web / "demo/index.html").read_bytes()),
        "/demo/app.js": _file("js", (web / "demo/app.js").read_bytes()),
        "/demo/words.js": _file("js", (web / "demo/words.js").read_bytes()),
        "/demo/style.css": _file("css", (web / "demo/style.css").read_bytes()),
        "/demo/theme.css": _file("css", asset("theme.css").encode()),
        "/demo/policy.json": _file("json", json.dumps(_offer(policy)).encode()),
    }


def _offer(policy: Policy) -> dict[str, object]:
    """The plans in the limit page's own words, for each language."""
    plans = {
        words.language: {
            plan.name: {
                "name": words.name_of(plan),
                "quota": words.quota_of(plan),
                "price": plan.price,
            }
            for plan in policy.plans.values()
        }
        for words in WORDINGS.values()
    }
    return {"upgradeUrl": policy.upgrade_url, "plans": plans}


def _route_list(routes: list[Route]) -> App:
    explanation = (
        "This project has no DemoApi function, so there is no demo to show. "
        "The browser client is at /tierline.js, and template.yaml has these routes:"
    )
    lines = [tag("li", tag("code", f"{route.method} {route.resource}")) for route in routes]
    story = [tag("h1", "Your API is running"), tag("p", explanation, class_="lead")]
    main = tag("main", tag("div", *story, class_="hero"), tag("ul", *lines, class_="card"))
    page = document("en", "tierline dev", [main])
    return lambda _request: HttpResponse(200, page.headers, page.body.encode())


def _file(kind: str, content: bytes) -> App:
    headers = _HEADERS | {"Content-Type": f"{_MEDIA_TYPES[kind]}; charset=utf-8"}
    return lambda _request: HttpResponse(200, headers, content)
