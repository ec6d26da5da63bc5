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
    """Sells a `pack`, or a `plan`, which is the largest if none is named. `null` cancels."""
    context, fields = event["requestContext"]["authorizer"], _fields(event)
    kind = "org" if context.get("org") else "user"  # a member buys for the team
    if not (buyer := context.get(kind)):
        return 401, {"detail": "Sign in first."}
    if fields.get("caller", f"{kind}:{buyer}") != f"{kind}:{buyer}":
        return 409, {"detail": "You are no longer signed in to the account that made this order."}

    packs, plans = accounts.policy.packs, accounts.policy.user_plans
    if "pack" in fields:
        if fields["pack"] not in list(packs):
            return 400, {"detail": f"The packs are: {', '.join(packs) or 'none'}."}
        # An `order` that is sent twice counts once.
        order = user_id(fields.get("order")) or uuid.uuid4().hex
        news, plan = "pack.added", packs[fields["pack"]].plan
        bought = {kind: buyer, "pack": fields["pack"], "id": order}
    else:
        for_sale = sorted((n for n in plans if plans[n].for_sale), key=lambda n: -plans[n].size)
        news, plan = "plan.changed", fields.get("plan", next(iter(for_sale), ""))
        bought = {kind: buyer, "plan": plan}
    if plan is not None and not (plan in list(plans) and plans[plan].for_sale):
        return 400, {"detail": "That plan is not for sale."}

    if (plan or "pack" in fields) and _is_on("ACCOUNT_ROUTES"):
        standing = accounts.standing_of(_base_url(event), _credentials(event))
        if obstacle := _obstacle(standing, plan, is_pack="pack" in fields):
            return 409, {"detail": obstacle}
    accounts.announce(_base_url(event), news, bought, millis(time.time()))
    return 200, bought


def _obstacle(standing: dict[str, Any], plan: str | None, is_pack: bool) -> str | None:
    """Why paying would do this customer no good."""
    plans, current = accounts.policy.plans, standing["plan"]
    if standing["blocked"]:
        return "This account is blocked."
    if plan is None:
        return None
    if standing["plan_is_fixed"]:
        return f"You were given the plan {current}, which outranks any that you buy."
    adds_time = is_pack and plan == current and standing["ends"]
    if adds_time or is_upgrade(plans[current], plans[plan]):
        return None
    return f"You have the plan {current}, so {plan} is no upgrade."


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
