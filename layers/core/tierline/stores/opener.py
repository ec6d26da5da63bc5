"""From a store's URL to the store, importing only the one that is asked for."""

import re

from tierline.errors import SettingsError
from tierline.runtime import settings
from tierline.stores.base import Store

REQUEST_TIMEOUT = 0.5  # seconds for one call to the store, in front of a request


def configured_store(timeout: float = REQUEST_TIMEOUT, url: str | None = None) -> Store:
    url = url or settings.required(settings.STORE, "dynamodb://<table>")
    return open_store(url, settings.store_timeout(timeout))


def open_store(url: str, timeout: float) -> Store:
    if url == "memory://":
        from tierline.stores.memory import MemoryStore

        return MemoryStore.with_warning()
    if re.match(r"rediss?://|unix://(.*@)?/", url):
        try:
            from tierline.stores.redis import RedisStore
        except ModuleNotFoundError:
            from tierline.runtime.extras import missing_extra

            raise SettingsError(f"The store needs redis-py. {missing_extra('redis')}") from None
        return RedisStore(url, timeout)
    if table := table_name(url):
        from tierline.stores.dynamodb import DynamoDBStore

        return DynamoDBStore(table, timeout)
    # The URL stays out of the message: it may hold a password.
    raise SettingsError(
        "The store (TIERLINE_STORE) must be dynamodb://<table>, redis://<host>, "
        "unix:///<path to a Redis socket> or memory://."
    )


def table_name(url: str) -> str | None:
    match = re.fullmatch(r"dynamodb://([A-Za-z0-9_.-]{3,255})/?", url)
    return match[1] if match else None
