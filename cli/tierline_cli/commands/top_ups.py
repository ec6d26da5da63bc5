"""The commands that change how much a caller has left: for this period, or as credits."""

import click

from tierline.identity.callers import ADDRESS
from tierline.metering.memory import DENIAL_TRUSTED_FOR
from tierline.runtime.clock import SECOND
from tierline_cli.case import Case, Units, changes_a_caller
from tierline_cli.output import warn

_LOOK_FIRST = "Look for it among the changes in `tierline usage` before you run it again."
_SAME_ID = "Run it again with the same --id."

_units_argument = click.argument("units", metavar="N", type=Units(1))
_quota_option = click.option("--quota", metavar="NAME", help="A named quota, not the main one.")
_id_option = click.option(
    "--id", "reference", metavar="REF", help="Such as an order's number. Each counts only once."
)


@click.command()
@changes_a_caller
@_units_argument
@_quota_option
def grant(caller: str, units: int, quota: str | None, reason: str, as_json: bool) -> None:
    """Add N units to CALLER's quota for this period."""
    case = Case()
    with case.changing(reason, _LOOK_FIRST) as signature:
        case.accounts.grant(caller, units, quota, **signature)
    _show_top_up(case, caller, as_json)


@click.command()
@changes_a_caller
@_quota_option
def reset(caller: str, quota: str | None, reason: str, as_json: bool) -> None:
    """Clear CALLER's use in this period. Grants stay."""
    case = Case()
    with case.changing(reason) as signature:
        case.accounts.reset(caller, quota, **signature)
    _show_top_up(case, caller, as_json)


@click.group()
def credits() -> None:
    """Add or remove credits, which never expire."""


@credits.command()
@changes_a_caller
@_units_argument
@_id_option
@_quota_option
def add(
    caller: str, units: int, reference: str | None, quota: str | None, reason: str, as_json: bool
) -> None:
    """Give CALLER N credits. They pay for what the period's quota cannot."""
    case = Case()
    with case.changing(reason, _SAME_ID if reference else _LOOK_FIRST) as signature:
        if not case.accounts.add_credits(caller, units, reference, quota, **signature):
            warn(f"The id {reference} has counted before, so nothing was added.")
    case.show_changed(caller, as_json)


@credits.command()
@changes_a_caller
@_units_argument
@_id_option
@_quota_option
def remove(
    caller: str, units: int, reference: str | None, quota: str | None, reason: str, as_json: bool
) -> None:
    """Take N credits from CALLER. Taking more than there are leaves a debt."""
    case = Case()
    with case.changing(reason, _SAME_ID if reference else _LOOK_FIRST) as signature:
        if not case.accounts.remove_credits(caller, units, reference, quota, **signature):
            warn(f"The id {reference} has counted before, so nothing was removed.")
    case.show_changed(caller, as_json)


def _show_top_up(case: Case, caller: str, as_json: bool) -> None:
    case.show_changed(caller, as_json)
    if caller.startswith(ADDRESS) and not as_json:
        click.echo(f"\nA denied address may take {DENIAL_TRUSTED_FOR // SECOND} s to see this.")
