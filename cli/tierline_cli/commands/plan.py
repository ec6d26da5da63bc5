from datetime import timedelta

import click

from tierline_cli.case import Case, Units, changes_a_caller, may_end


@click.group()
def plan() -> None:
    """Give an account a plan by hand, or take it back."""


@plan.command("set")
@changes_a_caller
@click.argument("name", metavar="PLAN")
@may_end
@click.option(
    "--limit",
    metavar="N",
    type=Units(0),
    help="A limit of its own, in place of the plan's main quota.",
)
@click.option(
    "--seats", metavar="N", type=Units(1), help="For a plan sold by the seat. Else they stay."
)
def set_plan(
    caller: str,
    name: str,
    span: timedelta | None,
    until: str | None,
    limit: int | None,
    seats: int | None,
    reason: str,
    as_json: bool,
) -> None:
    """Give CALLER a plan that outranks every other source. The month and its use stay."""
    case = Case()
    ends = case.end(span, until)
    with case.changing(reason) as signature:
        case.accounts.set_plan(caller, name, ends, limit, seats, **signature)
    case.show_changed(caller, as_json)


@plan.command("clear")
@changes_a_caller
def clear_plan(caller: str, reason: str, as_json: bool) -> None:
    """Take back the plan that CALLER was given by hand."""
    case = Case()
    with case.changing(reason) as signature:
        case.accounts.clear_plan(caller, **signature)
    case.show_changed(caller, as_json)
