from pathlib import Path

import click

from tierline.errors import InputError, StoreError, StoreForgets
from tierline.stores import Store, configured_store
from tierline.stores.opener import sqlite_file
from tierline_cli import options
from tierline_cli.export_file import write_export
from tierline_cli.output import print_json, printable
from tierline_cli.progress import progress
from tierline_cli.transfer import import_records, records_in

_file_argument = click.argument("file", type=click.Path(path_type=Path))


@click.command()
@_file_argument
@options.policy_option
@options.store_option
@options.json_option
def export(file: Path, as_json: bool) -> None:
    """Write every record of the store to FILE, as a backup or to move them.

    The file names your customers and holds the receipts' secret, so keep it private.
    """
    # Opening it would make it, and an empty export would then take a good one's place.
    if (source := sqlite_file(options.store_url())) and not Path(source).exists():
        raise InputError(f"There is no store at {source}, so nothing was exported.")
    store, now = options.chosen_store(), options.now()
    with progress(None) as show:
        count = write_export(file, records_in(store, options.RETRIES, now, show), now)
    _report(count, f"Exported {count:,} records to {file}.", as_json)


@click.command("import")
@_file_argument
@options.policy_option
@options.store_option
@options.json_option
def import_(file: Path, as_json: bool) -> None:
    """Load an export into a store of any kind that has no accounts yet."""
    url = options.store_url(may_be_new=True)
    if url.startswith("memory:"):
        raise InputError("memory:// ends with this command. Name the store that your app will use.")
    if not file.is_file():
        raise InputError(f"{file} is no file. It is read twice, so it cannot be a pipe.")

    def open_store() -> Store:
        return configured_store(options.STORE_TIMEOUT, url)

    with file.open("rb") as source, progress(2 * file.stat().st_size) as show:
        try:
            count = import_records(source, open_store, options.RETRIES, options.now(), show)
        except StoreForgets:
            raise
        except StoreError as error:
            raise StoreError(f"{str(error).rstrip('.')}. Run the import again.") from error
    _report(count, f"Imported {count:,} records.", as_json)


def _report(count: int, message: str, as_json: bool) -> None:
    if as_json:
        print_json({"records": count})
    else:
        click.echo(printable(message))
