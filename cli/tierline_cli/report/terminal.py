"""The report as tables in a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tierline.counting.spread import BANDS
from tierline.reporting.report import COUNTS, SPANS, Report, counts, quota_text, totals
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
    for table in _tables(report):
        console.print()
        console.print(table)
    console.print(
        Text("\n429s are not stored. In a SAM stack, the dashboard counts them.", style="dim")
    )


def _tables(report: Report) -> Iterator[Table]:
    summary, plans = report.summary, report.summary.plans
    yield _table(
        ["Plan", "Quota", "Over", *COUNTS.values()],
        [[name, quota_text(p), SPANS[p.period], *counts(p)] for name, p in plans.items()],
    )
    yield _table(
        ["Callers by share of limit", *BANDS],
        [[name, *plan.distribution] for name, plan in plans.items()],
    )
    for title, tops in (("Top addresses", summary.top_addresses), ("Top users", summary.top_users)):
        if tops:
            yield _table(
                [title, "Plan", "Over", "Units"],
                [[top.caller, top.plan, SPANS[plans[top.plan].period], top.used] for top in tops],
            )
    yield _table(
        ["Recent days", "Over", *COUNTS.values()],
        [
            [f"{each.day}{'' if each.complete else ' (unfinished)'}", SPANS[kind], *figures]
            for each in report.trend
            for kind, figures in totals(each).items()
        ],
    )


def _table(headings: Sequence[str], rows: Sequence[Row]) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading, sample in zip(headings, rows[0], strict=True):
        is_number = isinstance(sample, int)
        table.add_column(heading, justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        # As Text, so that an id is never read as markup.
        table.add_row(*(Text(f"{c:,}" if isinstance(c, int) else printable(c)) for c in row))
    return table
