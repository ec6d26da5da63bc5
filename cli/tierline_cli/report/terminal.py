"""The report as tables in a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tierline.counting.spread import BANDS
from tierline.reporting.denials import REASONS, Denials
from tierline.reporting.figures import ByPlan, Summary
from tierline.reporting.report import (
    COUNTS,
    CREDITS,
    DENIALS_UNKNOWN,
    SPANS,
    Report,
    callers_text,
    counts,
    limit_text,
    quota_label,
    quota_text,
    totals,
)
from tierline_cli.output import printable

_UNFOLDED = 1000  # columns: in a pipe, a row stays on one line

Row = Sequence[str | int]


def print_report(report: Report) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = _UNFOLDED
    console.print(Text(f"Usage on {report.summary.day} ({report.zone})", style="bold"))
    for note in report.notes:
        console.print(Text(note))
    for part in _parts(report):
        console.print()
        console.print(part)


def _parts(report: Report) -> Iterator[Table | Text]:
    summary, plans = report.summary, report.summary.plans
    yield _plans("Plan", plans)
    if facts := [[name, text] for name, plan in plans.items() if (text := callers_text(plan))]:
        yield _table(["Plan", "Among its callers"], facts)
    yield _denials(report.denials)
    yield _table(
        ["Callers by share of limit", *BANDS],
        [[name, *plan.distribution] for name, plan in plans.items()],
    )
    for name, by_plan in summary.quotas.items():
        yield _plans(name, by_plan)
    if credits := sorted(summary.credits.items()):
        rows = [[quota_label(q), *(getattr(c, field) for field in CREDITS)] for q, c in credits]
        yield _table(["Credits", *CREDITS.values()], rows)
    yield from _tops(summary)
    yield _table(["Recent days", "Over", *COUNTS.values()], list(_days(report.trend)))
    yield Text(printable(report.units_explained), style="dim")


def _plans(title: str, plans: ByPlan) -> Table:
    return _table(
        [title, "Quota", "Over", *COUNTS.values()],
        [[name, quota_text(p), SPANS[p.period], *counts(p)] for name, p in plans.items()],
    )


def _denials(denials: Denials | None) -> Table | Text:
    if denials is None:
        return Text(DENIALS_UNKNOWN)
    rows: list[Row] = [[REASONS[reason], count] for reason, count in denials.by_reason.items()]
    rows.append(["In all", denials.refused])
    if denials.only_in_shadow:
        rows.append(["Let through by shadow mode", denials.only_in_shadow])
    return _table(["429s", "Requests"], rows)


def _tops(summary: Summary) -> Iterator[Table]:
    spans = {name: SPANS[plan.period] for name, plan in summary.plans.items()}
    lists = {"Top addresses": summary.top_addresses, "Top accounts": summary.top_users}
    for title, tops in lists.items():
        if tops:
            yield _table(
                [title, "Plan", "Over", "Units", "Limit", ""],
                [[t.caller, t.plan, spans[t.plan], t.used, limit_text(t), t.remark] for t in tops],
            )


def _days(trend: Sequence[Summary]) -> Iterator[Row]:
    for is_known, run in groupby(trend, key=lambda summary: bool(summary.plans)):
        days = list(run)
        if not is_known:
            last = f" to {days[-1].day:%m-%d}" if len(days) > 1 else ""
            yield [f"{days[0].day}{last}", "not known"]
        for each in days:
            label = f"{each.day}{'' if each.complete else ' (unfinished)'}"
            for kind, figures in totals(each).items():
                yield [label, SPANS[kind], *figures]


def _table(headings: Sequence[str], rows: Sequence[Row]) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading, sample in zip(headings, rows[-1], strict=True):
        is_number = isinstance(sample, int) or heading == "Limit"
        table.add_column(Text(heading), justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        # As Text, so that an id is never read as markup.
        table.add_row(*(Text(f"{c:,}" if isinstance(c, int) else printable(c)) for c in row))
    return table
