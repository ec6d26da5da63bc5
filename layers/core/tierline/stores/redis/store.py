"""The store's work, as calls to Redis."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

from tierline.counting.counter import Counter, CounterKey
from tierline.counting.writes import Replace
from tierline.runtime.clock import Expiry
from tierline.stores import json_form
from tierline.stores.base import Document, Record, Save, Step, Written, name_of
from tierline.stores.redis import arguments
from tierline.stores.redis.client import RedisClient, ScriptUnknown
from tierline.stores.redis.durability import Durability

_PAGE = 1000
_NAME = re.compile(rb"(?:[a-z0-9_-]+|quota:[^#]+)#")  # how each of tierline's names starts
_WITH_TTL = """
local found = {}
for i, key in ipairs(KEYS) do found[i] = { redis.call("GET", key), redis.call("PTTL", key) } end
return found
"""
_SET_ALL = """
for i, key in ipairs(KEYS) do
  redis.call("SET", key, ARGV[2 * i - 1])
  if ARGV[2 * i] ~= "" then redis.call("PEXPIRE", key, ARGV[2 * i]) end
end
"""


class RedisStore:
    joins_writes = True
    may_serve_a_stack = False

    def __init__(self, url: str, timeout: float) -> None:
        self.client = RedisClient(url, timeout)
        self._call, self._prefix = self.client.call, self.client.prefix
        self._script = files(__package__).joinpath("write.lua").read_bytes()
        self._script_id = hashlib.sha1(self._script, usedforsecurity=False).hexdigest()
        durability = Durability(self.client)
        self.why_it_may_forget, self.persist = durability.why_it_may_forget, durability.persist

    def write(self, writes: Sequence[Step]) -> Written:
        keys = list(map(name_of, writes))
        applied, *stored = self._run(keys, list(map(arguments.write_argument, writes)))
        counters = {}
        for key, write, value in zip(keys, writes, stored, strict=True):
            if applied and isinstance(write, Replace):
                counters[key] = write.counter
            elif not isinstance(write, Save):
                counters[key] = json_form.counter_from(value)
        return Written(bool(applied), counters)

    def read(self, key: CounterKey) -> Counter:
        return json_form.counter_from(self._call("GET", self._prefix + key.name))

    def scan(
        self, prefixes: Sequence[str], segment: int = 0, segments: int = 1
    ) -> Iterator[list[tuple[str, Counter]]]:
        for prefix in prefixes[segment::segments]:
            for names, keys in self._pages(prefix):
                stored = map(json_form.counter_from, self._call("MGET", *keys))
                yield [pair for pair in zip(names, stored, strict=True) if pair[1].revision]

    def load(self, key: str) -> Document:
        return json_form.document_from(self._call("GET", self._prefix + key))

    def touch(self, key: str, now: int) -> Document:
        return json_form.document_from(self._run([key], [arguments.touch_argument(now)])[1])

    def delete(self, key: str) -> None:
        self._call("DEL", self._prefix + key)

    def records(self, prefixes: Sequence[str], now: int) -> Iterator[list[Record]]:
        for prefix in prefixes:
            for names, keys in self._pages(prefix, may_repeat=True):
                found = self._call("EVAL", _WITH_TTL, len(keys), *keys)
                yield [
                    Record(name, json_form.value_from(json.loads(text)), _expiry(ttl, now))
                    for name, (text, ttl) in zip(names, found, strict=True)
                    if text
                ]

    def restore(self, records: Sequence[Record], now: int) -> None:
        values = []
        for _, value, expires in records:
            ttl = "" if expires is None else str(Expiry.of(expires, now).ttl)
            values += [json_form.compact(json_form.fields_of(value)), ttl]
        keys = [self._prefix + record.name for record in records]
        self._call("EVAL", _SET_ALL, len(keys), *keys, *values)

    def _pages(
        self, prefix: str, may_repeat: bool = False
    ) -> Iterator[tuple[list[str], list[bytes]]]:
        """Names, with their keys. SCAN may return one twice, and preventing that takes memory."""
        pattern = re.sub(r"[\\*?\[\]]", r"\\\g<0>", self._prefix + prefix) + "*"
        cursor = None
        seen: set[bytes] = set()
        while cursor != b"0":
            cursor, found = self._call("SCAN", cursor or 0, "MATCH", pattern, "COUNT", _PAGE)
            keys = [key for key in set(found) - seen if self._is_ours(key)]
            seen.update(() if may_repeat else keys)
            if keys:
                yield [key.decode().removeprefix(self._prefix) for key in keys], keys

    def _is_ours(self, key: bytes) -> bool:
        """Another app's prefix may start with this one, or this one may be empty."""
        return bool(_NAME.match(key, len(self._prefix.encode())))

    def _run(self, keys: Sequence[str], writes: list[json_form.Fields]) -> Any:
        rest = str(len(keys)), *map(self._prefix.__add__, keys), arguments.script_argument(writes)
        try:
            return self._call("EVALSHA", self._script_id, *rest)
        except ScriptUnknown:
            self._call("SCRIPT", "LOAD", self._script)
            return self._call("EVALSHA", self._script_id, *rest)


def _expiry(ttl: int, now: int) -> int | None:
    return None if ttl < 0 else now + ttl
