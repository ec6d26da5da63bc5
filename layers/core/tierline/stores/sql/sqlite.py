"""A SQLite file that all the processes of one machine share."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from weakref import WeakSet

from tierline.errors import ProcessFull, SettingsError, StoreBusy, StoreError
from tierline.stores.sql.store import PAGE, SWEPT_AT_ONCE, Changes, TableRow, chance

T = TypeVar("T")

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS records "
    "(name TEXT PRIMARY KEY, value TEXT NOT NULL, expires INTEGER) WITHOUT ROWID",
    "CREATE INDEX IF NOT EXISTS records_by_expiry ON records (expires) WHERE expires IS NOT NULL",
)
_SETTINGS = (
    "PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON; PRAGMA wal_autocheckpoint=0;"
    "PRAGMA journal_size_limit=16000000;"  # bytes that the log shrinks to, after a long read
)
_PUT = "INSERT OR REPLACE INTO records VALUES (?, ?, ?)"
_UPDATE = "UPDATE records SET value = ? WHERE name = ?"
_SWEEP = (
    "DELETE FROM records WHERE name IN "
    f"(SELECT name FROM records WHERE expires < ? LIMIT {SWEPT_AT_ONCE})"
)

_ROWS_FOR_A_CHECKPOINT = 1000  # on average, which keeps the log to a few megabytes
_TIMEOUT_AT_START = 10.0  # seconds, since all the workers may be starting at once
_TIMEOUTS_IN_A_QUEUE = 20  # how long a write waits while others are being made
_LONGEST_PAUSE = 0.002
_LOCKED_FOR_A_SCRUB = 200  # milliseconds, well within what a request waits
_TRIES_TO_SCRUB = 5

_CAUSES = {
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full. Make room on it",
    sqlite3.SQLITE_IOERR: "could not be read or written. The disk may be full, or failing",
    sqlite3.SQLITE_READONLY: "is read-only. This user has to be able to write it and its folder",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Its folder has to exist, and may not be read-only",
    sqlite3.SQLITE_CORRUPT: "is damaged. Restore it from a backup",
    sqlite3.SQLITE_NOTADB: "is damaged, or is no SQLite file. Restore it from a backup",
}


class _Connection:
    """Opened on demand, and used by one thread at a time."""

    def __init__(self, file: Path) -> None:
        self.lock = threading.RLock()
        self._file = file
        self._open: sqlite3.Connection | None = None
        self._process = 0

    def get(self) -> sqlite3.Connection:
        if self._open and self._process != os.getpid():  # forked with no hook, as by uWSGI
            _inherited.append(self._open)
            self._open = None
        if self._open is None:
            url = f"{self._file.as_uri()}?mode=rw"  # a file that has gone is not made again
            opened = sqlite3.connect(url, 0, 0, None, check_same_thread=False, uri=True)
            opened.executescript(_SETTINGS)
            self._open, self._process = opened, os.getpid()
        return self._open

    def close(self) -> None:
        with self.lock:
            if self._open and self._process == os.getpid():
                self._open.close()
                self._open = None


class SqliteFile:
    def __init__(self, path: str, timeout: float) -> None:
        if path in ("", ":memory:") or "?" in path:
            raise SettingsError(
                "Write sqlite:///<file>, with no options. For tests, use memory://."
            )
        self.file = Path(path).absolute()
        self._timeout = timeout
        self._last_answer = 0.0
        self.writer, self.reader = _Connection(self.file), _Connection(self.file)
        _open_files.add(self)
        try:
            with suppress(OSError):  # SQLite says what is wrong
                os.close(os.open(self.file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            self._call(self.writer, self._lay_out, max(timeout, _TIMEOUT_AT_START))
        except StoreError as error:
            raise SettingsError(str(error)) from None
        finally:
            self.writer.close()  # the server may be about to fork

    def get(self, name: str) -> str | None:
        query = "SELECT value FROM records WHERE name = ?"
        rows = self._call(self.reader, lambda db: db.execute(query, [name]).fetchall())
        return rows[0][0] if rows else None

    def page(self, after: str, prefix: str, most: int = PAGE) -> list[TableRow]:
        first = f"{after}\0" if after else prefix
        end = prefix[:-1] + chr(ord(prefix[-1]) + 1) if prefix else b""  # a blob is above all text
        query = f"SELECT * FROM records WHERE name >= ? AND name < ? ORDER BY name LIMIT {most:d}"
        return self._call(self.reader, lambda db: db.execute(query, [first, end]).fetchall())

    def change(
        self, names: Sequence[str], decide: Callable[[list[TableRow]], tuple[T, Changes]]
    ) -> T:
        query = f"SELECT * FROM records WHERE name IN ({','.join('?' * len(names))})"

        def transact(db: sqlite3.Connection) -> T:
            with db:
                db.execute("BEGIN IMMEDIATE")
                rows = db.execute(query, names).fetchall()
                result, changes = decide(rows)
                _store_changes(db, changes, {name: expires for name, _, expires in rows})
            return result

        if chance() * _ROWS_FOR_A_CHECKPOINT < (len(names) or PAGE):
            self._call(self.writer, self._checkpoint)
        return self._call(self.writer, transact)

    def persist(self) -> None:
        """Every commit outlasts its process. This one reaches the disk, and takes them along."""

        def commit_to_disk(db: sqlite3.Connection) -> None:
            db.execute("PRAGMA synchronous=FULL")
            try:
                with db:  # it rewrites the first page, and changes nothing
                    db.execute("BEGIN IMMEDIATE")
                    (version,) = db.execute("PRAGMA user_version").fetchone()
                    db.execute(f"PRAGMA user_version={version:d}")
            finally:
                db.execute("PRAGMA synchronous=NORMAL")

        self._call(self.writer, commit_to_disk)

    def scrub(self) -> None:
        """Deleted rows are overwritten in the file, but stay in its log until that is emptied."""

        def empty_the_log(db: sqlite3.Connection) -> bool:
            db.execute(f"PRAGMA busy_timeout={_LOCKED_FOR_A_SCRUB}")
            try:
                return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                db.execute("PRAGMA busy_timeout=0")

        if not any(self._call(self.writer, empty_the_log) for _ in range(_TRIES_TO_SCRUB)):
            logging.getLogger("tierline").warning(
                "%s is in use, so what was removed stays in its -wal file until later writes "
                "replace it.",
                self.file,
            )

    def _lay_out(self, db: sqlite3.Connection) -> None:
        if db.execute("PRAGMA journal_mode=WAL").fetchone() != ("wal",):
            raise StoreError(f"{self.file} has to be on a disk of this machine's own.")
        with db:
            db.execute("BEGIN IMMEDIATE")
            for statement in _SCHEMA:
                db.execute(statement)

    def _checkpoint(self, db: sqlite3.Connection) -> None:
        """Under the write lock, since up to SQLite 3.51.2 a write beside it can damage the file."""
        with db, self.reader.lock:
            db.execute("BEGIN IMMEDIATE")
            self.reader.get().execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def _call(
        self, connection: _Connection, work: Callable[[sqlite3.Connection], T], timeout: float = 0
    ) -> T:
        """SQLite's own waiting pauses ever longer, so a busy process could starve the others."""
        timeout, began = timeout or self._timeout, time.perf_counter()
        with connection.lock:
            version = None
            while True:
                try:
                    result = work(connection.get())
                    break
                except sqlite3.Error as error:
                    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                    if code not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL):
                        cause = _CAUSES.get(code, f"refused the call: {error}")
                        raise StoreError(f"The SQLite file {self.file} {cause}.") from error
                version = self._note_progress(connection, version)
                now = time.perf_counter()
                if now - max(began, self._last_answer) > timeout:
                    raise StoreBusy(f"Another program has locked {self.file} for {timeout:g} s.")
                if now - began > timeout * _TIMEOUTS_IN_A_QUEUE:
                    raise ProcessFull(f"Too many writes are waiting for {self.file}.")
                time.sleep(chance() * _LONGEST_PAUSE)
            if connection is self.writer:
                self._last_answer = time.perf_counter()
            return result

    def _note_progress(self, connection: _Connection, known: object) -> object:
        """While other processes are writing, the store is busy and not down."""
        with suppress(sqlite3.Error):
            version = connection.get().execute("PRAGMA data_version").fetchall()
            if known not in (None, version):
                self._last_answer = time.perf_counter()
            return version
        return known


