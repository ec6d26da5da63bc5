"""The store's work, as calls to Redis."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

from tierline.counting.counter import Counter, CounterKey
from tierline.counting.writes import Replace
from tierline.stores.base import Document, Save, Step, Written
from tierline.stores.redis import values
from tierline.stores.redis.client import RedisClient, ScriptUnknown

_PAGE = 1000


class RedisStore:
    joins_writes = True
    may_serve_a_stack = False

    def __init__(self, url: str, timeout: float) -> None:
        self.client = RedisClient(url, timeout)
        self._call, self._prefix = self.client.call, self.client.prefix
        self._script = files(__package__).joinpath("write.lua").read_bytes()
        self._script_id = hashlib.sha1(self._script, usedforsecurity=False).hexdigest()

    def write(self, writes: Sequence[Step]) -> Written:
        keys = [write.name if isinstance(write, Save) else write.key.name for write in writes]
        applied, *stored = self._run(keys, list(map(values.write_argument, writes)))
        counters = {}
        for key, write, value in zip(keys, writes, stored, strict=True):
            if applied and isinstance(write, Replace):
                counters[key] = write.counter
            elif not isinstance(write, Save):
                counters[key] = values.counter_from(value)
        return Written(bool(applied), counters)

    def read(self, key: CounterKey) -> Counter:
        return values.counter_from(self._call("GET", self._prefix + key.name))

    def scan(
        self, prefixes: Sequence[str], segment: int = 0, segments: int = 1
    ) -> Iterator[list[tuple[str, Counter]]]:
        for prefix in prefixes[segment::segments]:
            yield from self._pages(prefix)

    def load(self, key: str) -> Document:
        return values.document_from(self._call("GET", self._prefix + key))

    def touch(self, key: str, now: int) -> Document:
        return values.document_from(self._run([key], [values.touch_argument(now)])[1])

    def delete(self, key: str) -> None:
        self._call("DEL", self._prefix + key)

    def _pages(self, prefix: str) -> Iterator[list[tuple[str, Counter]]]:
        pattern = re.sub(r"[\\*?\[\]]", r"\\\g<0>", self._prefix + prefix) + "*"
        cursor = b"0"
        seen: set[bytes] = set()  # SCAN may return a key twice
        while True:
            cursor, found = self._call("SCAN", cursor, "MATCH", pattern, "COUNT", _PAGE)
            keys = list(set(found) - seen)
            stored = self._call("MGET", *keys) if keys else []
            seen.update(keys)
            yield [
                (key.decode().removeprefix(self._prefix), values.counter_from(value))
                for key, value in zip(keys, stored, strict=True)
            ]
            if cursor == b"0":
                return

    def _run(self, keys: Sequence[str], writes: list[values.Fields]) -> Any:
        arguments = str(len(keys)), *map(self._prefix.__add__, keys), values.script_argument(writes)
        try:
            return self._call("EVALSHA", self._script_id, *arguments)
        except ScriptUnknown:
            self._call("SCRIPT", "LOAD", self._script)
            return self._call("EVALSHA", self._script_id, *arguments)
