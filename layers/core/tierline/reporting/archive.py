"""Summaries in the store, in the format that docs/observability.md describes.

A day is stored twice: with its top callers, and for much longer without them.
"""

from collections.abc import Mapping
from datetime import date
from typing import Any, get_args

from tierline.counting import stored_keys
from tierline.policy.periods import Calendar
from tierline.policy.rates import PeriodKind
from tierline.reporting.figures import PlanFigures, Reading, Summary, TopCaller
from tierline.runtime.clock import DAY, Expiry
from tierline.runtime.retries import Retries
from tierline.stores import Store
from tierline.stores.base import update_document

CALLERS_RETENTION = 30 * DAY  # long enough to look into the abuse behind a month's bill
FIGURES_RETENTION = 400 * DAY  # long enough to compare a month with the same one last year

Body = Mapping[str, Any]


class Archive:
    def __init__(self, calendar: Calendar, store: Store, retries: Retries) -> None:
        self._calendar = calendar
        self._store = store
        self._retries = retries

    def names_callers(self, day: date, now: int) -> bool:
        return now < self._end(day) + CALLERS_RETENTION

    def load(self, day: date, now: int) -> Summary:
        """With no readings if nothing was stored."""
        key = _callers_key(day) if self.names_callers(day, now) else _figures_key(day)
        return _summary_from(day, self._retries.run(lambda: self._store.load(key)).body)

    def save(self, summary: Summary, now: int) -> None:
        """Keeps whichever readings are better, so the order of saves does not matter."""
        day, end = summary.day, self._end(summary.day)
        # This one first: the other is what tells the next run that nothing is left to do.
        figures = summary.without_callers()
        self._improve(_figures_key(day), figures, Expiry.of(end + FIGURES_RETENTION, now))
        self._improve(_callers_key(day), summary, Expiry.of(end + CALLERS_RETENTION, now))

    def forget(self, caller: str, now: int) -> None:
        """Takes a name off the top callers, also in summaries that wait to be deleted."""

        def without(body: Body) -> Body:
            tops = {k: body[k]["top_users"] for k in get_args(PeriodKind) if k in body}
            others = {k: [top for top in tops[k] if top["caller"] != caller] for k in tops}
            return {**body, **{k: body[k] | {"top_users": others[k]} for k in tops}}

        for back in range(CALLERS_RETENTION // DAY + 7):
            day = self._calendar.date_at(now - back * DAY)
            expiry = Expiry.of(self._end(day) + CALLERS_RETENTION, now)
            update_document(self._store, _callers_key(day), without, expiry)

    def _improve(self, key: str, summary: Summary, expiry: Expiry) -> None:
        def improved(stored: Body) -> Body:
            before = _summary_from(summary.day, stored)
            after = before.improved_by(summary.readings).readings
            news = {kind: each for kind, each in after.items() if each != before.readings.get(kind)}
            return {**stored, **_body_of(Summary(summary.day, news))}

        self._retries.run(lambda: update_document(self._store, key, improved, expiry))

    def _end(self, day: date) -> int:
        return self._calendar.period_of("day", day).end


def _figures_key(day: date) -> str:
    return stored_keys.summary_key(day.isoformat())


def _callers_key(day: date) -> str:
    return f"{_figures_key(day)}#callers"


def _body_of(summary: Summary) -> Body:
    return {
        kind: {
            "as_of": reading.as_of,
            "complete": reading.complete,
            "plans": {
                name: plan._asdict() | {"distribution": list(plan.distribution)}
                for name, plan in reading.plans.items()
            },
            "top_addresses": [_top_body(top) for top in reading.top_addresses],
            "top_users": [_top_body(top) for top in reading.top_users],
        }
        for kind, reading in summary.readings.items()
    }


def _top_body(top: TopCaller) -> Body:
    return {"caller": top.caller, "plan": top.plan, "used": top.used}


def _summary_from(day: date, body: Mapping[Any, Body]) -> Summary:
    return Summary(day, {k: _reading_from(body[k]) for k in get_args(PeriodKind) if k in body})


def _reading_from(body: Body) -> Reading:
    return Reading(
        body["as_of"],
        body["complete"],
        {
            name: PlanFigures(**_known(plan, PlanFigures._fields))
            for name, plan in body["plans"].items()
        },
        tuple(TopCaller(**_known(top, TopCaller._fields)) for top in body["top_addresses"]),
        tuple(TopCaller(**_known(top, TopCaller._fields)) for top in body["top_users"]),
    )


def _known(body: Body, fields: tuple[str, ...]) -> dict[str, Any]:
    """A later release may have stored more."""
    return {n: tuple(body[n]) if type(body[n]) is list else body[n] for n in fields if n in body}
