"""Calls to a Redis that can run one script over any keys, and what its errors mean."""

import queue
import time
from functools import partial
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError, NoScriptError
from redis.retry import Retry

from tierline.errors import ProcessFull, SettingsError, StoreBusy, StoreError, StoreUnavailable

DEFAULT_PREFIX = "tierline:"
_CONNECTIONS = 64  # more than the ASGI middleware has threads

# What a server says that is no longer the primary. Redis 6 wraps these in a script's error.
_DEMOTED = ("READONLY", "MASTERDOWN", "read only replica")


class _ClusterMode(redis.ResponseError):
    def __init__(self) -> None:
        super().__init__(
            "The Redis server is in cluster mode, as ElastiCache Serverless always is, and cannot "
            "count a quota and a rate in one step. Use a server with cluster mode off, or DynamoDB."
        )


class ScriptUnknown(StoreBusy):
    """The server has restarted, or has forgotten its scripts."""


class RedisClient:
    def __init__(self, url: str, timeout: float) -> None:
        self.pool, self.prefix, self.is_lossy = _pool_for(url, timeout)
        self.was_up_at_first = _try_once(self.pool)
        self.timeout = timeout
        self._last_answer = time.monotonic()
        self._used: set[Any] = set()
        self._suspect: set[Any] = set()  # connections from before the latest fault

    def call(self, *command: str | bytes | int) -> Any:
        try:
            connection = self.pool.get_connection()
            try:
                self._used.add(connection)
                if connection in self._suspect:
                    self._suspect.discard(connection)
                    connection.disconnect()
                connection.send_command(*command)
                answer = connection.read_response()
            except BaseException as error:
                if not isinstance(error, redis.ResponseError):  # or the next call gets this answer
                    connection.disconnect()
                raise
            finally:
                self.pool.release(connection)
        except redis.RedisError as error:
            raise self._meaning_of(error) from error
        self._last_answer = time.monotonic()
        return answer

    def _meaning_of(self, error: redis.RedisError) -> Exception:
        if isinstance(error, NoScriptError):
            return ScriptUnknown("Redis has forgotten the script")
        is_answering = time.monotonic() - self._last_answer < self.timeout
        if isinstance(error.__context__, queue.Empty) and is_answering:
            return ProcessFull("every connection to Redis is in use")
        is_lost = isinstance(error, redis.ConnectionError | redis.TimeoutError)
        is_demoted = isinstance(error, ClusterDownError | redis.ReadOnlyError)
        if is_lost or is_demoted or any(sign in str(error) for sign in _DEMOTED):
            # After a failover the old primary keeps its connections. New ones reach the new one.
            self._suspect = set(self._used)
            return StoreUnavailable(f"Redis did not take the call: {error}")
        return StoreError(f"Redis refused the call: {error}")


def _pool_for(url: str, timeout: float) -> tuple[Any, str, bool]:
    """With the prefix of the keys, and whether the owner accepts that the server forgets."""
    try:
        options = parse_url(url)  # type: ignore[no-untyped-call]
        prefix = options.pop("prefix", DEFAULT_PREFIX)
        is_lossy = {"true": True, "false": False}[options.pop("lossy", "false").lower()]
        defaults: dict[str, Any] = {
            "max_connections": _CONNECTIONS,
            "timeout": timeout,
            "socket_connect_timeout": timeout * 0.6,
            "socket_timeout": timeout,
            "retry": Retry(NoBackoff(), 0),
            "redis_connect_func": partial(_greet, prefix=prefix),
        }
        # A spike waits for a connection, where redis-py's usual pool would refuse it one.
        pool = redis.BlockingConnectionPool(**defaults | options)  # type: ignore[no-untyped-call]
        pool.connection_class(**pool.connection_kwargs)  # only this checks the options
    except (KeyError, ValueError, TypeError, redis.RedisError):
        raise SettingsError(
            "The Redis URL must be redis://[:password@]host:port/db or unix:///path/to/socket, "
            "with no options but prefix, lossy=true and those that redis-py knows."
        ) from None
    return pool, prefix, is_lossy


def _try_once(pool: Any) -> bool:
    trial = pool.connection_class(**pool.connection_kwargs)
    try:
        trial.connect()
    except _ClusterMode as error:
        raise SettingsError(str(error)) from None
    except redis.RedisError:
        return False  # An app may start before its server. Each call reports what is still wrong.
    finally:
        trial.disconnect()
    return True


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
