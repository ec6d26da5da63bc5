"""The calls to Redis, and what its errors mean."""

import queue
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import redis

from tierline.counting.counter import Counter, CounterKey
from tierline.errors import StoreBusy, StoreError, StoreUnavailable
from tierline.stores.base import Document, Save, Step, Written
from tierline.stores.redis import values
from tierline.stores.redis.connecting import connect

_PAGE = 1000


class RedisStore:
    kind = "redis"

    def __init__(self, url: str, timeout: float) -> None:
        self._redis, self._prefix = connect(url, timeout)
        # redis-py loads the script again if the server has forgotten it.
        source = files(__package__).joinpath("write.lua").read_text(encoding="utf-8")
        self._script = self._redis.register_script(source)

    def write(self, writes: Sequence[Step]) -> Written:
        keys = [write.name if isinstance(write, Save) else write.key.name for write in writes]
        applied, *stored = self._run(keys, [values.write_argument(write) for write in writes])
        counters = {
            key: values.counter_from(value)
            for key, write, value in zip(keys, writes, stored, strict=True)
            if not isinstance(write, Save)
        }
        return Written(bool(applied), counters)

    def read(self, key: CounterKey) -> Counter:
        return values.counter_from(self._get(key.name))

    def scan(
        self, prefixes: Sequence[str], segment: int = 0, segments: int = 1
    ) -> Iterator[list[tuple[str, Counter]]]:
        for prefix in prefixes[segment::segments]:
            yield from self._pages(prefix)

    def load(self, key: str) -> Document:
        return values.document_from(self._get(key))

    def touch(self, key: str, now: int) -> Document:
        return values.document_from(self._run([key], [values.touch_argument(now)])[1])

    def delete(self, key: str) -> None:
        with _translated():
            self._redis.delete(self._prefix + key)

    def _pages(self, prefix: str) -> Iterator[list[tuple[str, Counter]]]:
        pattern = re.sub(r"[\\*?\[\]]", r"\\\g<0>", self._prefix + prefix) + "*"
        cursor = 0
        seen: set[bytes] = set()  # SCAN may return a key twice
        while True:
            with _translated():
                cursor, found = self._redis.scan(cursor, pattern, _PAGE)
                keys = list(set(found) - seen)
                stored = self._redis.mget(keys) if keys else []
            seen.update(keys)
            yield [
                (key.decode().removeprefix(self._prefix), values.counter_from(value))
                for key, value in zip(keys, stored, strict=True)
            ]
            if cursor == 0:
                return

    def _run(self, keys: Sequence[str], arguments: Sequence[str]) -> list[Any]:
        keys = [self._prefix + key for key in keys]
        with _translated():
            return list(self._script(keys, arguments))

    def _get(self, key: str) -> bytes | None:
        with _translated():
            value: bytes | None = self._redis.get(self._prefix + key)
        return value


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError) as error:
        if isinstance(error.__context__, queue.Empty):
            raise StoreBusy("every connection to Redis is in use") from error
        raise StoreUnavailable(f"Redis did not answer: {error}") from error
    except redis.RedisError as error:
        raise StoreError(f"Redis refused the call: {error}") from error
