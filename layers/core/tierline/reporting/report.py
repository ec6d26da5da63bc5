"""What a report holds, and the words that all of its forms share."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any, NamedTuple

from tierline.counting.stored_keys import COUNTER_RETENTION
from tierline.errors import TierlineError
from tierline.policy import Policy
from tierline.policy.rates import PeriodKind
from tierline.reporting.archive import CALLERS_RETENTION, FIGURES_RETENTION
from tierline.reporting.denials import Denials, stored_denials
from tierline.reporting.figures import MAIN_QUOTA, ByPlan, PlanFigures, Summary, TopCaller
from tierline.reporting.ledger import Ledger
from tierline.runtime.clock import DAY, MINUTE, SECOND, local_time
from tierline.runtime.retries import Retries
from tierline.stores import Store

TREND_DAYS = 14
RECENT = 5 * MINUTE
SPANS: dict[PeriodKind, str] = {"day": "the day", "month": "the month so far"}
COUNTS = {"callers": "Callers", "requests": "Requests", "used": "Units", "at_limit": "At limit"}
CREDITS = {"accounts": "Accounts", "balance": "Unspent", "spent": "Spent to date", "debt": "Owed"}
DENIALS_UNKNOWN = (
    "No middleware has stored a 429 for this day. To count those of the Lambda functions, "
    "pass --stack NAME."
)

_RETRIES = Retries.outlasting(5.0)


class Report(NamedTuple):
    trend: Sequence[Summary]  # oldest first, up to the day itself
    zone: str
    notes: Sequence[str]
    denials: Denials | None = None  # None: not known
    unit: str = ""  # the policy's word for units, if it has one

    @property
    def summary(self) -> Summary:
        return self.trend[-1]

    @property
    def unknown_days(self) -> list[date]:
        """Days of the trend of which nothing was kept, which is not the same as no use."""
        return [summary.day for summary in self.trend if not summary.plans]

    @property
    def units_explained(self) -> str:
        called = f" ({self.unit})" if self.unit else ""
        return (
            f"Units{called} are what a quota counts: each allowed request uses its route's cost, "
            "which is 1 unless the policy says otherwise. What credits paid for is not among them."
        )

    def with_denials(self, more: Denials) -> "Report":
        """With those that the store does not hold."""
        return self._replace(denials=more.plus(self.denials or Denials()))

    def as_json(self) -> dict[str, Any]:
        summary, denials = self.summary, self.denials
        return _day_json(summary) | {
            "timezone": self.zone,
            "denied": denials and denials.refused,
            "denied_by_reason": denials and dict(denials.by_reason),
            "would_deny": denials and denials.only_in_shadow,
            "quotas": {name: _plans_json(summary, each) for name, each in summary.quotas.items()},
            "credits": _credits_json(summary),
            "top_addresses": [top._asdict() for top in summary.top_addresses],
            "top_users": [top._asdict() for top in summary.top_users],
            "trend": [_day_json(each) for each in self.trend if each.plans],
            "unknown_days": [day.isoformat() for day in self.unknown_days],
        }


def build_report(
    policy: Policy, store: Store, day: date, now: int, retries: Retries = _RETRIES
) -> Report:
    """Only reads, but may scan the whole store."""
    ledger = Ledger(policy, store, retries)
    is_kept = day >= policy.calendar.date_at(now - FIGURES_RETENTION)
    if not is_kept or not (trend := ledger.look_back(day, TREND_DAYS, now))[-1].plans:
        raise TierlineError(
            f"There are no figures for {day}. Counters tell of a day for "
            f"{COUNTER_RETENTION // DAY} days, and monthly ones only until it ends. After that it "
            f"needs a summary from `tierline rollup`, which lasts {FIGURES_RETENTION // DAY} days."
        )
    return _report(policy, store, ledger, trend, now, retries)


def recent_report(
    policy: Policy, store: Store, now: int, max_age: int = RECENT, retries: Retries = _RETRIES
) -> Report:
    """Today's, for a page that is opened often. Its 429s are always the latest.

    It takes the stored summary. Only if that is `max_age` old does it scan, and store a new one.
    """
    ledger, today = Ledger(policy, store, retries), policy.calendar.date_at(now)
    trend = ledger.stored(today, TREND_DAYS, now)
    if not (max_age and ledger.is_recent(trend[-1], since=now - max_age)):
        fresh = {summary.day: summary.readings for summary in ledger.roll_up(now)}
        trend = [summary.improved_by(fresh.get(summary.day, {})) for summary in trend]
    return _report(policy, store, ledger, trend, now, retries)


def counts(plan: PlanFigures) -> list[int]:
    return [getattr(plan, field) for field in COUNTS]


def totals(summary: Summary) -> dict[PeriodKind, list[int]]:
    """The counts of all plans, by period: a day's and a month's cannot be added."""
    plans = summary.plans.values()
    rows = {kind: [counts(plan) for plan in plans if plan.period == kind] for kind in SPANS}
    return {kind: [*map(sum, zip(*each, strict=True))] for kind, each in rows.items() if each}


def quota_text(plan: PlanFigures) -> str:
    if plan.quota is None:
        return "unlimited"
    period = "billing month" if plan.billing_months else plan.period
    return f"{plan.quota:,}/{period}" + ("" if plan.seats is None else " a seat")


def limit_text(top: TopCaller) -> str:
    return "unlimited" if top.limit is None else f"{top.limit:,}"


def quota_label(quota: str) -> str:
    return "(main)" if quota == MAIN_QUOTA else quota


def callers_text(plan: PlanFigures) -> str:
    """What else is known of a plan's callers, such as "2 organisations, 14 seats"."""
    facts = [
        (plan.organisations, "organisation", "organisations"),
        (plan.seats, "seat", "seats"),
        (plan.own_limits, "with a limit of its own", "with limits of their own"),
        (plan.blocked, "blocked", "blocked"),
    ]
    return ", ".join(f"{n:,} {one if n == 1 else many}" for n, one, many in facts if n)


