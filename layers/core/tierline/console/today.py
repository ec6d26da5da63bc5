"""The page of today's figures."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from starlette.responses import Response

from tierline.console.visit import Visit
from tierline.counting.stored_keys import is_shortened, summary_key
from tierline.pages.report import sections
from tierline.reporting.report import RECENT, Report, recent_report

WithDenials = Callable[[Report], Report]  # adds the 429s that the store does not hold

PATIENCE = 8.0  # seconds for which a page waits for a scan


class _Reading:
    """A report that is made in a thread of its own, so that a page need not wait for it."""

    def __init__(self, visit: Visit, max_age: int) -> None:
        self.report = Future[Report]()
        self.ended: int | None = None
        threading.Thread(target=self._read, args=(visit, max_age), daemon=True).start()

    def _read(self, visit: Visit, max_age: int) -> None:
        limiter = visit.limiter
        try:
            limiter.flush()
            report = recent_report(limiter.policy, limiter.core.store, visit.now, max_age)
            self.report.set_result(report)
        except Exception as error:  # noqa: BLE001 - `result` raises it again, for the page
            self.report.set_exception(error)
        self.ended = limiter.core.now()


class Today:
    """One scan runs at a time. What a long one finds, or its error, waits for the next visit."""

    def __init__(self, with_denials: WithDenials | None = None, max_age: int = RECENT) -> None:
        self._with_denials = with_denials
        self._max_age = max_age
        self._unseen: _Reading | None = None
        self._lock = threading.Lock()

    def show(self, visit: Visit) -> Response:
        if (report := self._report(visit, self._max_age)) is None:
            lines = "The store is large, or slow to answer.", "Meanwhile, you can find a caller."
            title = "Today's figures are still being counted"
            return visit.message(200, title, *lines, label="Look again", href=visit.url())
        report = self._with_denials(report) if self._with_denials else report

        def link_to(caller: str) -> str | None:
            return None if is_shortened(caller) else visit.url("/caller", id=caller)

        return visit.page("today", report=report, sections=sections(report, link_to))

    def refresh(self, visit: Visit) -> Response:
        self._report(visit, max_age=0)
        return visit.redirect("/")

    def _report(self, visit: Visit, max_age: int) -> Report | None:
        """None while it is still being made."""
        store, day = visit.limiter.core.store, visit.limiter.policy.calendar.date_at(visit.now)
        # One read first, or a store that hangs would pass for one that is large.
        visit.limiter.core.retries.run(lambda: store.load(summary_key(day.isoformat())))
        with self._lock:
            reading = self._unseen
            if reading is None or (reading.ended or visit.now) < visit.now - RECENT:
                reading = self._unseen = _Reading(visit, max_age)
        if not wait([reading.report], PATIENCE).done:
            return None
        with self._lock:
            self._unseen = None if self._unseen is reading else self._unseen
        return reading.report.result()
