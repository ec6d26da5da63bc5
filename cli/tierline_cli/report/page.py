"""The report as one page that needs no script and no network."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from importlib.resources import files
from xml.etree.ElementTree import Element

from tierline.counting.spread import BANDS
from tierline.pages.charts import Column, bar, column_chart
from tierline.pages.markup import html_page, tag
from tierline.reporting.denials import Denials
from tierline.reporting.figures import PlanFigures, Summary, TopCaller
from tierline.reporting.report import COUNTS, Report, counts, quota_text, totals
from tierline_cli.output import printable

_LOADS_NOTHING = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def render_page(report: Report) -> str:
    summary = report.summary
    title = f"Usage on {summary.day:%A} {summary.day.day} {summary.day:%B %Y}"
    head = [
        tag("meta", http_equiv="Content-Security-Policy", content=_LOADS_NOTHING),
        tag("style", files(__package__).joinpath("page.css").read_text(encoding="utf-8")),
    ]
    notes = " ".join(report.notes) or f"From midnight to midnight, {report.zone}."
    main = tag(
        "main",
        tag("header", tag("h1", title), tag("p", notes, class_="quiet")),
        *_headlines(report),
        tag("div", *(_plan(name, report.trend) for name in summary.plans), class_="cards"),
        tag(
            "div",
            _top("Top addresses", summary.top_addresses, summary),
            _top("Top users", summary.top_users, summary),
            class_="cards",
        ),
    )
    return html_page("en", f"{title} · tierline", head, [main])


def _headlines(report: Report) -> Iterator[Element]:
    denials = list(_denials(report.denials))
    for kind, figures in totals(report.summary).items():
        span = ", month so far" if kind == "month" else ""
        labels = (label + span for label in COUNTS.values())
        yield _figures([*zip(labels, _numbers(figures), strict=True), *denials], "headline")
        denials = []  # once is enough


def _denials(denials: Denials | None) -> Iterator[tuple[str, str]]:
    if denials is None:
        return
    yield "429s today", f"{denials.refused:,}"
    if denials.only_in_shadow:
        yield "Let through by shadow mode", f"{denials.only_in_shadow:,}"


def _plan(name: str, trend: Sequence[Summary]) -> Element:
    plan = trend[-1].plans[name]
    span = ", month so far" if plan.period == "month" else ""
    return tag(
        "section",
        tag("h2", name, " ", tag("span", quota_text(plan) + span, class_="quiet")),
        _figures(zip(COUNTS.values(), _numbers(counts(plan)), strict=True), "figures"),
        tag("h3", "Callers by share of their limit"),
        _spread(plan),
        *_trend(name, trend),
    )


def _spread(plan: PlanFigures) -> Element:
    rows = (
        tag(
            "tr",
            tag("th", label, scope="row"),
            tag("td", bar(callers, plan.callers, f"band-{index}"), class_="chart"),
            tag("td", f"{callers:,}", class_="number"),
        )
        for index, (label, callers) in enumerate(zip(BANDS, plan.distribution, strict=True))
    )
    return tag("table", *rows, class_="spread")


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
    if not any(plan.used for plan in known.values()):
        yield tag("h3", title)
        yield tag("p", "No use on record.", class_="quiet")
        return
    peak = f"peak {max(plan.used for plan in known.values()):,}"
    rows = {labels[day]: plan for day, plan in known.items()}
    yield tag("h3", title, " ", tag("span", peak))
    yield column_chart(columns, f"{title} on {name}, {peak}. The figures follow as a table.")
    yield tag("p", *(tag("span", _short(trend[end].day)) for end in (0, -1)), class_="axis quiet")
    yield tag("details", tag("summary", "As a table"), _days(rows))


def _days(rows: Mapping[str, PlanFigures]) -> Element:
    headings = (tag("th", label, scope="col", class_="number") for label in COUNTS.values())
    body = (
        tag(
            "tr",
            tag("th", day, scope="row"),
            *(tag("td", figure, class_="number") for figure in _numbers(counts(plan))),
        )
        for day, plan in rows.items()
    )
    return tag("table", tag("tr", tag("th", "Day", scope="col"), *headings), *body)


def _top(title: str, tops: Sequence[TopCaller], summary: Summary) -> Element:
    if not tops:
        return tag("section", tag("h2", title), tag("p", "Nobody to show.", class_="quiet"))

    monthly = {top.plan for top in tops if summary.plans[top.plan].period == "month"}

    def row(top: TopCaller) -> Element:
        return tag(
            "tr",
            tag("th", printable(top.caller), scope="row", class_="caller"),
            tag("td", f"{top.plan}*" if top.plan in monthly else top.plan, class_="quiet"),
            tag("td", bar(top.used, tops[0].used), class_="chart"),
            tag("td", f"{top.used:,}", class_="number"),
        )

    headings = tag(
        "tr",
        tag("th", "Caller", scope="col"),
        tag("th", "Plan", scope="col"),
        tag("th", "Units", scope="col", colspan="2", class_="number"),
    )
    table = tag("table", headings, *map(row, tops), class_="top")
    footnote = [tag("p", "* The month so far.", class_="axis quiet")] if monthly else []
    return tag("section", tag("h2", title), table, *footnote)


def _figures(figures: Iterable[tuple[str, str]], class_: str) -> Element:
    pairs = (tag("div", tag("dt", label), tag("dd", value)) for label, value in figures)
    return tag("dl", *pairs, class_=class_)


def _numbers(figures: Iterable[int]) -> list[str]:
    return [f"{figure:,}" for figure in figures]


def _short(day: date) -> str:
    return f"{day.day} {day:%b}"
