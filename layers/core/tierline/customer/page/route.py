"""GET account: reads what the page shows, and answers with a page whatever happens."""

import logging
from collections.abc import Iterable
from typing import Any

from tierline import answers
from tierline.accounts.api_keys import MAX_KEYS
from tierline.accounts.arguments import MAX_NAME
from tierline.accounts.entitlements import HAND, PACKS
from tierline.accounts.usage import Usage
from tierline.answers import Answer
from tierline.customer.calls import Call
from tierline.customer.page.history import chart_of, recent_use
from tierline.customer.page.meters import meters_of
from tierline.customer.rights import manages_keys
from tierline.decision import Decision
from tierline.errors import StoreError
from tierline.identity.callers import ADDRESS
from tierline.identity.claims import Claims, read_claim
from tierline.limiter import Limiter
from tierline.pages.charts import bar
from tierline.pages.document import asset, templates
from tierline.pages.offers import NOTHING, Holding, Offers, offers_for
from tierline.pages.visitor import Visitor, visitor_of
from tierline.policy import Policy
from tierline.policy.routes import Rule
from tierline.runtime.text import printable

log = logging.getLogger("tierline")

# An expired token gets the way to sign in, under any policy.
_RULE = Rule(takes_keys=True, shows_account=True)
# The claims in which identity providers put what people call a user and an organisation.
_USER_NAMES = ("name", "email", "preferred_username", "username")
_ORG_NAMES = ("org_name", "org_slug", "o.slg")
_HELPERS = {"MAX_KEYS": MAX_KEYS, "MAX_NAME": MAX_NAME, "bar": bar, "chart_of": chart_of}


def show_account(limiter: Limiter, call: Call) -> Answer:
    language, now = call.request.headers.last("accept-language"), limiter.core.now()
    visitor = visitor_of(limiter.policy, call.query, language, now)
    decision = limiter.decider.decide(call.request, _RULE)
    if not decision.allowed:
        refusal = _page("refusal.html", decision.status, visitor, reason=decision.reason)
        return refusal._replace(headers=answers.refusal_headers(decision) | dict(refusal.headers))
    try:
        contents = _contents(limiter, call, decision, now)
    except StoreError as error:
        log.error("The store failed on the account page: %s", error)
        return _page("refusal.html", 503, visitor, reason=None)
    return _page("account.html", 200, visitor, **contents, **_HELPERS)


def _contents(limiter: Limiter, call: Call, decision: Decision, now: int) -> dict[str, Any]:
    policy, usage = limiter.policy, limiter.accounts.usage(decision.caller, explain=False)
    is_manager = manages_keys(limiter, call.request, decision)
    claims = limiter.decider.identifier.sign_in(call.request, now).verified
    is_guest = usage.caller.startswith(ADDRESS)
    has_history = policy.history_days and not is_guest
    return {
        "now": now,
        "decision": decision,
        "usage": usage,
        "ends": usage.until if usage.ends else None,
        "is_guest": is_guest,
        "user_name": _name_in(claims, _USER_NAMES),
        "org_name": _name_in(claims, _ORG_NAMES),
        "holding": (holding := _holding(policy, usage)),
        "offers": _offers(policy, usage, holding),
        "meters": meters_of(policy, usage),
        "recent": recent_use(limiter, call, decision) if has_history else None,
        "keys": limiter.accounts.keys(decision.caller) if is_manager else None,
    }


def _holding(policy: Policy, usage: Usage) -> Holding:
    limit = None if usage.limit is None else usage.limit - usage.granted
    is_fixed, is_prepaid = usage.source == HAND, usage.source.startswith(PACKS)
    return Holding(policy.plans[usage.plan], None, limit, is_fixed, is_prepaid)


def _offers(policy: Policy, usage: Usage, holding: Holding) -> Offers:
    if usage.blocked:
        return NOTHING
    offers = offers_for(policy, holding)
    return Offers(offers.plans, [], []) if usage.caller.startswith(ADDRESS) else offers


def _name_in(claims: Claims, names: Iterable[str]) -> str:
    found = (read_claim(claims, name) for name in names)
    texts = (text.strip() for text in found if isinstance(text, str))
    return printable(next(filter(None, texts), "")[:MAX_NAME])


def _page(template: str, status: int, visitor: Visitor, **values: Any) -> Answer:
    style = asset("account.css", __package__)
    script = asset("drawing.js", __package__) + asset("account.js", __package__)
    page = visitor.page(
        templates(__package__).get_template(template), style, script, status=status, **values
    )
    return Answer(status, page.headers, page.body)
