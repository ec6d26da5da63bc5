"""The demo page of `tierline dev`, and the browser client for an owner's own pages."""

import json

from tierline.pages.document import asset, document, templates
from tierline.pages.offers import is_upgrade
from tierline.pages.wording import Wording, languages
from tierline.policy import Policy
from tierline_cli import project
from tierline_cli.local.api import Api, Integration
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
_ROUTE_LIST = """
{% extends "page.html" %}
{% block title %}tierline dev{% endblock %}
{% block body %}
<main>
  <div class="hero">
    <h1>Your API is running</h1>
    <p class="lead">This project has no DemoApi function, so there is no demo to show.
      The browser client is at /tierline.js, and template.yaml has these routes:</p>
  </div>
  <ul class="card">
    {% for route in routes %}
    <li><code>{{ route.method }} {{ route.resource }}</code></li>
    {% endfor %}
  </ul>
</main>
{% endblock %}
""".lstrip()


def demo_pages(policy: Policy, template: Template) -> dict[str, App]:
    routes = Api(template).routes
    pages = _web_files("tierline.js", "tierline-client/*.js")
    if any(route.match("/") is not None and route.function != "DemoApi" for route in routes):
        return pages  # the root is the owner's
    if "DemoApi" not in functions_in(template):
        return pages | {"/": _route_list(routes)}
    pages |= _web_files("demo/*.js", "demo/*.css", "demo/*.html")
    pages["/"] = pages.pop("/demo/index.html")
    return pages | {
        "/demo/theme.css": _file("css", asset("theme.css").encode()),
        "/demo/policy.json": _file("json", json.dumps(_for_the_demo(policy)).encode()),
    }


def _web_files(*patterns: str) -> dict[str, App]:
    web = project.shipped() / "web"
    return {
        f"/{path.relative_to(web).as_posix()}": _file(path.suffix[1:], path.read_bytes())
        for pattern in patterns
        for path in web.glob(pattern)
    }


def _for_the_demo(policy: Policy) -> dict[str, object]:
    plans, wordings = policy.user_plans, [Wording(policy, code) for code in languages()]
    return {
        "upgradeUrl": policy.upgrade_url,
        "cookie": policy.tokens.cookie,
        "keyHeader": policy.keys.header if policy.keys else None,
        "upgrades": {
            name: [plan.name for plan in plans.values() if is_upgrade(current, plan)]
            for name, current in policy.plans.items()
        },
        "offers": {words.language: _offer(policy, words) for words in wordings},
    }


def _offer(policy: Policy, words: Wording) -> dict[str, object]:
    """The plans and packs in the limit page's own words."""
    plans = {
        name: {
            "name": words.name_of(plan),
            "quota": words.quota_of(plan),
            "price": words.price_of(plan),
            "forSale": plan.for_sale,
        }
        for name, plan in policy.plans.items()
    }
    packs = {
        name: {
            "name": words.pack_name(pack),
            "quota": words.say["offers"]["about_time" if pack.plan else "about_credits"],
            "price": words.price_of(pack),
            "plan": pack.plan,
        }
        for name, pack in policy.packs.items()
    }
    return {
        "unit": policy.unit.in_language(words.language),
        "quotaLabels": {name: words.unit(name) for name in policy.quota_names},
        "fixed": words.say["offers"]["fixed"],
        "plans": plans,
        "packs": packs,
    }


def _route_list(routes: list[Integration]) -> App:
    page = document(templates().from_string(_ROUTE_LIST), "en", routes=routes)
    return lambda _request: HttpResponse(200, page.headers, page.body.encode())


def _file(kind: str, content: bytes) -> App:
    headers = _HEADERS | {"Content-Type": f"{_MEDIA_TYPES[kind]}; charset=utf-8"}
    return lambda _request: HttpResponse(200, headers, content)
