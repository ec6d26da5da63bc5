"""The store's work, as calls to Redis."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from importlib.resources import files
from typing import Any

from tierline.counting.counter import Counter, CounterKey
from tierline.counting.stored_keys import COUNTER_PREFIXES, HISTORY, history_parts
from tierline.counting.writes import Replace
from tierline.identity.callers import ORG
from tierline.runtime.clock import Expiry
from tierline.runtime.retries import NO_RETRIES, Retries
from tierline.stores import json_form, mentions
from tierline.stores.base import (
    Counters,
    Document,
    Record,
    Save,
    Step,
    Written,
    book_prefix,
    is_of_days,
    name_of,
)
from tierline.stores.redis import arguments
from tierline.stores.redis.client import RedisClient, ScriptUnknown
from tierline.stores.redis.durability import Durability

_PAGE = 1000
_NAME = re.compile(rb"(?:[a-z0-9_-]+|quota:[^#]+)#")  # how each of tierline's names starts
_KEYS_FOR_A_CALL = 100  # where each may be a hash of many rows
_WITH_TTL = """
local found = {}
for i, key in ipairs(KEYS) do
  local is_hash = redis.call("TYPE", key).ok == "hash"
  found[i] = { redis.call(is_hash and "HGETALL" or "GET", key), redis.call("PTTL", key) }
