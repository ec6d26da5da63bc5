"""Which plans and packs a visitor is shown, and which plan they should take next."""

import math

from tierline.policy import ANON, FREE, Plan, Policy
from tierline.policy.model import Pack


def plans_for_sale(policy: Policy) -> list[Plan]:
    """Smallest first. A plan with no price of either kind is the owner's own business."""
    paid = (plan for plan in policy.user_plans.values() if plan.name != FREE)
    return sorted((p for p in paid if p.price or p.stripe_prices), key=lambda plan: plan.size)


def plans_shown(policy: Policy, current: Plan | None) -> list[Plan]:
    plans = [policy.plans[ANON], policy.plans[FREE], *plans_for_sale(policy)]
    if current and current not in plans:
        plans.append(current)
    return [plan for plan in plans if plan.quota != 0 or plan.quotas or plan == current]


def is_upgrade(current: Plan, plan: Plan) -> bool:
    """A checkout should neither sell a plan twice nor take quota away."""
    return plan != current and plan.size >= current.size


def steps_up(
    policy: Policy, current: Plan | None, quota: str | None = None, limit: int | None = None
) -> list[Plan]:
    """The plans that give more of this quota and no less of the main one, the nearest first.

    `limit` is what the account has of it, where seats or a limit of its own change that.
    """
    if not current or current.name == ANON:
        return [
            plan for plan in (policy.plans[FREE], *plans_for_sale(policy)) if _size(plan, quota)
        ]
    listed, held = _size(current, quota), _size(current, quota, limit)
    seats = held / listed if current.per_seat and 0 < listed < math.inf else 1
    return [
        plan
        for plan in plans_for_sale(policy)
        if is_upgrade(current, plan) and _size(plan, quota) * (seats if plan.per_seat else 1) > held
    ]


def packs_for(policy: Policy, plan: Plan) -> list[Pack]:
    """Smallest first. Credits for a quota that never runs out would never be used."""
    usable = (p for p in policy.packs.values() if plan.quota_named(p.quota).units is not None)
    return sorted(usable, key=lambda pack: (pack.quota or "", pack.units))


def _size(plan: Plan, quota: str | None, limit: int | None = None) -> float:
    """As `Plan.size`, for any of its quotas."""
    units, period = plan.quota_named(quota)
    return Plan(plan.name, units if limit is None else limit, period).size
