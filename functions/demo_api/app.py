"""A small company search, to have something to put a quota on."""

import json
import os
import time
import uuid
from typing import Any

import accounts
import companies

from tierline.apigw import quota_headers
from tierline.identity.callers import user_id
from tierline.pages.offers import is_upgrade
from tierline.runtime.clock import millis

Event = dict[str, Any]
Answer = tuple[int, dict[str, Any]]

_SEARCHES = ("/api/search", "/api/busca-avancada", "/api/leads", "/api/socios/busca", "/api/pessoa")


def handler(event: Event, _context: object) -> dict[str, Any]:
    try:
        status, body = _route(event)
    except accounts.NotSetUp as error:
        status, body = 503, {"detail": str(error)}
    headers = {
        "Content-Type": "application/json",
        "Cache-Control": "no-store",
        "Access-Control-Allow-Origin": os.environ["ALLOWED_ORIGIN"],
        "Access-Control-Allow-Credentials": "true",
        **quota_headers(event),  # the one line that any backend needs
    }
    return {"statusCode": status, "headers": headers, "body": json.dumps(body)}


def _route(event: Event) -> Answer:
    path = _path(event).rstrip("/")
    match event["httpMethod"]:
        case "GET" | "HEAD" if path == "/api/health":
            return 200, {"status": "ok"}
        case "GET" | "HEAD" if path in _SEARCHES:
            query = (event.get("queryStringParameters") or {}).get("q", "")
            return 200, {"query": query, "results": companies.search(query)}
        case "GET" | "HEAD" if path.startswith("/api/cnpj/"):
            company = companies.by_number(path)
            return (200, company) if company else (404, {"detail": "No such company."})
        case "POST" if path == "/api/auth/login" and _is_on("DEMO_SIGN_IN"):
            return _sign_in(event)
        case "POST" if path == "/api/checkout" and _is_on("DEMO_CHECKOUT"):
            return _check_out(event)
    return 404, {"detail": "No such route."}


def _sign_in(event: Event) -> Answer:
    if (user := user_id(_fields(event).get("user"))) is None:
        return 400, {"detail": 'Send JSON such as {"user": "42"}.'}
    return 200, {"user": user, "token": accounts.token_for(user, millis(time.time()))}


def _check_out(event: Event) -> Answer:
    if not (user := event["requestContext"]["authorizer"].get("user")):
        return 401, {"detail": "Sign in first."}
    return _buy_pack(event, user) if "pack" in _fields(event) else _buy_plan(event, user)


def _buy_plan(event: Event, user: str) -> Answer:
    """The plan in the body, or the largest. `{"plan": null}` cancels."""
    plans = accounts.policy.user_plans
    plan = _fields(event).get("plan", max(plans, key=lambda name: plans[name].size))
    if plan not in (None, *plans):
        return 400, {"detail": f"The plans are: {', '.join(plans)}."}
    if plan and _is_on("ACCOUNT_ROUTES"):
        current = accounts.plan_of(_base_url(event), _credentials(event))
        if not is_upgrade(plans[current], plans[plan]):
            return 409, {"detail": f"You have the plan {current}, so {plan} is no upgrade."}
    bought = {"user": user, "plan": plan}
    accounts.announce(_base_url(event), "plan.changed", bought, millis(time.time()))
    return 200, bought


def _buy_pack(event: Event, user: str) -> Answer:
    """An `order` that is sent twice gives its credits once."""
    fields, packs = _fields(event), accounts.policy.packs
    if fields["pack"] not in list(packs):
        return 400, {"detail": f"The packs are: {', '.join(packs) or 'none'}."}
    pack, order = packs[fields["pack"]], user_id(fields.get("order")) or uuid.uuid4().hex
    bought = {"user": user, "units": pack.units, "quota": pack.quota, "id": order}
    accounts.announce(_base_url(event), "credits.added", bought, millis(time.time()))
    return 200, bought


def _credentials(event: Event) -> dict[str, str]:
    headers = (event.get("headers") or {}).items()
    return {name: value for name, value in headers if name.lower() in ("authorization", "cookie")}


def _base_url(event: Event) -> str:
    context = event["requestContext"]
    scheme = "http" if context["domainName"].startswith("127.0.0.1:") else "https"
    return f"{scheme}://{context['domainName']}{context['path'].rpartition('/api/')[0]}"


def _path(event: Event) -> str:
    return "/" + str((event.get("pathParameters") or {}).get("proxy", ""))


def _fields(event: Event) -> dict[str, Any]:
    try:
        fields = json.loads(event.get("body") or "{}")
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def _is_on(setting: str) -> bool:
    return os.environ.get(setting) == "true"
