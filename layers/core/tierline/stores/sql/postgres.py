"""The table `tierline.records` in PostgreSQL. A write takes two round trips, and a read one."""

import hashlib
import logging
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

import psycopg
from psycopg import sql

from tierline.errors import SettingsError, StoreBusy, StoreError, StoreUnavailable
from tierline.runtime.clock import millis
from tierline.stores.sql.postgres_client import PostgresClient, RawRows, TableMissing
from tierline.stores.sql.postgres_url import PostgresUrl, read_url
from tierline.stores.sql.store import PAGE, SWEPT_AT_ONCE, Changes, TableRow

T = TypeVar("T")

log = logging.getLogger("tierline")

TABLE = "tierline.records"

# A name is bytes, because a user's id may hold a NUL, or letters that the database cannot.
_LAYOUT = f"""
CREATE TABLE {TABLE} (name bytea PRIMARY KEY, value text NOT NULL, expires bigint)
    WITH (fillfactor = 80);
CREATE INDEX records_by_expiry ON {TABLE} (expires) WHERE expires IS NOT NULL
"""
_SELECT = f"SELECT encode(name, 'hex'), value, expires FROM {TABLE}"
# Where the owner lets commits be answered before they reach the disk, a crash would lose purchases.
_WAIT_FOR_THE_DISK = (
    "SELECT set_config('synchronous_commit', 'local', true) "
    "WHERE current_setting('synchronous_commit') = 'off';"
)
_WRONG_FOR_GOOD = re.compile(
    r"authentication failed|no password|does not exist|no pg_hba|not support SSL|invalid \w+ value"
)


class Postgres:
    def __init__(self, url: str, timeout: float) -> None:
        self._url = read_url(url)
        self.client = PostgresClient(self._url, timeout)
        # A process that is frozen with rows locked must not hold their caller up for long.
        self._begin = (
            f"BEGIN ISOLATION LEVEL READ COMMITTED;{_WAIT_FOR_THE_DISK}"
            f"SET LOCAL lock_timeout = {millis(timeout * 0.8)};"
            f"SET LOCAL idle_in_transaction_session_timeout = {millis(max(2, timeout * 4))};"
        )
        try:
            create_tables(self._url)
        except StoreUnavailable as error:  # an app may start before its database
            log.warning("%s", error)
        except StoreError as error:
            raise SettingsError(str(error)) from None

    def get(self, name: str) -> str | None:
        rows = self._call(lambda run: _rows(run(f"{_SELECT} WHERE name = {_bytes(name)}")))
        return rows[0][1] if rows else None

    def page(self, after: str, prefix: str, most: int = PAGE) -> list[TableRow]:
        start = f"name > {_bytes(after)}" if after else f"name >= {_bytes(prefix)}"
        end = f"name < decode('{prefix.encode().hex()}ff', 'hex')"  # no text has that byte
        query = f"{_SELECT} WHERE {start} AND {end} ORDER BY name LIMIT {most:d}"
        return self._call(lambda run: _rows(run(query)))

    def change(
        self, names: Sequence[str], decide: Callable[[list[TableRow]], tuple[T, Changes]]
    ) -> T:
        """Advisory locks also cover a row that is not there yet. In order, they cannot deadlock."""
        locks = "".join(f"SELECT pg_advisory_xact_lock({n});" for n in sorted(map(_lock_id, names)))
        query = f"{_SELECT} WHERE name IN ({','.join(map(_bytes, names)) or 'NULL'})"

        def transact(run: Callable[[str], RawRows]) -> T:
            result, changes = decide(_rows(run(self._begin + locks + query)))
            run(f"{_statements(changes)}COMMIT")
            return result

        return self._call(transact)

    def persist(self) -> None:
        """A commit has done that."""

    def scrub(self) -> None:
        """Autovacuum does that."""

    def _call(self, work: Callable[[Callable[[str], RawRows]], T]) -> T:
        try:
            with self.client.connection() as connection:
                return work(lambda statements: self.client.run(connection, statements))
        except TableMissing:
            create_tables(self._url)
            raise StoreBusy(f"{TABLE} was missing, and has been made") from None


def create_tables(url: PostgresUrl, role: str | None = None) -> bool:
    """False if they were there already. It lets `role` use them. Raises StoreError."""
    try:
        with psycopg.connect(**url.options, prepare_threshold=None) as db:
            is_new = not _exists(db, TABLE) and _create(db)
            if role:
                grants = "GRANT USAGE ON SCHEMA tierline TO {0}; GRANT SELECT, INSERT, UPDATE, "
                grants += "DELETE ON ALL TABLES IN SCHEMA tierline TO {0}"
                db.execute(sql.SQL(grants).format(sql.Identifier(role)))
            return is_new
    except psycopg.errors.InsufficientPrivilege as error:
        raise StoreError(
            f"PostgreSQL does not let this role make or use {TABLE} "
            f"({error.diag.message_primary}). Have a role that may run: "
            "tierline table create --store <its URL> --role <this role>"
        ) from None
    except psycopg.Error as error:
        text = url.without_password(error)
        if isinstance(error, psycopg.OperationalError) and not _WRONG_FOR_GOOD.search(text):
            raise StoreUnavailable(f"PostgreSQL did not answer: {text}") from None
        raise StoreError(f"PostgreSQL refused: {text}") from None


def _create(db: psycopg.Connection) -> bool:
    db.execute(f"SELECT pg_advisory_xact_lock({_lock_id(TABLE)})")  # workers start together
    tables = "SELECT FROM pg_tables WHERE schemaname = 'tierline' AND tablename = 'records'"
    if db.execute(tables).rowcount:
        return False
    # IF NOT EXISTS would still ask for the right to make one.
    if not db.execute("SELECT FROM pg_namespace WHERE nspname = 'tierline'").rowcount:
        db.execute("CREATE SCHEMA tierline")
    db.execute(_LAYOUT)
    return True


def _exists(db: psycopg.Connection, table: str) -> bool:
    return db.execute("SELECT to_regclass(%s)", [table]).fetchone() != (None,)


def _statements(changes: Changes) -> str:
    statements = ""
    if changes.put:
        rows = (f"({_bytes(n)},{_text(v)},{at or 'NULL'})" for n, v, at in sorted(changes.put))
        statements += (
            f"INSERT INTO {TABLE} VALUES {','.join(rows)} ON CONFLICT (name) "
            "DO UPDATE SET value = excluded.value, expires = excluded.expires;"
        )
    if changes.deleted:
        statements += (
            f"DELETE FROM {TABLE} WHERE name IN ({','.join(map(_bytes, changes.deleted))});"
        )
    if changes.expired_by is not None:  # last, and waiting for nobody, so it cannot deadlock
        statements += (
            f"DELETE FROM {TABLE} WHERE name = ANY(ARRAY(SELECT name FROM {TABLE} "
            f"WHERE expires < {changes.expired_by:d} ORDER BY expires LIMIT {SWEPT_AT_ONCE} "
            "FOR UPDATE SKIP LOCKED));"
        )
    return statements


def _rows(found: RawRows) -> list[TableRow]:
    return [
        (bytes.fromhex(name.decode()).decode(), value.decode(), int(expires) if expires else None)
        for name, value, expires in found
    ]


def _lock_id(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=7).digest())


def _bytes(text: str) -> str:
    """In hexadecimal, so that nothing in it can be taken for SQL."""
    return f"decode('{text.encode().hex()}','hex')"


def _text(json: str) -> str:
    return f"convert_from({_bytes(json)},'UTF8')"
