"""Why each record of a plan does, or does not, count for an account."""

from dataclasses import dataclass

from tierline.accounts.entitlements import HAND, OUTSIDE_SOURCES, Entitlement, is_heeded
from tierline.accounts.plans import Lookup
from tierline.policy import Policy
from tierline.runtime.clock import SECOND


@dataclass(frozen=True)
class PlanRecord:
    source: str
    counts: bool
    why: str
    plan: str | None = None
    prices: tuple[str, ...] = ()
    since: int | None = None  # epoch seconds
    until: int | None = None


def explained(lookup: Lookup, policy: Policy, outside: str | None, now: int) -> list[PlanRecord]:
    records = []
    for source, each in sorted(lookup.record.entitlements.items()):
        best = each.best_plan(policy)
        why = _why_not(source, each, lookup, policy, outside, now)
        plan = best.plan.name if best else each.plan
        times = (moment and moment // SECOND for moment in (each.since, each.until))
        records.append(PlanRecord(source, not why, why or "It counts.", plan, each.prices, *times))
    if outside and lookup.source_problem:
        records.append(PlanRecord(outside, False, lookup.source_problem))
    return records


def _why_not(
    source: str, each: Entitlement, lookup: Lookup, policy: Policy, outside: str | None, now: int
) -> str:
    if source == lookup.current.source:
        return ""
    if each.status:
        return f"Its status is {each.status}, which gives no plan."
    if each.until is not None and each.until <= now:
        return "It has ended." if each.plan or each.prices else "It has ended, or is not paid."
    if not (each.plan or each.prices):
        return "Its latest event gave no plan."
    if not each.best_plan(policy):
        if each.plan:
            return f"The policy has no plan {each.plan}. Add it."
        return f"No plan lists {', '.join(each.prices)}. Add the price to a plan's stripe_prices."
    if not is_heeded(source, outside):
        is_former = source in OUTSIDE_SOURCES
        return "That source is not in use." if is_former else f"The plan source {outside} decides."
    if lookup.current.source == HAND:
        return "A plan given by hand outranks it. `tierline plan clear` takes that back."
    return f"{lookup.current.source} gives as much or more."
