"""From a URL to a client, for a server that can run one script over any keys."""

from functools import partial
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError
from redis.retry import Retry

from tierline.errors import SettingsError

DEFAULT_PREFIX = "tierline:"


class _ClusterMode(redis.ResponseError):
    def __init__(self) -> None:
        super().__init__(
            "The Redis server is in cluster mode, as ElastiCache Serverless always is, and cannot "
            "count a quota and a rate in one step. Use a server with cluster mode off, or DynamoDB."
        )


def connect(url: str, timeout: float) -> tuple[Any, str]:
    """The client, and the prefix of its keys."""
    try:
        options = parse_url(url)  # type: ignore[no-untyped-call]
        prefix = options.pop("prefix", DEFAULT_PREFIX)
        defaults: dict[str, Any] = {
            "timeout": timeout,
            "socket_connect_timeout": timeout * 0.6,
            "socket_timeout": timeout,
            "retry": Retry(NoBackoff(), 0),
            "redis_connect_func": partial(_greet, prefix=prefix),
        }
        # A spike waits for a connection, where redis-py's usual pool would refuse it one.
        pool = redis.BlockingConnectionPool(**defaults | options)  # type: ignore[no-untyped-call]
        trial = pool.connection_class(**pool.connection_kwargs)  # only this checks the options
    except (ValueError, TypeError, redis.RedisError):
        raise SettingsError(
            "The Redis URL must be redis://[:password@]host:port/db or unix:///path/to/socket, "
            "with no options but prefix and those that redis-py knows."
        ) from None
    try:
        trial.connect()
    except _ClusterMode as error:
        raise SettingsError(str(error)) from None
    except redis.RedisError:
        pass  # An app may start before its server. Each call reports what is still wrong then.
    finally:
        trial.disconnect()
    return redis.Redis.from_pool(pool), prefix


def _greet(connection: Any, prefix: str) -> None:
    """Tries each new connection with a script over two slots, as INFO is often forbidden."""
    keys = [prefix.replace("{", "") + name for name in "ab"]  # braces would pick one slot for both
    try:
        connection.on_connect()
    except redis.ResponseError as error:  # a cluster has no database but 0
        if "cluster mode" in str(error):
            raise _ClusterMode from None
        raise
    try:
        connection.send_command("EVAL", "return 1", len(keys), *keys)
        connection.read_response()
    except (ClusterCrossSlotError, ClusterDownError, AskError):
        raise _ClusterMode from None
    except redis.ResponseError:
        pass  # EVAL may be forbidden where the store's own script is not
