import click

from tierline.errors import SettingsError
from tierline.stores.opener import is_postgres, needing_driver, table_name
from tierline_cli import options
from tierline_cli.output import print_json, printable


@click.group()
def table() -> None:
    """Manage the store's tables on DynamoDB, for use without SAM, or on PostgreSQL."""


@table.command()
@click.option("--role", metavar="NAME", help="On PostgreSQL, let this role use the tables.")
@options.policy_option
@options.store_option
@options.json_option
def create(role: str | None, as_json: bool) -> None:
    """Create the tables. On PostgreSQL an app does that itself, if its role may."""
    if is_postgres(url := options.store_url()):
        with needing_driver("psycopg", "postgres"):
            from tierline.stores.sql import postgres, postgres_url

        name, is_new = postgres.TABLE, postgres.create_tables(postgres_url.read_url(url), role)
    elif role is None and (name := table_name(url) or ""):
        from tierline_cli.table import create_table

        is_new = create_table(name)
    else:
        stores = "postgresql://" if role else "dynamodb://<table> or postgresql://"
        raise SettingsError(f"Only a store of the form {stores} has such a table to create.")
    if as_json:
        print_json({"table": name, "created": is_new})
        return
    click.echo(f"Created the table {name}." if is_new else f"The table {name} exists already.")
    if role:
        click.echo(f"The role {printable(role)} may use it.")