def _store_changes(
    db: sqlite3.Connection, changes: Changes, expiries: dict[str, int | None]
) -> None:
    for name, value, expires in changes.put:
        if expiries.get(name, -1) == expires:
            db.execute(_UPDATE, [value, name])
        else:
            db.execute(_PUT, [name, value, expires])
    for name in changes.deleted:
        db.execute("DELETE FROM records WHERE name = ?", [name])
    if changes.expired_by is not None:
        db.execute(_SWEEP, [changes.expired_by])


# A fork's child may neither use nor close a connection, so none is open when one is made.
_open_files = WeakSet[SqliteFile]()
_held_for_the_fork: list[_Connection] = []
_inherited: list[sqlite3.Connection] = []


def _close_all() -> None:
    for connection in [each for file in list(_open_files) for each in (file.writer, file.reader)]:
        connection.lock.acquire()
        _held_for_the_fork.append(connection)
        connection.close()


def _release_all() -> None:
    held, _held_for_the_fork[:] = (
        _held_for_the_fork[::-1],
        [],
    )  # first, since another thread may be waiting to fork
    for connection in held:
        connection.lock.release()


if hasattr(os, "register_at_fork"):  # Windows does not fork
    os.register_at_fork(
        before=_close_all, after_in_parent=_release_all, after_in_child=_release_all
    )