end
return found
"""
_SET_ALL = """
for i, key in ipairs(KEYS) do
  local field, value, ttl = unpack(ARGV, 3 * i - 2, 3 * i)
  if field == "" then redis.call("SET", key, value) else redis.call("HSET", key, field, value) end
  if ttl ~= "" then redis.call("PEXPIRE", key, ttl) end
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
        verdict, *stored = self._run_script(keys, list(map(arguments.write_argument, writes)))
        applied, counters = verdict == "1", {}
        for key, write, value in zip(keys, writes, stored, strict=True):
            if applied and isinstance(write, Replace):
                counters[key] = write.counter
            elif not isinstance(write, Save) and (value or not applied):
                counters[key] = json_form.counter_from(value or None)
        return Written(applied, counters)

    def read(self, key: CounterKey) -> Counter:
        return json_form.counter_from(self._call_on_record(key.name, "GET"))

    def scan(
        self, prefixes: Sequence[str], segment: int = 0, segments: int = 1
    ) -> Iterator[Counters]:
        for prefix in prefixes[segment::segments]:
            for names, keys in self._pages(_escaped(prefix) + "*"):
                stored = map(json_form.counter_from, self._call("MGET", *keys))
                yield [pair for pair in zip(names, stored, strict=True) if pair[1].revision]

    def load(self, key: str) -> Document:
        return json_form.document_from(self._call("GET", self._prefix + key))

    def touch(self, key: str, now: int) -> Document:
        return json_form.document_from(
            self._run_script([key], [arguments.touch_argument(now)])[1] or None
        )

    def delete(self, key: str) -> None:
        self._call_on_record(key, "DEL")

    def records(
        self, prefixes: Sequence[str], now: int, retries: Retries = NO_RETRIES
    ) -> Iterator[list[Record]]:
        for prefix in prefixes:
            for names, _ in self._pages(_escaped(prefix) + "*", may_repeat=True, retries=retries):
                yield from self._records(names, now, retries)

    def restore(self, records: Sequence[Record], now: int) -> None:
        keys, values = [], []
        for name, value, expires in records:
            key, field = _place_of(name)
            ttl = "" if expires is None else str(Expiry.of(expires, now).ttl)
            keys.append(self._prefix + key)
            values += [field, json_form.compact(json_form.fields_of(value)), ttl]
        self._call("EVAL", _SET_ALL, len(keys), *keys, *values)

    def history(self, book: str | None, first: date, last: date) -> Iterator[Counters]:
        if book:
            days = (first + timedelta(days=n) for n in range((last - first).days + 1))
            pages: Iterable[list[str]] = [[f"{book_prefix(book)}{day}" for day in days]]
        else:
            month = str(first)[:7] if str(first)[:7] == str(last)[:7] else ""
            found = (names for names, _ in self._pages(f"{HISTORY}*#{month}*"))
            pages = ([n for n in names if is_of_days(f"{n}#", first, last)] for names in found)
        for names in pages:
            for page in self._records(names, now=0):
                yield [(name, value) for name, value, _ in page if isinstance(value, Counter)]

    def mentioning(self, accounts: Collection[str], now: int) -> Iterator[list[Record]]:
        """Redis matches the names, so few values have to be fetched."""
        for pattern in [f"*#{ORG}*", *(f"*#{_escaped(account)}" for account in accounts)]:
            ours = mentions.OF_ORGANISATIONS if pattern == f"*#{ORG}*" else COUNTER_PREFIXES
            for names, _ in self._pages(pattern):
                pages = self._records([name for name in names if name.startswith(ours)], now)
                yield from mentions.mentioning(accounts, pages)

    def scrub(self) -> None:
        """Redis does that when it next rewrites its files."""

    def _call_on_record(self, name: str, command: str) -> Any:
        key, field = _place_of(name)
        if field:
            return self._call(f"H{command}", self._prefix + key, field)
        return self._call(command, self._prefix + key)

    def _records(
        self, names: list[str], now: int, retries: Retries = NO_RETRIES
    ) -> Iterator[list[Record]]:
        for start in range(0, len(names), _KEYS_FOR_A_CALL):
            batch = names[start : start + _KEYS_FOR_A_CALL]
            keys = [self._prefix + name for name in batch]
            found = retries.run(partial(self._call, "EVAL", _WITH_TTL, len(keys), *keys))
            yield [
                Record(name, json_form.value_from(json.loads(text)), _expiry(ttl, now))
                for key, (value, ttl) in zip(batch, found, strict=True)
                for name, text in _texts_in(key, value)
            ]

    def _pages(
        self, pattern: str, may_repeat: bool = False, retries: Retries = NO_RETRIES
    ) -> Iterator[tuple[list[str], list[bytes]]]:
        """Names, with their keys. SCAN may return one twice, and preventing that takes memory."""
        pattern, cursor = _escaped(self._prefix) + pattern, None
        seen: set[bytes] = set()
        while cursor != b"0":
            scan = partial(self._call, "SCAN", cursor or 0, "MATCH", pattern, "COUNT", _PAGE)
            cursor, found = retries.run(scan)
            keys = [key for key in set(found) - seen if self._is_ours(key)]
            seen.update(() if may_repeat else keys)
            if keys:
                yield [key.decode().removeprefix(self._prefix) for key in keys], keys

    def _is_ours(self, key: bytes) -> bool:
        """Another app's prefix may start with this one, or this one may be empty."""
        return bool(_NAME.match(key, len(self._prefix.encode())))

    def _run_script(self, names: Sequence[str], writes: list[json_form.Fields]) -> list[str]:
        keys = list(names)
        for place, name in enumerate(names):
            if name.startswith(HISTORY):
                keys[place], writes[place]["field"] = _place_of(name)
        rest = str(len(keys)), *map(self._prefix.__add__, keys), arguments.script_argument(writes)
        try:
            answer: bytes = self._call("EVALSHA", self._script_id, *rest)
        except ScriptUnknown:
            self._call("SCRIPT", "LOAD", self._script)
            answer = self._call("EVALSHA", self._script_id, *rest)
        return answer.decode().split("\n")


def _place_of(name: str) -> tuple[str, str]:
    """Its key, and its field there. One book's rows of one day share a hash."""
    if not name.startswith(HISTORY):
        return name, ""
    entry = history_parts(name)[2]
    return name.removesuffix(f"#{entry}"), entry


def _texts_in(key: str, value: list[bytes] | bytes | None) -> list[tuple[str, bytes]]:
    """By name: the rows of a hash, or the one value of any other key."""
    if isinstance(value, list):
        return [(f"{key}#{f.decode()}", v) for f, v in zip(value[::2], value[1::2], strict=True)]
    return [(key, value)] if value else []


def _escaped(text: str) -> str:
    return re.sub(r"[\\*?\[\]]", r"\\\g<0>", text)


def _expiry(ttl: int, now: int) -> int | None:
    return None if ttl < 0 else now + ttl
