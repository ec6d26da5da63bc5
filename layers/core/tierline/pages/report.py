"""The report in HTML: for the console, and as one page that needs no script and no network."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date
from xml.etree.ElementTree import Element

from tierline.counting.spread import BANDS
from tierline.pages.charts import Column, bar, column_chart
from tierline.pages.document import asset
from tierline.pages.markup import html_page, tag
from tierline.policy.rates import PeriodKind
from tierline.reporting.denials import REASONS, Denials
from tierline.reporting.figures import ByPlan, PlanFigures, Summary, TopCaller
from tierline.reporting.report import (
    COUNTS,
    CREDITS,
    DENIALS_UNKNOWN,
    Report,
    callers_text,
    counts,
    limit_text,
    quota_label,
    quota_text,
    totals,
)
from tierline.runtime.text import printable

_LOADS_NOTHING = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_SCOPES = {"day": "on daily plans", "month": "on monthly plans, so far"}

LinkTo = Callable[[str], str | None]  # the URL of a caller's own page, if there is one


def render_page(report: Report) -> str:
    summary = report.summary
    title = f"Usage on {summary.day:%A} {summary.day.day} {summary.day:%B %Y}"
    head = [
        tag("meta", http_equiv="Content-Security-Policy", content=_LOADS_NOTHING),
        tag("style", asset("theme.css") + asset("report.css")),
    ]
    notes = " ".join(report.notes) or f"From midnight to midnight, {report.zone}."
    header = tag("header", tag("h1", title), tag("p", notes, class_="muted"))
    main = tag("main", header, *sections(report), class_="report saved")
    return html_page("en", f"{title} · tierline", head, [main])


def sections(report: Report, link_to: LinkTo = lambda _caller: None) -> list[Element]:
    """For an element of the class `report`."""
    summary = report.summary
    return [
        *_quiet(report),
        _headlines(report),
        tag("p", report.units_explained, class_="muted small"),
        tag("div", *(_plan(name, report.trend) for name in summary.plans), class_="cards plans"),
        tag(
            "div",
            _top("Top accounts", summary.top_users, summary, link_to),
            _top("Top addresses", summary.top_addresses, summary, link_to),
            class_="cards",
        ),
        tag(
            "div",
            _reasons(report.denials),
            *(_named_quota(name, plans) for name, plans in summary.quotas.items()),
            *([_credits(summary)] if summary.credits else []),
            class_="cards",
        ),
    ]


def _quiet(report: Report) -> Iterator[Element]:
    """A page of zeros looks the same for a new API as for the wrong store."""
    summary = report.summary
    plans = (plan for each in (summary.plans, *summary.quotas.values()) for plan in each.values())
    if not any(plan.callers for plan in plans):
        words = "If you expected some, check that this is the store and the policy of your API."
        yield tag("p", tag("strong", "No use has been counted."), " ", words, class_="quiet-day")


def _headlines(report: Report) -> Element:
    by_period = totals(report.summary)

    def row(kind: PeriodKind) -> Element:
        # Beside a row for monthly plans, a bare "Callers" would pass for all of them.
        scope = _SCOPES[kind] if len(by_period) > 1 or kind == "month" else ""
        tiles = (
            tag("div", tag("dt", label, " ", tag("small", scope)), tag("dd", figure))
            for label, figure in zip(COUNTS.values(), _numbers(by_period[kind]), strict=True)
        )
        return tag("dl", *tiles, class_="headline")

    denials = _figures(_denials(report.denials), "headline")
    return tag("div", tag("div", *map(row, by_period)), denials, class_="headlines")


def _denials(denials: Denials | None) -> Iterator[tuple[str, str]]:
    yield "429s on this day", f"{denials.refused:,}" if denials else "not known"
    if denials and denials.only_in_shadow:
        yield "Let through by shadow mode", f"{denials.only_in_shadow:,}"


def _reasons(denials: Denials | None) -> Element:
    title = tag("h2", "429s by reason")
    if not (denials and denials.refused):
        words = "No request was refused." if denials else DENIALS_UNKNOWN
        return tag("section", title, tag("p", words, class_="muted"))
    bars = (_bar_row(REASONS[r], count, denials.refused) for r, count in denials.by_reason.items())
    return tag("section", title, tag("table", *bars, class_="spread reasons"))


def _named_quota(name: str, plans: ByPlan) -> Element:
    rows = {f"{plan}, {quota_text(each)}": _numbers(counts(each)) for plan, each in plans.items()}
    title = tag("h2", name, " ", tag("span", "a named quota", class_="muted"))
    return tag("section", title, _table("Plan", COUNTS.values(), rows))


def _credits(summary: Summary) -> Element:
    rows = {
        quota_label(quota): _numbers(getattr(figures, field) for field in CREDITS)
        for quota, figures in sorted(summary.credits.items())
    }
    return tag("section", tag("h2", "Credits"), _table("Quota", CREDITS.values(), rows))


def _plan(name: str, trend: Sequence[Summary]) -> Element:
    plan = trend[-1].plans[name]
    span = ", month so far" if plan.period == "month" else ""
    return tag(
        "section",
        tag("h2", name, " ", tag("span", quota_text(plan) + span, class_="muted")),
        _figures(zip(COUNTS.values(), _numbers(counts(plan)), strict=True), "figures"),
        tag("p", callers_text(plan), class_="muted small among"),
        tag("h3", "Callers by share of their limit"),
        _spread(plan),
        *_trend(name, trend),
    )


def _spread(plan: PlanFigures) -> Element:
    rows = (
        _bar_row(label, callers, plan.callers, f"band-{index}")
        for index, (label, callers) in enumerate(zip(BANDS, plan.distribution, strict=True))
    )
    return tag("table", *rows, class_="spread")


def _bar_row(label: str, value: int, whole: int, class_: str = "") -> Element:
    return tag(
        "tr",
        tag("th", label, scope="row"),
        tag("td", bar(value, whole, class_), class_="chart"),
        tag("td", f"{value:,}", class_="number"),
    )


def _trend(name: str, trend: Sequence[Summary]) -> Iterator[Element]:
    period = trend[-1].plans[name].period
    known = {
        summary.day: plan
        for summary in trend
        if (plan := summary.plans.get(name)) and plan.period == period
    }
    labels = {s.day: _short(s.day) + ("" if s.complete else " (unfinished)") for s in trend}
    columns = [Column(labels[day], known[day].used if day in known else None) for day in labels]
    title = "Units a day" if period == "day" else "Units in the month so far"
    peak = f"peak {max(plan.used for plan in known.values()):,}"
    rows = {labels[day]: _numbers(counts(known[day])) if day in known else None for day in labels}
    axis = [_short(trend[0].day), _short(trend[-1].day)]
    yield tag("h3", title, " ", tag("span", peak))
    yield column_chart(columns, f"{title} on {name}, {peak}. The figures follow as a table.")
    yield tag("p", *(tag("span", label) for label in axis), class_="axis muted")
    yield tag("details", tag("summary", "As a table"), _table("Day", COUNTS.values(), rows))


def _table(first: str, headings: Collection[str], rows: Mapping[str, list[str] | None]) -> Element:
    def cells(figures: list[str] | None) -> list[Element]:
        if figures is None:
            return [tag("td", "not known", colspan=str(len(headings)), class_="number muted")]
        return [tag("td", figure, class_="number") for figure in figures]

    head = (tag("th", label, scope="col", class_="number") for label in headings)
    body = (tag("tr", tag("th", name, scope="row"), *cells(each)) for name, each in rows.items())
    heading = tag("tr", tag("th", first, scope="col"), *head)
    return tag("table", heading, *body, class_="rows", tabindex="0")  # a wide one scrolls by key


def _top(title: str, tops: Sequence[TopCaller], summary: Summary, link_to: LinkTo) -> Element:
    if not tops:
        return tag("section", tag("h2", title), tag("p", "Nobody to show.", class_="muted"))

    monthly = {top.plan for top in tops if summary.plans[top.plan].period == "month"}

    def row(top: TopCaller) -> Element:
        remark = [tag("span", top.remark, class_="remark")] if top.remark else []
        name, url = printable(top.caller), link_to(top.caller)
        shown = tag("a", name, href=url) if url else name
        return tag(
            "tr",
            tag("th", shown, " ", *remark, scope="row", class_="caller"),
            tag("td", f"{top.plan}*" if top.plan in monthly else top.plan, class_="muted"),
            tag("td", _share_of_limit(top), class_="chart"),
            tag("td", f"{top.used:,}", class_="number"),
            tag("td", limit_text(top), class_="number muted"),
        )

    headings = tag(
        "tr",
        tag("th", "Caller", scope="col"),
        tag("th", "Plan", scope="col"),
        tag("th", "Units", scope="col", colspan="2", class_="number"),
        tag("th", "Limit", scope="col", class_="number"),
    )
    table = tag("table", headings, *map(row, tops), class_="callers")
    footnote = [tag("p", "* The month so far.", class_="axis muted")] if monthly else []
    return tag("section", tag("h2", title), table, *footnote)


def _share_of_limit(top: TopCaller) -> Element:
    if not top.limit:
        return bar(0, 0)
    return bar(min(top.used, top.limit), top.limit, "band-2" if top.used >= top.limit else "")


def _figures(figures: Iterable[tuple[str, str]], class_: str) -> Element:
    pairs = (tag("div", tag("dt", label), tag("dd", value)) for label, value in figures)
    return tag("dl", *pairs, class_=class_)


def _numbers(figures: Iterable[int]) -> list[str]:
    return [f"{figure:,}" for figure in figures]


def _short(day: date) -> str:
    return f"{day.day} {day:%b}"
