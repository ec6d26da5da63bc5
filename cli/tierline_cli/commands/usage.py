import click

from tierline.accounts import arguments
from tierline.identity.callers import ADDRESS
from tierline_cli.blocks_around import BlocksAround
from tierline_cli.case import Case, about_a_caller
from tierline_cli.output import print_json
from tierline_cli.standing import print_changes, print_keys, print_standing


@click.command()
@about_a_caller
def usage(caller: str, as_json: bool) -> None:
    """Show CALLER's plan, why they have it, and what is left.

    CALLER is user:<id>, org:<id> or ip:<address>. Looking uses up nothing.
    For ip:<range>, it shows the blocks that overlap the range.
    """
    case = Case()
    if "/" in caller and arguments.is_range(caller, case.policy):
        BlocksAround(case, caller).show(as_json)
        if not as_json:
            click.echo("\nA range has no quota. To see use, name an address in it.")
        return
    standing = case.accounts.usage(caller)
    if as_json:
        print_json(standing.as_json())
        return
    print_standing(standing, case.policy)
    if not caller.startswith(ADDRESS):
        print_keys(case.accounts.keys(caller), case.zone)
    elif standing.blocked:
        BlocksAround(case, caller).print()
    print_changes(standing.changes, case.zone)
