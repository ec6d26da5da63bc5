"""The figures of a day, and which of two readings is the better."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from tierline.policy.rates import PeriodKind

TOP = 10


class PlanFigures(NamedTuple):
    period: PeriodKind
    quota: int | None  # as it was then
    callers: int = 0
    requests: int = 0
    used: int = 0
    at_limit: int = 0
    distribution: tuple[int, ...] = (0, 0, 0)  # callers in each of the spread's bands


class TopCaller(NamedTuple):
    caller: str
    plan: str
    used: int
    limit: int | None = None  # with seats, a limit of its own and grants; None: unlimited


class Reading(NamedTuple):
    """What the counters of one day, or of one month, held at one moment."""

    as_of: int
    complete: bool  # false: the scan stopped early, so the figures are too low
    plans: Mapping[str, PlanFigures]
    top_addresses: tuple[TopCaller, ...] = ()
    top_users: tuple[TopCaller, ...] = ()

    @property
    def worth(self) -> tuple[bool, int]:
        """The latest complete reading is the best; failing that, the one that got furthest."""
        callers = sum(plan.callers for plan in self.plans.values())
        return self.complete, self.as_of if self.complete else callers


class Summary(NamedTuple):
    """A day's readings: one of the daily quotas, one of the month so far, or both."""

    day: date
    readings: Mapping[PeriodKind, Reading]

    def improved_by(self, readings: Mapping[PeriodKind, Reading]) -> "Summary":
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
        readings = sorted(self.readings.values(), key=lambda reading: reading.as_of)
        return {name: plan for reading in readings for name, plan in reading.plans.items()}

    @property
    def top_addresses(self) -> tuple[TopCaller, ...]:
        return self._top({kind: each.top_addresses for kind, each in self.readings.items()})

    @property
    def top_users(self) -> tuple[TopCaller, ...]:
        return self._top({kind: each.top_users for kind, each in self.readings.items()})

    def _top(self, lists: Mapping[PeriodKind, tuple[TopCaller, ...]]) -> tuple[TopCaller, ...]:
        plans = self.plans
        return heaviest(
            [top for kind, tops in lists.items() for top in tops if plans[top.plan].period == kind]
        )


def heaviest(callers: list[TopCaller]) -> tuple[TopCaller, ...]:
    return tuple(sorted(callers, key=lambda top: (-top.used, top.caller))[:TOP])
