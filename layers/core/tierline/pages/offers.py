"""What a visitor is offered: only what is for sale, and what would do them some good."""

import math
from typing import NamedTuple

from tierline.policy import ANON, FREE, Plan, Policy
from tierline.policy.model import Pack


class Holding(NamedTuple):
    """What a visitor has now."""

    plan: Plan | None  # None: not known
    quota: str | None = None  # the named quota that they want more of
    limit: int | None = None  # of that quota, where seats or an owner have changed the plan's
    is_fixed: bool = False  # a plan given by hand outranks any that they could buy
    is_prepaid: bool = False  # by packs of time, which another would extend


class Offers(NamedTuple):
    """Each list has the smallest first."""

    plans: list[Plan]
    time: list[Pack]
    credits: list[Pack]


NOTHING = Offers([], [], [])


def offers_for(policy: Policy, holding: Holding) -> Offers:
    plan = holding.plan or policy.plans[ANON]
    # Credits for a quota that never runs out would never be used.
    usable = (p for p in policy.packs.values() if plan.quota_named(p.quota).units is not None)
    credits = sorted((p for p in usable if not p.plan), key=lambda p: (p.quota or "", p.units))
    if holding.is_fixed:
        return Offers([], [], credits)
    joining = [policy.plans[FREE]] if plan.name == ANON and policy.plans[FREE].for_sale else []
    plans = [each for each in (*joining, *_paid_plans(policy)) if _gives_more(each, holding)]
    return Offers(plans, _packs_of_time(policy, holding), credits)


def plans_shown(policy: Policy, current: Plan | None) -> list[Plan]:
    unpaid = (plan for plan in (policy.plans[ANON], policy.plans[FREE]) if plan.for_sale)
    plans = [*unpaid, *_paid_plans(policy)]
    if current and current not in plans:
        plans = sorted([*plans, current], key=lambda p: (p.name != ANON, p.name != FREE, p.size))
    return [plan for plan in plans if plan.quota != 0 or plan.quotas or plan == current]


def is_upgrade(current: Plan, plan: Plan) -> bool:
    """A checkout should neither sell a plan twice nor take quota away."""
    return plan.for_sale and plan != current and plan.size >= current.size


def _paid_plans(policy: Policy) -> list[Plan]:
    """A plan with no price of either kind is the owner's own business."""
    paid = (plan for plan in policy.user_plans.values() if plan.name != FREE and plan.for_sale)
    return sorted((p for p in paid if p.price or p.stripe_prices), key=lambda plan: plan.size)


def _packs_of_time(policy: Policy, holding: Holding) -> list[Pack]:
    def is_of_use(plan: Plan) -> bool:
        if plan == holding.plan:
            return holding.is_prepaid
        return _gives_more(plan._replace(per_seat=False), holding)  # a pack gives one seat

    if policy.plan_source.kind != "builtin":  # that source decides, whatever was bought
        return []
    plans = {pack: policy.plans[pack.plan] for pack in policy.packs.values() if pack.plan}
    packs = (pack for pack, plan in plans.items() if plan.for_sale and is_of_use(plan))
    return sorted(packs, key=lambda pack: (plans[pack].size, pack.days))


def _gives_more(plan: Plan, holding: Holding) -> bool:
    """More of the quota that they want, and no less of the main one."""
    current, offered = holding.plan, _size(plan, holding.quota)
    if not current or current.name == ANON:
        return offered > 0
    listed, held = _size(current, holding.quota), _size(current, holding.quota, holding.limit)
    keeps_seats = current.per_seat and plan.per_seat and 0 < listed < math.inf
    return is_upgrade(current, plan) and offered * (held / listed if keeps_seats else 1) > held


def _size(plan: Plan, quota: str | None, limit: int | None = None) -> float:
    """As `Plan.size`, for any of its quotas."""
    units, period = plan.quota_named(quota)
    return Plan(plan.name, units if limit is None else limit, period).size
