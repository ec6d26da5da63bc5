"""An account's history, and a month's statement of all accounts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from operator import add
from typing import TypeVar

from tierline.counting.stored_keys import CORRECTABLE_FOR, history_parts, unnamed
from tierline.errors import InputError, PolicyError
from tierline.history.rows import DAYS_RECORDED, Facts, Figures, without_its_member
from tierline.policy import Policy
from tierline.stores import Store
from tierline.stores.base import Counters

K = TypeVar("K")

MAX_DAYS = 400  # in one span
DEFAULT_DAYS = 30
NONE_IS_KEPT = "No history is kept. Add [history] to the policy, and deploy it."


@dataclass(frozen=True)
class HistoryRow:
    day: date
    route: str | None
    quota: str | None
    user: str | None  # the signed-in member or user, never a key's owner
    key_id: str | None
    requests: int
    units: int


@dataclass(frozen=True)
class StatementLine:
    caller: str
    quota: str | None
    requests: int
    units: int
    credits: int  # the part of `units` that credits paid


class HistoryReader:
    """Raises PolicyError under a policy that keeps none."""

    def __init__(self, policy: Policy, store: Store, now: int) -> None:
        if not policy.history_days:
            raise PolicyError(NONE_IS_KEPT)
        self._policy = policy
        self._store = store
        self._now = now
        self._today = policy.calendar.date_at(now)
        self._oldest = self._today - timedelta(days=policy.history_days)  # a store deletes late

    def span(self, start: object, end: object) -> tuple[date, date]:
        """Both days count. Without a start it has 30, and without an end it runs to today."""
        last = self._today if end is None else _day(end, "end")
        days_before = min(DEFAULT_DAYS, last.toordinal()) - 1
        first = last - timedelta(days=days_before) if start is None else _day(start, "start")
        if first > last:
            raise InputError(f"The span starts on {first}, which is after its end on {last}.")
        if (last - first).days >= MAX_DAYS:
            raise InputError(
                f"A span can have {MAX_DAYS} days. Ask for {first} to {last} in parts."
            )
        return first, last

    def month(self, month: object) -> tuple[date, date]:
        """The first and last days of a month such as "2026-04"."""
        try:
            first = date.fromisoformat(f"{month}-01")
            end = self._policy.calendar.period_of("month", first).end
        except (ValueError, OverflowError):
            raise InputError(f"{month!r:.40} is not a month. Write it as in 2026-04.") from None
        if first > self._today:
            raise InputError(f"{month} has not begun. It is {self._today} now.")
        return first, self._policy.calendar.date_at(end - 1)

    def rows(self, account: str, first: date, last: date) -> list[HistoryRow]:
        """Oldest first."""
        sums = _summed(self._read(unnamed(account), first, last))
        return [
            HistoryRow(date.fromisoformat(day), *facts[1:], requests, units)
            for (day, facts), (requests, units, _) in sorted(sums.items(), key=_by_day)
            if requests > 0 or units > 0
        ]

    def statement(self, first: date, last: date) -> list[StatementLine]:
        rows = self._read(None, first, last)
        sums = _summed(((facts.caller, facts.quota or ""), figures) for (_, facts), figures in rows)
        # In a billing month, a refund may give back credits that the next calendar month drew.
        return [
            StatementLine(caller, quota or None, requests, units, min(max(credits, 0), units))
            for (caller, quota), (requests, units, credits) in sorted(sums.items())
            if requests > 0 or units > 0
        ]

    def began(self) -> date | None:
        """The first day of which anything is still on record."""
        pages = self._store.history(DAYS_RECORDED, self._oldest, self._today)
        first = min((history_parts(name)[1] for page in pages for name, _ in page), default=None)
        return date.fromisoformat(first) if first else None

    def notes(self, first: date, last: date, is_a_statement: bool) -> list[str]:
        """Why the figures of these days may not be all, or may not be final."""
        began, notes = self.began(), []
        if began is None:
            notes.append("Nothing has been recorded since [history] was turned on.")
        elif first < self._oldest == began:
            days = self._policy.history_days
            notes.append(f"History is kept for {days:,} days, so use before {began} is not shown.")
        elif first <= began != self._oldest:
            notes.append(f"The history on record begins during {began}. Earlier use is not shown.")
        if is_a_statement:
            final = self._policy.calendar.end_of(last) + CORRECTABLE_FOR
            if last >= self._today:
                notes.append("The month has not ended, so its figures can still change.")
            elif self._now < final:
                notes.append("Until a day after the month's end, settlements can still change it.")
        return notes

    def _read(
        self, book: str | None, first: date, last: date
    ) -> Iterator[tuple[tuple[str, Facts], Figures]]:
        first, last = max(first, self._oldest), min(last, self._today + timedelta(days=1))
        return _with_facts(self._store.history(book, first, last) if first <= last else ())


def _with_facts(pages: Iterable[Counters]) -> Iterator[tuple[tuple[str, Facts], Figures]]:
    """An amendment whose member has been forgotten joins the row that took their use over.

    It has no facts, or else the member has come back and it has taken their new row below zero.
    """
    nameless: dict[str, Facts] = {}
    strays: list[tuple[str, Facts | None, Figures]] = []
    for page in pages:
        for name, row in page:
            figures = Figures.of(row)
            facts = Facts.read(row.facts) if row.facts else None
            if not facts or (facts.user and min(row.requests, row.used) < 0):
                strays.append((without_its_member(name), facts, figures))
                continue
            if not (facts.user or facts.key_id):
                nameless[name] = facts
            yield (history_parts(name)[1], facts), figures
    for name, own, figures in strays:
        if facts := nameless.get(name, own):
            yield (history_parts(name)[1], facts), figures


def _summed(pairs: Iterable[tuple[K, Figures]]) -> dict[K, Figures]:
    sums: dict[K, Figures] = {}
    for key, figures in pairs:
        sums[key] = Figures(*map(add, sums[key], figures)) if key in sums else figures
    return sums


def _by_day(item: tuple[tuple[str, Facts], Figures]) -> list[str]:
    day, facts = item[0]
    return [day, *(fact or "" for fact in facts)]


def _day(value: object, name: str) -> date:
    if type(value) is not date:
        raise InputError(f"{name} must be a date, not {value!r:.60}.")
    return value
