"""Why each record of a plan does, or does not, count for an account."""

from dataclasses import dataclass

from tierline.accounts.entitlements import (
    FIRST_PAYMENT_FAILED,
    HAND,
    MOVED,
    NO_ITEM,
    OUTSIDE_SOURCES,
    RETURNED,
    Entitlement,
    is_heeded,
)
from tierline.accounts.plans import Lookup
from tierline.policy import Policy
from tierline.runtime.clock import SECOND

_OUR_STATUSES = {
    FIRST_PAYMENT_FAILED: "Its first payment failed, so it gives no plan until an invoice is paid.",
    MOVED: "It has moved to another account.",
    NO_ITEM: "Its reference names no plan.",
    RETURNED: "All of it has been refunded or returned.",
}


@dataclass(frozen=True)
class PlanRecord:
    source: str
    counts: bool
    why: str
    plan: str | None = None
    prices: tuple[str, ...] = ()
    since: int | None = None  # epoch seconds
    until: int | None = None
    ends: bool = False  # at `until`, rather than renewing
    test_mode: bool = False
    unlisted_prices: tuple[str, ...] = ()  # set if that is why it gives no plan


def explained(lookup: Lookup, policy: Policy, outside: str | None, now: int) -> list[PlanRecord]:
    records = []
    for source, each in sorted(lookup.record.entitlements.items()):
        best = each.best_plan(policy)
        why = _why_not(source, each, lookup, policy, outside, now)
        plan = best.plan.name if best else each.plan
        since, until = (moment and moment // SECOND for moment in (each.since, each.until))
        record = PlanRecord(
            source=source,
            counts=not why,
            why=why or "It counts.",
            plan=plan,
            prices=each.prices,
            since=since,
            until=until,
            ends=each.is_ending(source),
            test_mode=each.test_mode,
            unlisted_prices=each.prices if each.may_count(now) and not best else (),
        )
        records.append(record)
    if outside and lookup.source_problem:
        records.append(PlanRecord(outside, False, lookup.source_problem))
    return records


def _why_not(
    source: str, each: Entitlement, lookup: Lookup, policy: Policy, outside: str | None, now: int
) -> str:
    if source == lookup.current.source:
        return ""
    if each.status:
        return _OUR_STATUSES.get(each.status, f"Its status is {each.status}, which gives no plan.")
    if each.until is not None and each.until <= now:
        return "It has ended." if each.plan or each.prices else "It has ended, or is not paid."
    if not (each.plan or each.prices):
        return "Its latest event gave no plan."
    if not each.best_plan(policy):
        if each.plan:
            return f"The policy has no plan {each.plan}. Add it."
        return f"No plan lists {', '.join(each.prices)}. Add the price to a plan's stripe_prices."
    if not each.plan_at(now, policy, source):
        return "The time that is paid for starts later."
    if not is_heeded(source, outside):
        is_former = source in OUTSIDE_SOURCES
        return "That source is not in use." if is_former else f"The plan source {outside} decides."
    if lookup.current.source == HAND:
        return "A plan given by hand outranks it. `tierline plan clear` takes that back."
    return f"{lookup.current.source} gives as much or more."
