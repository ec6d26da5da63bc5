"""The alternatives that --try asks for."""

import re
from typing import NamedTuple

from tierline.policy import Plan, Policy
from tierline.policy.rates import format_quota, parse_quota
from tierline.policy.section import suggestion

_BETWEEN_CHANGES = re.compile(r",(?=[^,=]*=)")  # not the comma in a mistaken "1,000/day"


class Trial(NamedTuple):
    changed: tuple[str, ...]  # the plans' names
    policy: Policy

    @property
    def quotas(self) -> dict[str, str]:
        plans = (self.policy.plans[name] for name in self.changed)
        return {plan.name: format_quota(plan.quota, plan.period) for plan in plans}


def parse_trial(text: str, policy: Policy) -> Trial:
    """Reads "anon=75/day" or "anon=75/day,free=300/day". Raises ValueError with the fix."""
    plans: dict[str, Plan] = {}
    for change in _BETWEEN_CHANGES.split(text):
        name, equals, rate = (part.strip() for part in change.partition("="))
        if not equals:
            raise ValueError("Write PLAN=RATE, such as anon=75/day.")
        if name not in policy.plans:
            raise ValueError(f"There is no such plan. {suggestion(name, tuple(policy.plans))}")
        if name in plans:
            raise ValueError(f"Give each quota for {name} a --try of its own.")
        quota, period = parse_quota(rate) or (None, policy.plans[name].period)
        plans[name] = policy.plans[name]._replace(quota=quota, period=period)
    return Trial(tuple(plans), policy._replace(plans={**policy.plans, **plans}))
