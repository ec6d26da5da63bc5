"""What a report holds, and the words that all of its forms share."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any, NamedTuple

from tierline.counting.stored_keys import COUNTER_RETENTION
from tierline.errors import TierlineError
from tierline.policy import Policy
from tierline.policy.rates import PeriodKind
from tierline.reporting.archive import CALLERS_RETENTION, FIGURES_RETENTION
from tierline.reporting.denials import Denials
from tierline.reporting.figures import PlanFigures, Summary, TopCaller
from tierline.reporting.ledger import Ledger
from tierline.runtime.clock import DAY, SECOND, local_time
from tierline.runtime.retries import Retries
from tierline.stores import Store

TREND_DAYS = 14
SPANS: dict[PeriodKind, str] = {"day": "the day", "month": "the month so far"}
COUNTS = {"callers": "Callers", "requests": "Requests", "used": "Units", "at_limit": "At limit"}

_RETRIES = Retries.outlasting(5.0)


class Report(NamedTuple):
    trend: Sequence[Summary]  # oldest first, up to the day itself
    zone: str
    notes: Sequence[str]
    denials: Denials | None = None  # None: nobody counted them

    @property
    def summary(self) -> Summary:
        return self.trend[-1]

    @property
    def unknown_days(self) -> list[date]:
        """Days of the trend of which nothing was kept, which is not the same as no use."""
        return [summary.day for summary in self.trend if not summary.readings]

    def as_json(self) -> dict[str, Any]:
        return _day_json(self.summary) | {
            "timezone": self.zone,
            "denied": self.denials.refused if self.denials else None,
            "top_addresses": _top_json(self.summary.top_addresses),
            "top_users": _top_json(self.summary.top_users),
            "trend": [_day_json(summary) for summary in self.trend if summary.readings],
        }


def build_report(
    policy: Policy, store: Store, day: date, now: int, retries: Retries = _RETRIES
) -> Report:
    """Only reads, but may scan the whole store."""
    ledger = Ledger(policy, store, retries)
    is_kept = day >= policy.calendar.date_at(now - FIGURES_RETENTION)
    if not is_kept or not (trend := ledger.look_back(day, TREND_DAYS, now))[-1].readings:
        raise TierlineError(
            f"There are no figures for {day}. Counters last {COUNTER_RETENTION // DAY} days; after "
            f"that a day needs the rollup's summary, which lasts {FIGURES_RETENTION // DAY}."
        )
    return Report(trend, str(policy.calendar.zone), [*_notes(policy, ledger, trend[-1], now)])


def counts(plan: PlanFigures) -> list[int]:
    return [getattr(plan, field) for field in COUNTS]


def totals(summary: Summary) -> dict[PeriodKind, list[int]]:
    """The counts of all plans, by period: a day's and a month's cannot be added."""
    plans = summary.plans.values()
    rows = {kind: [counts(plan) for plan in plans if plan.period == kind] for kind in SPANS}
    return {kind: [*map(sum, zip(*each, strict=True))] for kind, each in rows.items() if each}


def quota_text(plan: PlanFigures) -> str:
    return "unlimited" if plan.quota is None else f"{plan.quota:,}/{plan.period}"


def _notes(policy: Policy, ledger: Ledger, summary: Summary, now: int) -> Iterator[str]:
    is_today = summary.day == policy.calendar.date_at(now)
    for kind, reading in summary.readings.items():
        as_of = local_time(reading.as_of, policy.calendar.zone)
        if kind == "month":
            yield f"Monthly quotas show the month so far, as of {as_of}."
        elif is_today:
            yield f"Daily quotas show the day so far, as of {as_of}."
        elif reading.complete and not ledger.is_final(summary.day, reading):
            yield f"This day was never closed. Its figures are as of {as_of}."
    if unread := [plan.name for plan in policy.plans.values() if plan.name not in summary.plans]:
        yield f"Nothing was kept of this day for {', '.join(unread)}."
    if not summary.complete:
        yield "The rollup could not finish this day, so the figures are too low."
    if not ledger.archive.names_callers(summary.day, now):
        yield f"Top callers are kept for {CALLERS_RETENTION // DAY} days."
    if is_today and policy.mode == "shadow":
        yield "Shadow mode: callers at their limit are let through, and counted no further."


def _day_json(summary: Summary) -> dict[str, Any]:
    plans = {
        name: plan._asdict() | {"as_of": summary.readings[plan.period].as_of // SECOND}
        for name, plan in summary.plans.items()
    }
    return {"day": summary.day.isoformat(), "complete": summary.complete, "plans": plans}


def _top_json(tops: Sequence[TopCaller]) -> list[dict[str, Any]]:
    return [{"caller": top.caller, "used": top.used} for top in tops]
