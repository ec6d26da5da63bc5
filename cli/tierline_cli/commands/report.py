from datetime import datetime
from pathlib import Path

import click

from tierline.errors import TierlineError
from tierline.pages.report import render_page
from tierline.reporting.report import build_report
from tierline_cli import options
from tierline_cli.output import print_json, printable
from tierline_cli.report.metrics import with_denials_of
from tierline_cli.report.terminal import print_report


@click.command()
@click.option(
    "--day",
    metavar="DATE",
    type=click.DateTime(["%Y-%m-%d"]),
    help="Such as 2030-01-31, in the policy's zone. Today, if left out.",
)
@options.json_option
@click.option(
    "--html",
    "page",
    metavar="FILE",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Write one self-contained page, with charts.",
)
@options.policy_option
@options.store_option
def report(day: datetime | None, as_json: bool, page: Path | None) -> None:
    """Show who used what on a day, and the days before it.

    It only reads the store, but it may read all of it. With --stack it also counts the
    429s of that stack's functions, from their metrics.
    """
    if as_json and page:
        raise click.UsageError("Choose one of --json and --html.")
    policy, now = options.chosen_policy(), options.now()
    today = policy.calendar.date_at(now)
    if day and day.date() > today:
        fix = f"That day has not begun. It is {today} in {policy.calendar.zone}."
        raise click.BadParameter(fix, param_hint="--day")

    figures = build_report(policy, options.chosen_store(), day.date() if day else today, now)
    if stack := options.chosen_stack():
        figures = with_denials_of(stack.name, figures, policy)
    if page:
        _write(page, render_page(figures))
    elif as_json:
        print_json(figures.as_json())
    else:
        print_report(figures)


def _write(file: Path, page: str) -> None:
    if str(file) == "-":
        click.echo(page.encode())
        return
    try:
        file.write_text(page, encoding="utf-8")
    except OSError as error:
        raise TierlineError(f"{file}: cannot be written: {error.strerror}.") from None
    click.echo(f"Wrote {printable(str(file))}. It names callers, so do not publish it.", err=True)
