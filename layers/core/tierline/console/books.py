"""An account's history, and the statements of whole months."""

from collections.abc import Mapping
from datetime import date, timedelta
from functools import partial

from starlette.responses import Response

from tierline.accounts import arguments
from tierline.console.actions import key_label
from tierline.console.search import caller_named
from tierline.console.visit import Visit
from tierline.errors import InputError, NotFoundError
from tierline.history.reading import NONE_IS_KEPT, HistoryReader, HistoryRow, StatementLine
from tierline.pages.charts import Column
from tierline.pages.history import Use, use_by_quota
from tierline.runtime.csv_text import csv_text


def history(visit: Visit) -> Response:
    core, accounts, reader = visit.limiter.core, visit.limiter.accounts, _reader(visit)
    name = _account(visit)
    try:
        first, last = _span(visit, reader)
    except InputError as error:
        typed = {field: visit.query.get(field, "") for field in ("from", "to")}
        return visit.page("history", 400, name=name, typed=typed, problem=str(error))
    began, today = core.retries.run(reader.began), core.policy.calendar.date_at(visit.now)

    def columns(use: Use) -> list[Column]:
        return [
            Column(f"{day.day} {day:%b}", units if units or (began and began <= day) else None)
            for day, units in use.by_day.items()
        ]

    uses = use_by_quota(accounts.history(name, first, last), first, last)
    drawn = [use._replace(by_day=_up_to(today, use.by_day)) for use in uses]
    return visit.page(
        "history",
        name=name,
        typed={"from": str(first), "to": str(last)},
        problem="",
        notes=core.retries.run(partial(reader.notes, first, last, is_a_statement=False)),
        quotas=[(use, columns(use)) for use in drawn],
        key_labels={key.id: key_label(key) for key in accounts.keys(name)},
    )


def history_download(visit: Visit) -> Response:
    first, last = _span(visit, _reader(visit))
    rows = visit.limiter.accounts.history(_account(visit), first, last)
    return visit.download(f"history-{first}-to-{last}.csv", csv_text(HistoryRow, rows))


def statements(visit: Visit) -> Response:
    core = visit.limiter.core
    if not core.policy.history_days:
        return visit.page("statements", months={})
    reader, day = _reader(visit), core.policy.calendar.date_at(visit.now)
    began = core.retries.run(reader.began)
    spans = []
    while began and day >= began:
        spans.append(reader.month(f"{day:%Y-%m}"))
        day = day.replace(day=1) - timedelta(days=1)
    notes = {
        first: core.retries.run(partial(reader.notes, first, last, is_a_statement=True))
        for first, last in {*spans[:2], *spans[-1:]}  # the others are whole and final
    }
    return visit.page("statements", months={first: notes.get(first, []) for first, _ in spans})


def statement_download(visit: Visit) -> Response:
    first, _ = _reader(visit).month(visit.query.get("month", ""))
    lines = visit.limiter.accounts.statement(month := f"{first:%Y-%m}")
    return visit.download(f"statement-{month}.csv", csv_text(StatementLine, lines))


def _reader(visit: Visit) -> HistoryReader:
    if not visit.limiter.policy.history_days:
        raise NotFoundError(NONE_IS_KEPT)
    return visit.limiter.core.history()


def _account(visit: Visit) -> str:
    policy = visit.limiter.policy
    name = caller_named(visit.query.get("id", ""), policy)
    return arguments.account(name, policy, "have a history").name


def _span(visit: Visit, reader: HistoryReader) -> tuple[date, date]:
    try:
        days = [
            date.fromisoformat(d) if (d := visit.query.get(f)) else None for f in ("from", "to")
        ]
    except ValueError:
        raise InputError("Write a day such as 2030-01-31.") from None
    return reader.span(*days)


def _up_to(today: date, units: Mapping[date, int]) -> dict[date, int]:
    """A day that has not come must not look like a day of no use."""
    return {day: each for day, each in units.items() if each or day <= today}