def _report(
    policy: Policy, store: Store, ledger: Ledger, trend: list[Summary], now: int, retries: Retries
) -> Report:
    denials = retries.run(lambda: stored_denials(policy.calendar, store, trend[-1].day, now))
    trend = [*(_with_parts_marked(policy, summary) for summary in trend[:-1]), trend[-1]]
    notes = [*_notes(policy, ledger, trend[-1], now)]
    return Report(trend, str(policy.calendar.zone), notes, denials, policy.unit)


def _with_parts_marked(policy: Policy, summary: Summary) -> Summary:
    """What was read before an earlier day had ended, and never again, is only a part of it."""
    end = policy.calendar.end_of(summary.day)
    parts = {
        kind: reading._replace(complete=False)
        for kind, reading in summary.readings.items()
        if reading.plans and reading.as_of < end
    }
    return summary._replace(readings={**summary.readings, **parts})


def _notes(policy: Policy, ledger: Ledger, summary: Summary, now: int) -> Iterator[str]:
    is_today = summary.day == policy.calendar.date_at(now)
    times = {k: local_time(r.as_of, policy.calendar.zone) for k, r in summary.readings.items()}
    read_together = is_today and times.get("day") == times.get("month")
    for kind, reading in summary.readings.items():
        as_of = times[kind]
        if read_together:
            if kind == "day":
                yield f"Daily quotas show the day so far and monthly ones the month, as of {as_of}."
        elif kind == "month":
            yield f"Monthly quotas show the month so far, as of {as_of}."
        elif kind == "day" and is_today:
            yield f"Daily quotas show the day so far, as of {as_of}."
        elif kind == "day" and reading.complete and not ledger.is_final(summary.day, reading):
            yield f"This day was never closed. Its figures are as of {as_of}."
    if any(plan.billing_months for plan in summary.plans.values()):
        yield "Each account's billing month starts on its own day."
    if unread := [plan.name for plan in policy.plans.values() if plan.name not in summary.plans]:
        yield f"Nothing was kept of this day for {', '.join(unread)}."
    if not summary.complete:
        yield "The rollup could not finish this day, so the figures are too low."
    if not ledger.archive.names_callers(summary.day, now):
        yield f"Top callers are kept for {CALLERS_RETENTION // DAY} days."
    if is_today and policy.mode == "shadow":
        yield "Shadow mode: callers at their limit are let through, and counted no further."


def _day_json(summary: Summary) -> dict[str, Any]:
    plans = _plans_json(summary, summary.plans)
    return {"day": summary.day.isoformat(), "complete": summary.complete, "plans": plans}


def _plans_json(summary: Summary, plans: ByPlan) -> dict[str, Any]:
    return {
        name: plan._asdict() | {"as_of": summary.readings[plan.period].as_of // SECOND}
        for name, plan in plans.items()
    }


def _credits_json(summary: Summary) -> list[dict[str, Any]] | None:
    if "credits" not in summary.readings:
        return None
    return [
        {"quota": None if quota == MAIN_QUOTA else quota} | figures._asdict()
        for quota, figures in sorted(summary.credits.items())
    ]
