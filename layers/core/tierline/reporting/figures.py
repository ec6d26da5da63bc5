"""The figures of a day, and which of two readings is the better."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Literal, NamedTuple

from tierline.policy.rates import PeriodKind

TOP = 10
MAIN_QUOTA = ""  # where a mapping is by quota

Kind = Literal["day", "month", "credits"]  # of counter


class PlanFigures(NamedTuple):
    """One plan's use of one quota."""

    period: PeriodKind
    quota: int | None  # as it was then
    callers: int = 0
    requests: int = 0
    used: int = 0
    at_limit: int = 0
    distribution: tuple[int, ...] = (0, 0, 0)  # callers in each of the spread's bands
    organisations: int = 0  # this and the next two are among the callers
    own_limits: int = 0
    blocked: int = 0
    seats: int | None = None  # of all its callers; None unless the plan is sold by the seat
    billing_months: bool = False


class CreditFigures(NamedTuple):
    """The credits of one quota, over all time."""

    accounts: int = 0  # with a balance above 0
    balance: int = 0  # theirs
    debt: int = 0  # of the others
    spent: int = 0


class TopCaller(NamedTuple):
    caller: str
    plan: str
    used: int
    limit: int | None = None  # with seats, a limit of its own and grants; None: unlimited
    blocked: bool = False
    moved: bool = False  # to a plan with another period, so this limit no longer holds

    @property
    def is_at_limit(self) -> bool:
        return is_at_limit(self.used, self.limit) and not self.moved

    @property
    def remark(self) -> str:
        if self.blocked or self.moved:
            return "blocked" if self.blocked else "changed plan"
        return "at limit" if self.is_at_limit else ""


ByPlan = Mapping[str, PlanFigures]


class Reading(NamedTuple):
    """What the counters of one kind held at one moment."""

    as_of: int
    complete: bool  # false: the scan stopped early, so the figures are too low
    plans: ByPlan  # of the main quota, like the top callers
    top_addresses: tuple[TopCaller, ...] = ()
    top_users: tuple[TopCaller, ...] = ()
    quotas: Mapping[str, ByPlan] = {}  # the named ones
    credits: Mapping[str, CreditFigures] = {}  # by quota

    @property
    def worth(self) -> tuple[bool, int]:
        """The latest complete reading is the best; failing that, the one that got furthest."""
        callers = sum(plan.callers for plan in self.plans.values())
        return self.complete, self.as_of if self.complete else callers


class Summary(NamedTuple):
    """A day's readings: of the daily quotas, of the month so far, and of credits."""

    day: date
    readings: Mapping[Kind, Reading]

    def improved_by(self, readings: Mapping[Kind, Reading]) -> "Summary":
        """Of two that are as good, the new one counts."""
        best = dict(self.readings)
        for kind, reading in readings.items():
            best[kind] = max(reading, best.get(kind, reading), key=lambda each: each.worth)
        return Summary(self.day, best)

    def without_callers(self) -> "Summary":
        readings = {k: r._replace(top_addresses=(), top_users=()) for k, r in self.readings.items()}
        return Summary(self.day, readings)

    @property
    def complete(self) -> bool:
        return all(reading.complete for reading in self.readings.values())

    @property
    def plans(self) -> dict[str, PlanFigures]:
        """A plan whose period was changed that day is in both readings, and the later counts."""
        return {name: plan for reading in self._by_age for name, plan in reading.plans.items()}

    @property
    def quotas(self) -> dict[str, dict[str, PlanFigures]]:
        """The named ones, each by plan."""
        quotas: dict[str, dict[str, PlanFigures]] = {}
        for reading in self._by_age:
            for name, plans in reading.quotas.items():
                quotas.setdefault(name, {}).update(plans)
        return quotas

    @property
    def has_use(self) -> bool:
        return any(p.callers for each in (self.plans, *self.quotas.values()) for p in each.values())

    @property
    def credits(self) -> Mapping[str, CreditFigures]:
        return self.readings["credits"].credits if "credits" in self.readings else {}

    @property
    def top_addresses(self) -> tuple[TopCaller, ...]:
        return self._top({kind: each.top_addresses for kind, each in self.readings.items()})

    @property
    def top_users(self) -> tuple[TopCaller, ...]:
        """Users and organisations."""
        return self._top({kind: each.top_users for kind, each in self.readings.items()})

    @property
    def _by_age(self) -> list[Reading]:
        return sorted(self.readings.values(), key=lambda reading: reading.as_of)

    def _top(self, lists: Mapping[Kind, tuple[TopCaller, ...]]) -> tuple[TopCaller, ...]:
        plans = self.plans
        return heaviest(
            top for kind, tops in lists.items() for top in tops if plans[top.plan].period == kind
        )


def is_at_limit(used: int, limit: int | None) -> bool:
    return limit is not None and used >= limit


def heaviest(callers: Iterable[TopCaller]) -> tuple[TopCaller, ...]:
    return tuple(sorted(callers, key=lambda top: (-top.used, top.caller))[:TOP])
