"""How each of a caller's quotas stands, for its card on the page."""

from typing import Literal, NamedTuple

from tierline.accounts.usage import QuotaUsage, Usage
from tierline.policy import Policy

_LOW_FROM = 0.8  # of the limit

State = Literal["", "unlimited", "absent", "low", "short", "out", "on_credits"]


class QuotaMeter(NamedTuple):
    quota: str | None
    figures: QuotaUsage
    costs: list[int]  # of one request, the least first

    @property
    def spendable(self) -> int:
        return (self.figures.remaining or 0) + max(self.figures.credits, 0)

    @property
    def state(self) -> State:
        figures = self.figures
        if figures.limit is None:
            return "unlimited"
        if not self.spendable:
            return "out" if figures.limit else "absent"
        if self.spendable < self.costs[0]:
            return "short"
        if self.spendable < self.costs[-1]:
            return "low"
        if figures.credits > 0:
            return "on_credits" if (figures.remaining or 0) < self.costs[0] else ""
        return "low" if figures.used >= figures.limit * _LOW_FROM else ""


def meters_of(policy: Policy, usage: Usage) -> list[QuotaMeter]:
    """A named quota that the plan lacks is left out, unless credits stand in for it."""
    quotas: dict[str | None, QuotaUsage] = {None: usage}
    quotas |= {n: q for n, q in usage.quotas.items() if q.limit != 0 or q.credits or q.used}
    return [
        QuotaMeter(name, figures, policy.router.costs_from(name))
        for name, figures in quotas.items()
    ]
