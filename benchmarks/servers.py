"""An empty store of each kind that runs on this machine, set up to keep what it is given."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from tests.support.postgres import PostgresServer
from tests.support.servers import RedisServer


@contextmanager
def sqlite_url() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        yield f"sqlite:///{folder}/tierline.db"


@contextmanager
def postgres_url() -> Iterator[str]:
    with PostgresServer(settings=()) as server:  # so each commit waits for the disk
        yield server.url


@contextmanager
def redis_url() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, RedisServer(folder) as server:
        yield server.url


STORES = {"SQLite": sqlite_url, "PostgreSQL": postgres_url, "Redis": redis_url}
