import click

from tierline.accounts import arguments
from tierline.accounts.wording import FORGETTING_LEAVES
from tierline_cli.case import Case, changes_a_caller
from tierline_cli.output import print_json, printable


@click.command()
@changes_a_caller
@click.option("--yes", is_flag=True, help="Do not ask first.")
def forget(caller: str, yes: bool, reason: str, as_json: bool) -> None:
    """Remove an account's plans, keys, credits, counters and history.

    It cannot be undone. It cancels no subscription, and keeps a block.
    """
    case = Case()
    name = printable(arguments.account(caller, case.policy, "be forgotten").name)
    click.echo(FORGETTING_LEAVES, err=True)
    if not yes:
        question = f"Remove the plans, keys, history and credits or debt of {name}, for good?"
        click.confirm(question, abort=True, err=True)
    with case.changing(reason) as signature:
        found = case.accounts.forget(caller, **signature)
    # Not its usage: asking an outside plan source would put the account on record again.
    if as_json:
        print_json({"caller": caller, "forgotten": True, "found": found})
    elif found:
        click.echo(f"{name} is forgotten.")
    else:
        click.echo(f"Nothing was found to forget for {name}. Check the id, letter for letter.")
