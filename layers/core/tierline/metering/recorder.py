"""Records accounts' use in history, so that it agrees with their counters to the unit."""

import logging
import threading
from collections.abc import Sequence
from functools import partial

from tierline.accounts.changes import forgotten_at
from tierline.accounts.core import Core
from tierline.counting import stored_keys
from tierline.counting.limits import MeteredRequest
from tierline.counting.writes import Adjust
from tierline.errors import StoreError
from tierline.history.rows import DAYS_RECORDED, Facts, Figures, Row, Rows, row_of
from tierline.identity.callers import KEY, USER, Account
from tierline.metering.backlog import Backlog
from tierline.metering.faults import StoreGuard
from tierline.metering.once import Once, witness_for
from tierline.policy.periods import Period
from tierline.runtime.background import start_afresh_after_a_fork

log = logging.getLogger("tierline")


class HistoryRecorder:
    """Send `beside(entries)` in the counter's write, and call `after(entries)` once it has landed.

    Where the store joins writes, the first records them. Elsewhere the second does, with a breaker
    and a backlog of its own, so that a fault in history holds up no counting.
    """

    def __init__(self, core: Core, has_timer: bool) -> None:
        self._core = core
        self._rows = Rows(core.policy, core.store)
        self._witness = witness_for(core.store)
        self._guard = StoreGuard(core.retries)
        self._day_recorded = ""
        self.backlog = Backlog(core, self._guard, has_timer)
        start_afresh_after_a_fork(self)

    def start_afresh(self) -> None:
        # By row: the sum of what has not been sent yet, and the time of its latest request.
        self._waiting: dict[str, tuple[Adjust, int]] = {}
        self._lock = threading.Lock()

    def row_of(self, request: MeteredRequest, period: Period) -> Row | None:
        """None for an address. Where clocks differ, the day is one of the period that paid."""
        if not isinstance(request.caller, Account):
            return None
        moment = min(max(request.now, period.start), period.end - 1)
        day = self._core.policy.calendar.period_at("day", moment).label
        rule, member = request.rule, request.member
        user = member.removeprefix(USER) if member.startswith(USER) else None
        key_id = member.removeprefix(KEY) if member.startswith(KEY) else None
        return row_of(day, Facts(request.caller.name, rule.name or None, rule.quota, user, key_id))

    def entry(self, row: Row, requests: int, units: int, credits: int, now: int) -> Adjust:
        return self._rows.adding(row, Figures(requests, units, credits), now)

    def amendment(self, name: str, requests: int, units: int, credits: int, now: int) -> Adjust:
        return self.entry(Row(name), requests, units, credits, now)

    def beside(self, entries: Sequence[Adjust]) -> Sequence[Adjust]:
        if not (entries and self._core.store.joins_writes):
            return ()
        return [*entries, *self._first_of_its_day(entries[0])]

    def after(self, entries: Sequence[Adjust]) -> None:
        """It never raises."""
        if not self._core.store.joins_writes:
            for entry in entries:
                self._record(entry)
        elif entries and entries[0].facts:
            self._day_recorded = Row(entries[0].key.name).day

    def _first_of_its_day(self, entry: Adjust) -> list[Adjust]:
        """What notes that history was on that day, unless this process has done so."""
        if not entry.facts or (day := Row(entry.key.name).day) == self._day_recorded:
            return []
        row = Row(stored_keys.history_key(DAYS_RECORDED, day, "#"))
        return [self.entry(row, 0, 0, 0, self._core.now())]

    def _record(self, entry: Adjust) -> None:
        once, now = Once(self._witness), self._core.now()
        try:
            self._guard.run(partial(self._write, entry, once), now)
        except StoreError:
            if once.doubt:
                self.backlog.add(partial(self._write_late, entry, now, once), _described(entry))
            elif self.backlog.has_room_for_a_request(now):
                self._keep(entry, now)
        else:
            self.backlog.catch_up(now)

    def _keep(self, entry: Adjust, now: int) -> None:
        """One task takes all that a row has gained, so a long outage needs few writes."""
        name, once = entry.key.name, Once(self._witness)
        with self._lock:
            last, at = self._waiting.get(name, (None, now))
            self._waiting[name] = _sum(last, entry) if last else entry, now if entry.facts else at
        taken: list[tuple[Adjust, int]] = []

        def write_the_sum() -> None:
            with self._lock:
                taken[:] = taken or [self._waiting.pop(name)]
            self._write_late(*taken[0], once)

        if not last:
            self.backlog.add(write_the_sum, f"use in {_described(entry)}")

    def _write_late(self, entry: Adjust, at: int, once: Once) -> None:
        """An entry of the time `at` brings back no name that has been forgotten since."""

        def is_forgotten(account: str) -> bool:
            return (forgotten_at(self._core.store, account, self._core.now()) or 0) >= at

        facts = Facts.read(entry.facts) if entry.facts else None
        if facts and is_forgotten(facts.caller):
            return
        if facts and facts.user and is_forgotten(USER + facts.user):
            row = row_of(Row(entry.key.name).day, facts._replace(user=None))
            entry = self.entry(row, entry.requests, entry.units, entry.grant, self._core.now())
        self._write(entry, once)

    def _write(self, entry: Adjust, once: Once) -> None:
        if (has_landed := once.resolve()) is None:
            log.warning(
                "Nothing can tell whether %s has %+d units.", _described(entry), entry.units
            )
            has_landed = entry.units > 0  # the doubt goes to the customer
        row = None if has_landed else once.write([entry], self._core.now()).counters[entry.key.name]
        if row is None or row.revision == 1:  # as a day's first is, so most instances skip this
            for mark in self._first_of_its_day(entry):
                self._day_recorded = Row(mark.key.name).day
                self._record(mark)


def _sum(one: Adjust, other: Adjust) -> Adjust:
    return one._replace(
        requests=one.requests + other.requests,
        units=one.units + other.units,
        grant=one.grant + other.grant,
        facts=one.facts or other.facts,
    )


def _described(entry: Adjust) -> str:
    whose = f" of {Facts.read(entry.facts).caller!r}" if entry.facts else ""
    return f"the history{whose} for {Row(entry.key.name).day}"
