"""Calls to PostgreSQL: a pool that outlasts restarts and forks, and what its errors mean.

Each call is plain text in one round trip, with nothing prepared and nothing left set, so it works
behind a transaction pooler.
"""

import os
import selectors
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import pq
from psycopg_pool import ConnectionPool, PoolTimeout

from tierline.errors import CallerTooFast, ProcessFull, StoreBusy, StoreError, StoreUnavailable
from tierline.runtime.background import close_at_exit, start_afresh_after_a_fork
from tierline.stores.sql.postgres_url import PostgresUrl

RawRows = list[list[Any]]  # of bytes, or None

_GONE = ("08", "57P", "25006", "25P03", "53300")  # or demoted, or with no connection to spare
_NO_TABLE = ("42P01", "3F000")
_LOCK_TIMEOUT = "55P03"
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # one system call each


class TableMissing(StoreError):
    """The database was empty, or down, when the store was opened."""


class PostgresClient:
    def __init__(self, url: PostgresUrl, timeout: float) -> None:
        self._url = url
        self._timeout = timeout
        self._pool: ConnectionPool[Any] | None = None
        self._process = 0
        self._last_answer = 0.0
        self._last_refusal = ""
        close_at_exit(self)  # or the pool would hold the exit up, waiting for its threads
        start_afresh_after_a_fork(self)

    def start_afresh(self) -> None:
        self._lock = threading.Lock()

    @contextmanager
    def connection(self) -> Iterator[pq.abc.PGconn]:
        """It raises StoreError for psycopg's errors. An open transaction ends with it."""
        pool = self._own_pool()
        try:
            connection = pool.getconn(self._timeout)
            try:
                yield connection.pgconn
            finally:
                if connection.pgconn.transaction_status != pq.TransactionStatus.IDLE:
                    connection.close()  # a rollback could wait for good
                pool.putconn(connection)
        except psycopg.Error as error:
            raise self._meaning_of(error, pool) from None

    def run(self, connection: pq.abc.PGconn, statements: str) -> RawRows:
        """The last one's rows. psycopg's own calls have no time-out, so this uses libpq's."""
        deadline, rows, failure = time.perf_counter() + self._timeout, [], None
        connection.send_query(statements.encode())
        while connection.flush():
            _wait_for(connection, deadline, is_sending=True)
        while True:
            while connection.is_busy():
                _wait_for(connection, deadline)
            if (result := connection.get_result()) is None:
                break
            if result.status == pq.ExecStatus.FATAL_ERROR:
                failure = failure or psycopg.errors.error_from_result(result)
            columns = range(result.nfields)
            rows = [[result.get_value(row, n) for n in columns] for row in range(result.ntuples)]
        if failure:
            if connection.transaction_status == pq.TransactionStatus.INERROR:
                self.run(connection, "ROLLBACK")
            raise failure
        self._last_answer = time.perf_counter()
        return rows

    def close(self) -> None:
        with self._lock:
            pool, self._pool = self._pool, None
        if pool and self._process == os.getpid():
            pool.close(timeout=self._timeout)

    def _own_pool(self) -> ConnectionPool[Any]:
        """Made by the first call in each process, since a fork takes no threads along."""
        with self._lock:
            if self._pool and self._process != os.getpid():
                _inherited.append(self._pool)  # closing it would end the parent's connections
                self._pool = None
            if self._pool is None:
                self._process, self._pool = os.getpid(), self._new_pool()
            return self._pool

    def _new_pool(self) -> ConnectionPool[Any]:
        client = self

        class Connection(psycopg.Connection[Any]):
            @classmethod
            def connect(cls, *args: Any, **options: Any) -> Any:
                """The pool only says that it has no connection, and not why."""
                try:
                    connection = super().connect(*args, **options)
                except psycopg.Error as error:
                    client.note_refusal(error)
                    raise
                client.note_refusal("")
                return connection

        return ConnectionPool(
            connection_class=Connection,
            kwargs={**self._url.options, "autocommit": True},
            min_size=0,
            max_size=self._url.most_connections,
            max_idle=60,
            reconnect_timeout=0,  # the next call tries again, where the pool would wait ever longer
            name="tierline",
            open=True,
        )

    def note_refusal(self, cause: object) -> None:
        self._last_refusal = self._url.without_password(cause)

    def _meaning_of(self, error: psycopg.Error, pool: ConnectionPool[Any]) -> StoreError:
        text, state = self._url.without_password(error), error.sqlstate or ""
        if isinstance(error, PoolTimeout):
            if time.perf_counter() - self._last_answer < self._timeout:
                return ProcessFull("every connection to PostgreSQL is in use")
            cause = self._last_refusal or f"It did not answer within {self._timeout:g} s."
            return StoreUnavailable(f"PostgreSQL gave no connection. {cause}")
        if state.startswith(_GONE) or (not state and isinstance(error, psycopg.OperationalError)):
            pool.drain()  # the others have probably gone too, or lead to an old primary
            return StoreUnavailable(f"PostgreSQL did not take the call: {text}")
        if state == _LOCK_TIMEOUT:
            return CallerTooFast("one caller's rows in PostgreSQL stayed locked")
        if state.startswith("40"):  # it was rolled back, and may go through the next time
            return StoreBusy(f"PostgreSQL undid the call: {text}")
        kind = TableMissing if state in _NO_TABLE else StoreError
        return kind(f"PostgreSQL refused the call: {text}")


def _wait_for(connection: pq.abc.PGconn, deadline: float, is_sending: bool = False) -> None:
    events = selectors.EVENT_READ | selectors.EVENT_WRITE * is_sending
    with _Selector() as selector:
        selector.register(connection.socket, events)
        if not selector.select(max(0, deadline - time.perf_counter())):
            raise psycopg.OperationalError("no answer in time")
    connection.consume_input()


_inherited: list[ConnectionPool[Any]] = []
