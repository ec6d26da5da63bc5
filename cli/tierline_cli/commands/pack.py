import click

from tierline.accounts.purchases import buyer_of
from tierline_cli.case import Case, Units, changes_a_caller, reason_option, shared_options
from tierline_cli.output import print_json, printable, warn


@click.group()
def pack() -> None:
    """Record a payment for a pack of credits or of time, or undo it."""


@pack.command()
@changes_a_caller
@click.argument("name", metavar="PACK")
@click.option(
    "--id", "payment", metavar="REF", required=True, help="The payment's id. It counts only once."
)
@click.option("--quantity", metavar="N", type=Units(1), default=1, help="How many were bought.")
def add(caller: str, name: str, payment: str, quantity: int, reason: str, as_json: bool) -> None:
    """Give CALLER a pack that they have paid for."""
    case = Case()
    with case.changing(reason) as signature:
        if not case.accounts.add_pack(caller, name, payment, quantity, **signature):
            warn(f"The id {payment} has counted or been returned before, so nothing was added.")
    case.show_changed(caller, as_json)


@pack.command("return")
@click.argument("payment", metavar="REF")
@shared_options
@reason_option
def return_pack(payment: str, reason: str, as_json: bool) -> None:
    """Take back, for good, what the payment REF gave or would give."""
    case = Case()
    with case.changing(reason) as signature:
        changed = case.accounts.return_pack(payment, **signature)
    if as_json:
        print_json({"id": payment, "changed": changed})
    elif changed and not buyer_of(case.core.store, payment):
        click.echo(
            f"No account has a pack under the id {printable(payment)}, and now none ever will. "
            "A provider's payment is undone by a refund there."
        )
    elif changed:
        click.echo(f"The payment {printable(payment)} is returned, and can never count again.")
    else:
        click.echo(f"The payment {printable(payment)} has nothing left to take back.")
