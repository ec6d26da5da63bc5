from datetime import timedelta

import click

from tierline.accounts.wording import block_lasts
from tierline.identity.callers import ADDRESS
from tierline.metering.blocked_addresses import READ_EVERY
from tierline.runtime.clock import SECOND
from tierline_cli.blocks_around import BlocksAround
from tierline_cli.case import Case, changes_a_caller, may_end, reason_option, shared_options
from tierline_cli.output import print_fields, print_json, warn


@click.command()
@click.argument("caller", required=False)
@may_end
@reason_option
@click.option("--list", "lists", is_flag=True, help="Show the blocked addresses and ranges.")
@shared_options
def block(
    caller: str | None,
    span: timedelta | None,
    until: str | None,
    reason: str,
    lists: bool,
    as_json: bool,
) -> None:
    """Refuse CALLER's requests, for a time or until `unblock`.

    CALLER is user:<id>, org:<id>, ip:<address> or ip:<range>.
    """
    if lists == (caller is not None):
        raise click.UsageError("Give a CALLER to block, or --list alone.")
    case = Case()
    if caller is None:
        _list(case, as_json)
        return
    ends = case.end(span, until)
    with case.changing(reason) as signature:
        case.accounts.block(caller, ends, **signature)
    _show(case, caller, as_json)


@click.command()
@changes_a_caller
def unblock(caller: str, reason: str, as_json: bool) -> None:
    """Lift the block on CALLER. Name a range as it was blocked."""
    case = Case()
    if not _has_a_block(case, caller):
        warn(f"There is no block on {caller} itself.")
    with case.changing(reason) as signature:  # even so: it finishes a run that failed halfway
        case.accounts.unblock(caller, **signature)
    _show(case, caller, as_json)


def _has_a_block(case: Case, caller: str) -> bool:
    if caller.startswith(ADDRESS):
        return BlocksAround(case, caller).has_its_own
    return case.accounts.usage(caller, explain=False).blocked


def _list(case: Case, as_json: bool) -> None:
    blocks = case.accounts.blocked_ranges()
    if as_json:
        print_json({"blocks": [{"caller": name, "until": end} for name, end in blocks.items()]})
    elif blocks:
        print_fields((name, block_lasts(end, case.zone)) for name, end in blocks.items())
    else:
        click.echo("No address or range is blocked.")
    if blocks and not case.policy.addresses.blocks:
        warn("The policy does not honour these blocks. Set addresses.blocks = true.")


def _show(case: Case, caller: str, as_json: bool) -> None:
    if not caller.startswith(ADDRESS):
        case.show_changed(caller, as_json)
        return
    with case.after_the_change(caller, as_json):
        BlocksAround(case, caller).show(as_json)
        if not as_json:
            click.echo(f"\nEvery instance sees this within {READ_EVERY // SECOND} s.")
