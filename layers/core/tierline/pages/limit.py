"""The limit page: what happened, when the quota returns, and what to do until then."""

import time
from collections.abc import Mapping

from tierline.pages.document import Page, asset, templates
from tierline.pages.offers import NOTHING, Holding, Offers, costs_of, offers_for, plans_shown
from tierline.pages.reader import BLOCKED, STOPPED, Reader, reader_of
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
    reader = reader_of(policy, query or {}, accept_language, moment)
    plan = reader.plan or policy.plans[ANON]
    listed = plan.quota_named(reader.quota)
    size = listed if reader.limit is None else listed._replace(units=reader.limit)
    is_stopped = reader.view == STOPPED and size.units is not None
    renewal = _renewal(reader, plan, size, moment)
    ends_first = bool(reader.ends and reader.ends <= (renewal or moment + _LONGEST_MONTH))
    return reader.page(
        templates().get_template("limit.html"),
        script=asset("limit.js") + (asset("standing.js") if account else ""),
        now=moment,
        plan=plan,
        size=size,
        is_stopped=is_stopped,
        ends_first=ends_first,
        next_change=reader.ends if ends_first else renewal,
        plans=plans_shown(policy, reader.plan),
        offers=_offers(reader, is_stopped),
        shown=account and _shown(reader, account, size, renewal),
    )


def _offers(reader: Reader, is_stopped: bool) -> Offers:
    if reader.view == BLOCKED:
        return NOTHING
    holding = Holding(reader.plan, reader.quota, reader.limit, reader.is_fixed)
    offers = offers_for(reader.policy, holding)
    if is_stopped and reader.plan:
        return offers._replace(credits=[p for p in offers.credits if p.quota == reader.quota])
    return offers


def _renewal(reader: Reader, plan: Plan, size: Quota, now: int) -> int | None:
    """The policy cannot tell when a billing month ends, so for that the address is believed."""
    if size.period == "month" and plan.renews == "billing":
        return reader.reset if reader.reset and reader.reset <= now + _LONGEST_MONTH else None
    return reader.policy.calendar.period_at(size.period, now).end


def _shown(reader: Reader, account: str, size: Quota, renewal: int | None) -> dict[str, object]:
    """What standing.js compares with the caller's real standing."""
    return {
        "usageUrl": f"{account.rstrip('/')}/usage",
        "view": reader.view,
        "plan": reader.plan and reader.plan.name,
        "quota": reader.quota,
        "limit": size.units,
        "reset": renewal and renewal // SECOND,
        "ends": reader.ends and reader.ends // SECOND,
        "fixed": reader.is_fixed or None,
        "costs": costs_of(reader.policy, reader.quota),
    }
