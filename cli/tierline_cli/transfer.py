"""Moving every record out of a store, and into another."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from typing import IO

from tierline.accounts.keeping import LASTING, check_keeping
from tierline.counting import stored_keys
from tierline.errors import InputError
from tierline.runtime.retries import Retries
from tierline.stores import Record, Store, json_form
from tierline_cli.export_file import read_export
from tierline_cli.progress import Show

_BATCH = 500


def records_in(store: Store, retries: Retries, now: int, show: Show) -> Iterator[Record]:
    count = 0
    for page in store.records([""], now, retries):
        kept = [each for each in page if _is_worth_moving(each, now)]
        show(f"{(count := count + len(kept)):,} records", count)
        yield from kept


def import_records(
    source: IO[bytes], open_store: Callable[[], Store], retries: Retries, now: int, show: Show
) -> int:
    """It reads the file twice, so `show` counts up to twice its size."""
    with closing(sqlite3.connect("")) as theirs:  # a temporary file, so that memory stays flat
        theirs.execute("CREATE TABLE digests (digest BLOB PRIMARY KEY) WITHOUT ROWID")
        for number, record in enumerate(read_export(source)):
            if _is_an_accounts(record):
                theirs.execute("INSERT OR IGNORE INTO digests VALUES (?)", [_digest(record)])
            if number % _BATCH == 0:
                show("Checking the file", source.tell())
        store, size = open_store(), source.tell()
        retries.run(lambda: check_keeping(store, LASTING))
        _refuse_a_store_in_use(store, theirs, retries, now)

    source.seek(0)
    records, count = (each for each in read_export(source) if _is_worth_moving(each, now)), 0
    while batch := list(islice(records, _BATCH)):
        retries.run(partial(store.restore, batch, now))
        show(f"{(count := count + len(batch)):,} records", size + source.tell())
    retries.run(store.persist)
    return count


def _refuse_a_store_in_use(
    store: Store, theirs: sqlite3.Connection, retries: Retries, now: int
) -> None:
    """What an interrupted import stored is in the file too, just as it is."""
    for page in store.records([""], now, retries):
        for record in filter(_is_an_accounts, page):
            if not theirs.execute(
                "SELECT 1 FROM digests WHERE digest = ?", [_digest(record)]
            ).fetchone():
                raise InputError(
                    f"The store is in use: it has the record {record.name!r:.120}, which this file "
                    "did not put there. Nothing was imported. Import into an empty store."
                )


def _is_worth_moving(record: Record, now: int) -> bool:
    """A slot belongs to a process, and to the store that it was using."""
    has_expired = record.expires is not None and record.expires <= now
    return not (has_expired or record.name.startswith(stored_keys.SLOTS))


def _is_an_accounts(record: Record) -> bool:
    """Not a counter or a secret, which any request to the new store would leave."""
    is_lasting = record.expires is None and record.name != stored_keys.RECEIPT_SECRET
    return is_lasting or record.name.startswith(stored_keys.plan_key(""))


def _digest(record: Record) -> bytes:
    fields = json_form.fields_of(record.value)
    fields.pop("touched", None)  # a key's last use
    return hashlib.sha256(json.dumps([record.name, fields], sort_keys=True).encode()).digest()
