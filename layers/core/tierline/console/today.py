"""The page of today's figures."""

from collections.abc import Callable

from starlette.responses import Response

from tierline.console.background import Background
from tierline.console.top_callers import as_they_stand, have_changed
from tierline.console.visit import Visit
from tierline.pages.report import sections
from tierline.reporting.archive import Archive
from tierline.reporting.report import RECENT, Report, recent_report

WithDenials = Callable[[Report], Report]  # adds the 429s that the store does not hold


class Today:
    def __init__(self, with_denials: WithDenials | None = None, max_age: int = RECENT) -> None:
        self._with_denials = with_denials
        self._max_age = max_age
        self._scans = Background[Report]()

    def show(self, visit: Visit) -> Response:
        if (report := self._report(visit, self._max_age)) is None:
            return visit.still_reading("Today's figures are still being counted", visit.url())
        report = self._with_denials(report) if self._with_denials else report
        summary = as_they_stand(visit.limiter, report.summary, visit.now)
        report = report._replace(trend=[*report.trend[:-1], summary])
        names = visit.plan_name, visit.quota_name
        shown = sections(report, lambda caller: visit.url("/caller", id=caller), *names)
        return visit.page("today", report=report, sections=shown)

    def refresh(self, visit: Visit) -> Response:
        self._report(visit, max_age=0)
        return visit.redirect("/")

    def _report(self, visit: Visit, max_age: int) -> Report | None:
        """None while it is still being made."""
        limiter, core, calendar = visit.limiter, visit.limiter.core, visit.limiter.policy.calendar
        # Read here, or a store that hangs would pass for one that is large.
        archive = Archive(calendar, core.store, core.retries)
        stored = archive.load(calendar.date_at(visit.now), visit.now)

        def read() -> Report:
            limiter.flush()
            would_mislead = not stored.has_use or have_changed(limiter, stored)
            return recent_report(
                core.policy, core.store, visit.now, 0 if would_mislead else max_age
            )

        return self._scans.result("today", read, core.now)
