"""The limit page: what happened, when the quota returns, and what to do until then."""

import time
from collections.abc import Mapping

from tierline.pages.document import Page, asset, templates
from tierline.pages.offers import NOTHING, Holding, Offers, offers_for, plans_shown
from tierline.pages.visitor import BLOCKED, STOPPED, Visitor, visitor_of
from tierline.policy import ANON, Plan, Policy
from tierline.policy.model import Quota
from tierline.runtime.clock import DAY, SECOND, millis

_LONGEST_MONTH = 32 * DAY  # with room for a change of the clocks


def limit_page(
    policy: Policy,
    query: Mapping[str, str] | None = None,
    accept_language: str = "",
    *,
    account: str | None = None,
    now: float | None = None,
) -> Page:
    """The page for a request's query parameters and header. `now` is epoch seconds, for tests.

    `account` is the path of the customer's own routes, where the page then asks how they stand.
    """
    moment = millis(time.time() if now is None else now)
    visitor = visitor_of(policy, query or {}, accept_language, moment)
    plan = visitor.plan or policy.plans[ANON]
    listed = plan.quota_named(visitor.quota)
    size = listed if visitor.limit is None else listed._replace(units=visitor.limit)
    is_stopped = visitor.view == STOPPED and size.units is not None
    renewal = _renewal(visitor, plan, size, moment)
    ends_first = bool(visitor.ends and visitor.ends <= (renewal or moment + _LONGEST_MONTH))
    return visitor.page(
        templates().get_template("limit.html"),
        script=asset("limit.js") + (asset("standing.js") if account else ""),
        now=moment,
        plan=plan,
        size=size,
        is_stopped=is_stopped,
        ends_first=ends_first,
        next_change=visitor.ends if ends_first else renewal,
        plans=plans_shown(policy, visitor.plan),
        offers=_offers(visitor, is_stopped),
        shown=account and _shown(visitor, account, size, renewal),
    )


def _offers(visitor: Visitor, is_stopped: bool) -> Offers:
    if visitor.view == BLOCKED:
        return NOTHING
    holding = Holding(visitor.plan, visitor.quota, visitor.limit, visitor.is_fixed)
    offers = offers_for(visitor.policy, holding)
    if is_stopped and visitor.plan:
        return offers._replace(credits=[p for p in offers.credits if p.quota == visitor.quota])
    return offers


def _renewal(visitor: Visitor, plan: Plan, size: Quota, now: int) -> int | None:
    """The policy cannot tell when a billing month ends, so for that the address is believed."""
    if size.period == "month" and plan.renews == "billing":
        return visitor.reset if visitor.reset and visitor.reset <= now + _LONGEST_MONTH else None
    return visitor.policy.calendar.period_at(size.period, now).end


def _shown(visitor: Visitor, account: str, size: Quota, renewal: int | None) -> dict[str, object]:
    """What standing.js compares with the caller's real standing."""
    return {
        "usageUrl": f"{account.rstrip('/')}/usage",
        "view": visitor.view,
        "plan": visitor.plan and visitor.plan.name,
        "quota": visitor.quota,
        "limit": size.units,
        "reset": renewal and renewal // SECOND,
        "ends": visitor.ends and visitor.ends // SECOND,
        "fixed": visitor.is_fixed or None,
        "costs": visitor.policy.router.costs_from(visitor.quota),
    }
