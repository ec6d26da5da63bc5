from collections.abc import Sequence
from datetime import datetime, tzinfo

import click

from tierline.accounts.listing import AccountLine
from tierline.history.reading import HistoryRow, StatementLine
from tierline.runtime import csv_text
from tierline.runtime.clock import SECOND, local_time
from tierline_cli import options
from tierline_cli.case import Case, Command, shared_options
from tierline_cli.output import print_json, print_table, printable, warn

_DAY = click.DateTime(["%Y-%m-%d"])
_MOST_WARNINGS = 10


def _in_three_forms(command: Command) -> Command:
    as_csv = click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
    return shared_options(as_csv(command))


@click.command()
@click.argument("caller")
@click.option("--from", "start", metavar="DAY", type=_DAY, help="Such as 2030-01-01.")
@click.option("--to", "end", metavar="DAY", type=_DAY, help="The last day that counts.")
@_in_three_forms
def history(
    caller: str, start: datetime | None, end: datetime | None, as_json: bool, as_csv: bool
) -> None:
    """Show an account's use by day, route, quota, member and key.

    Days are in the policy's zone. The default is the last 30.
    """
    case = _case(as_json, as_csv)
    reader = case.core.history()
    first, last = reader.span(start.date() if start else None, end.date() if end else None)
    rows = case.accounts.history(caller, first, last)
    if as_json:
        print_json({"rows": list(map(csv_text.as_json, rows))})
    elif as_csv:
        _print_csv(HistoryRow, rows)
    elif rows:
        cells: list[Sequence[str | int]] = [
            [
                str(r.day),
                *(t or "" for t in (r.route, r.quota, r.user, r.key_id)),
                r.requests,
                r.units,
            ]
            for r in rows
        ]
        for quota in sorted({row.quota or "" for row in rows}):
            its = [row for row in rows if (row.quota or "") == quota]
            sums = sum(row.requests for row in its), sum(row.units for row in its)
            cells.append(["In all", "", quota, "", "", *sums])
        _print_used_columns(["Day", "Route", "Quota", "User", "Key", "Requests", "Units"], cells)
    else:
        click.echo(printable(f"{caller} has no use on record from {first} to {last}."))
    _say(options.RETRIES.run(lambda: reader.notes(first, last, is_a_statement=False)))


@click.command()
@click.option("--month", metavar="MONTH", required=True, help="Such as 2030-01.")
@_in_three_forms
def statement(month: str, as_json: bool, as_csv: bool) -> None:
    """Show what each account used in a calendar month, and how much of it credits paid."""
    case = _case(as_json, as_csv)
    lines, reader = case.accounts.statement(month), case.core.history()
    if as_json:
        print_json({"month": month, "accounts": list(map(csv_text.as_json, lines))})
    elif as_csv:
        _print_csv(StatementLine, lines)
    elif lines:
        _print_used_columns(
            ["Account", "Quota", "Requests", "Units", "Paid by credits"],
            [
                [each.caller, each.quota or "", each.requests, each.units, each.credits]
                for each in lines
            ],
        )
    else:
        click.echo(f"No account has use on record in {month}.")
    _say(options.RETRIES.run(lambda: reader.notes(*reader.month(month), is_a_statement=True)))


@click.command()
@click.option("--plan", metavar="NAME", help="Only those on this plan.")
@click.option(
    "--near",
    metavar="PERCENT",
    type=click.FloatRange(0, 100),
    help="Only those that have used this share of their main limit, or more.",
)
@click.option("--blocked", is_flag=True, help="Only those that are blocked.")
@_in_three_forms
def accounts(
    plan: str | None, near: float | None, blocked: bool, as_json: bool, as_csv: bool
) -> None:
    """List every account that has a record, or use in its present period.

    It reads the whole store. A plan that lives elsewhere is shown as it was last seen.
    """
    case = _case(as_json, as_csv)
    lines = case.accounts.all(plan=plan, near=near, blocked=blocked)
    if as_json:
        print_json({"accounts": list(map(csv_text.as_json, lines))})
    elif as_csv:
        _print_csv(AccountLine, lines)
    elif lines:
        headings = ["Account", "Plan", "Source", "Until", "Used", "Limit", "Credits", ""]
        _print_used_columns(headings, [_cells(line, case.zone) for line in lines])
    else:
        click.echo("No account matches." if plan or near or blocked else "There is no account yet.")
    lacking = [f"{line.caller}: {sentence}" for line in lines for sentence in line.lacking]
    for sentence in lacking[:_MOST_WARNINGS]:
        warn(sentence)
    if more := len(lacking[_MOST_WARNINGS:]):
        warn(f"{more:,} more records name a plan or a quota that the policy lacks.")


def _case(as_json: bool, as_csv: bool) -> Case:
    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    return Case()


def _cells(line: AccountLine, zone: tzinfo) -> list[str | int]:
    until = local_time(line.until * SECOND, zone).removesuffix(f" {zone}") if line.until else ""
    limit = "unlimited" if line.limit is None else line.limit
    remarks = ", ".join(["blocked"] * line.blocked + ["test mode"] * line.test_mode)
    return [line.caller, line.plan, line.source, until, line.used, limit, line.credits, remarks]


def _print_used_columns(headings: list[str], rows: Sequence[Sequence[str | int]]) -> None:
    used = [n for n in range(len(headings)) if any(row[n] != "" for row in rows)]
    print_table([headings[n] for n in used], [[row[n] for n in used] for row in rows])


def _print_csv(kind: type, lines: Sequence[object]) -> None:
    click.echo(csv_text.csv_text(kind, lines).encode(), nl=False)  # as bytes, on any console


def _say(notes: list[str]) -> None:
    """On standard error, so that JSON and CSV stay what they are."""
    for note in notes:
        click.echo(f"Note: {note}", err=True)
