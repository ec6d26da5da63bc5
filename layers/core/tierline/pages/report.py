"""The report in HTML: for the console, and as one page that needs no script and no network."""

from collections.abc import Callable, Sequence
from datetime import date
from typing import NamedTuple

from markupsafe import Markup

from tierline.counting.spread import BANDS
from tierline.pages import charts
from tierline.pages.document import asset, templates
from tierline.reporting import report as reporting
from tierline.reporting.denials import REASONS
from tierline.reporting.figures import Summary
from tierline.reporting.report import Report
from tierline.runtime.text import printable

LinkTo = Callable[[str], str | None]  # the URL of a caller's own page, if there is one


class _Trend(NamedTuple):
    columns: list[charts.Column]
    rows: dict[str, list[int] | None]  # by day; None where it is not known


def render_page(report: Report) -> str:
    style = asset("theme.css") + asset("report.css")
    page = templates().get_template("report_page.html")
    return page.render(report=report, sections=sections(report), language="en", style=style)


def sections(
    report: Report,
    link_to: LinkTo = lambda _caller: None,
    plan_name: Callable[[str], str] = str,
    quota_name: Callable[[str], str] = str,
) -> Markup:
    """For an element of the class `report`."""
    values = {
        "report": report,
        "trends": {name: _trend(name, report.trend) for name in report.summary.plans},
        "link_to": link_to,
        "plan_name": plan_name,
        "quota_name": quota_name,
    }
    return Markup(templates().get_template("report.html").render(values | _HELPERS))


def _trend(name: str, summaries: Sequence[Summary]) -> _Trend:
    period, trend = summaries[-1].plans[name].period, _Trend([], {})
    for summary in summaries:
        plan = summary.plans.get(name)
        known = plan if plan and plan.period == period else None
        is_partial = known is not None and not summary.readings[period].complete
        label = _short(summary.day) + " (unfinished)" * is_partial
        trend.columns.append(charts.Column(label, known.used if known else None, is_partial))
        trend.rows[label] = reporting.counts(known) if known else None
    return trend


def _short(day: date) -> str:
    return f"{day.day} {day:%b}"


_HELPERS = {
    "BANDS": BANDS,
    "REASONS": REASONS,
    "charts": charts,
    "number": "{:,}".format,
    "printable": printable,
    "reporting": reporting,
    "short": _short,
}
