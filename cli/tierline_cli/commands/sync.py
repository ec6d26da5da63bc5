import os
import re

import click

from tierline.accounts import arguments
from tierline.errors import InputError, TierlineError
from tierline.identity.callers import Account
from tierline.limiter import Limiter
from tierline.payments.sync import Sync, Tally
from tierline.policy import Policy
from tierline_cli import options
from tierline_cli.case import shared_options
from tierline_cli.output import print_json, printable, warn
from tierline_cli.progress import progress
from tierline_cli.spreadsheet import read_rows


@click.command()
@click.argument("provider")
@click.option(
    "--map",
    "map_file",
    metavar="FILE",
    help="CSV with the columns customer and caller, for Stripe subscriptions that name nobody.",
)
@click.option("--dry-run", is_flag=True, help="Show what would change, and store nothing.")
@shared_options
def sync(provider: str, map_file: str | None, dry_run: bool, as_json: bool) -> None:
    """Ask PROVIDER what is paid, and store what differs.

    PROVIDER is stripe, mercadopago, asaas or a plug-in. Its key is in TIERLINE_<PROVIDER>_API_KEY,
    and is only used to read.
    """
    policy, store = options.chosen_policy(), options.chosen_store()
    if stack := options.chosen_stack():
        os.environ.update(stack.sync_settings())
    accounts = {} if map_file is None else _read_map(map_file, policy)
    if not dry_run:
        options.confirm_write()
    syncing = Sync(Limiter(policy, store, retries=options.RETRIES), provider, dry_run)
    try:
        with progress(None) as show:
            tally = syncing.run(accounts, lambda sofar: show(_summary(sofar, dry_run), sofar.seen))
    except InputError:
        raise
    except TierlineError as error:
        if syncing.tally.seen:
            _print(syncing.tally, dry_run, as_json=False, to_stderr=True)
        rest = "What was not reached stays as it was. Run it again."
        raise type(error)(f"{str(error).rstrip('.')}. {rest}") from error
    _print(tally, dry_run, as_json)
    if tally.failures:
        raise TierlineError(f"{len(tally.failures):,} could not be read. Run it again.")


def _read_map(file: str, policy: Policy) -> dict[str, Account]:
    accounts: dict[str, Account] = {}
    for row in read_rows(file, ["customer", "caller"]):
        customer = row.cells["customer"]
        if not re.fullmatch(r"[\w-]{1,255}", customer, re.ASCII):
            raise row.error("customer must be the provider's id, such as cus_123.")
        try:
            account = arguments.account(row.cells["caller"], policy, "pay")
        except InputError as error:
            raise row.error(error) from None
        if accounts.setdefault(customer, account) != account:
            raise row.error(f"An earlier line gives {customer} to another caller. Keep one.")
    return accounts


def _print(tally: Tally, dry_run: bool, as_json: bool, to_stderr: bool = False) -> None:
    for problem in (*tally.warnings, *tally.failures):
        warn(problem)
    if tally.unplaced:  # on the first day, that may be every customer
        others = len(tally.unplaced) - 1
        warn(tally.unplaced[0] + f" {others:,} more are paid, and have no account." * bool(others))
    if as_json:
        print_json(tally.as_json())
        return
    click.echo(_summary(tally, dry_run), err=to_stderr)
    sections = {
        "Would change" if dry_run else "Changed": tally.changes,
        "No account": tally.unowned,
    }
    for heading, lines in sections.items():
        if lines:
            click.echo(f"\n{click.style(heading, bold=True)}", err=to_stderr)
        for line in lines:
            click.echo(f"  {printable(line)}", err=to_stderr)


def _summary(tally: Tally, dry_run: bool) -> str:
    changed = f"{tally.changed:,} {'would change' if dry_run else 'changed'}"
    return f"{tally.seen:,} seen, {changed}, {len(tally.unowned):,} with no account."
