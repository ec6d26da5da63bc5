import click

from tierline_cli.case import Case, about_a_caller


@click.command()
@about_a_caller
def usage(caller: str, as_json: bool) -> None:
    """Show CALLER's plan, why they have it, and what is left.

    CALLER is user:<id>, org:<id> or ip:<address>. Looking uses up nothing.
    """
    Case().show(caller, as_json)
