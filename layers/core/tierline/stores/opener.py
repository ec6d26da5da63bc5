"""From a store's URL to the store, importing only the one that is asked for."""

import os
import re
from contextlib import AbstractContextManager
from pathlib import Path

from tierline.errors import SettingsError
from tierline.runtime import settings
from tierline.stores.base import Store

REQUEST_TIMEOUT = 0.5  # seconds for one call to the store, in front of a request
DEFAULT_FILE = "tierline.db"  # beside the policy

_SQLITE = "sqlite:///"
_REDIS = re.compile(r"rediss?://|unix://(.*@)?/")
_PASSING_DISKS = {"AWS_LAMBDA_FUNCTION_NAME": "Lambda", "DYNO": "Heroku", "K_SERVICE": "Cloud Run"}


def configured_store(timeout: float = REQUEST_TIMEOUT, url: str | None = None) -> Store:
    url = url or settings.required(settings.STORE, "dynamodb://<table>")
    return open_store(url, settings.store_timeout(timeout))


def default_url(policy_file: str | os.PathLike[str]) -> str:
    """Raises SettingsError where the disk is known not to last, or cannot be written."""
    file = Path(policy_file).absolute().with_name(DEFAULT_FILE)
    fix = f"Set {settings.STORE} to a postgresql://, redis:// or dynamodb:// URL"
    if host := next((name for mark, name in _PASSING_DISKS.items() if mark in os.environ), None):
        raise SettingsError(f"There is no default store, as a file does not last on {host}. {fix}.")
    if not os.access(file.parent, os.W_OK):
        raise SettingsError(
            f"There is no default store, as {file.parent} cannot be written. "
            f"{fix}, or to sqlite:////<path to a file>."
        )
    return f"{_SQLITE}{file}"


def open_store(url: str, timeout: float) -> Store:
    check_url(url)
    if url == "memory://":
        from tierline.stores.memory import MemoryStore

        return MemoryStore.with_warning()
    if (file := sqlite_file(url)) is not None:
        from tierline.stores.sql.sqlite import SqliteFile
        from tierline.stores.sql.store import SqlStore

        return SqlStore(SqliteFile(file, timeout))
    if is_postgres(url):
        with needing_driver("psycopg", "postgres"):
            from tierline.stores.sql.postgres import Postgres
        from tierline.stores.sql.store import SqlStore

        return SqlStore(Postgres(url, timeout))
    if _REDIS.match(url):
        with needing_driver("redis-py", "redis"):
            from tierline.stores.redis import RedisStore
        return RedisStore(url, timeout)
    from tierline.stores.dynamodb import DynamoDBStore

    return DynamoDBStore(table_name(url) or "", timeout)


def check_url(url: str) -> None:
    """Raises SettingsError unless it names a kind of store. Nothing is opened."""
    is_sql = sqlite_file(url) is not None or is_postgres(url)
    if url == "memory://" or is_sql or _REDIS.match(url) or table_name(url):
        return
    # The URL stays out of the message: it may hold a password.
    raise SettingsError(
        "The store (TIERLINE_STORE) must be sqlite:///<file>, postgresql://<host>/<database>, "
        "redis://<host>, unix:///<path to a Redis socket>, dynamodb://<table> or memory://."
    )


def needing_driver(library: str, extra: str) -> AbstractContextManager[None]:
    from tierline.runtime.extras import needing_extra

    return needing_extra(extra, "The store", library)


def sqlite_file(url: str) -> str | None:
    return url.removeprefix(_SQLITE) if url.startswith(_SQLITE) else None


def is_postgres(url: str) -> bool:
    """SQLAlchemy's spelling names a driver too."""
    return bool(re.match(r"postgres(ql)?(\+\w+)?://", url))


def table_name(url: str) -> str | None:
    match = re.fullmatch(r"dynamodb://([A-Za-z0-9_.-]{3,255})/?", url)
    return match[1] if match else None
