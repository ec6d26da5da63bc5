"""A row of history, and the write that adds to it.

A row is a counter: `used` has its units, and `granted` the part of them that credits paid. Its key
is made of digests, so that a receipt can carry it, and only its `facts` name anybody.
"""

import hashlib
import json
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from tierline.counting import stored_keys
from tierline.counting.counter import Counter, CounterKey
from tierline.counting.writes import Adjust, new_write_id
from tierline.policy import Policy
from tierline.runtime.clock import DAY, Expiry
from tierline.stores import Store

DAYS_RECORDED = "days"  # a book with a row for each day on which anything was recorded

_IDS_KEPT = 16  # where a row's own write ids have to tell what became of a lost reply


class Facts(NamedTuple):
    caller: str
    route: str | None
    quota: str | None
    user: str | None
    key_id: str | None

    @classmethod
    def read(cls, text: str) -> "Facts":
        return cls(*map(json.loads(text).get, cls._fields))


class Row(NamedTuple):
    name: str
    facts: str | None = None  # an amendment has none, so it brings no forgotten name back

    @property
    def day(self) -> str:
        return stored_keys.history_parts(self.name)[1]


class Figures(NamedTuple):
    requests: int
    units: int
    credits: int

    @classmethod
    def of(cls, row: Counter) -> "Figures":
        return cls(row.requests, row.used, row.granted)


@lru_cache(maxsize=4096)
def row_of(day: str, facts: Facts) -> Row:
    what = _digest(ascii([facts.route, facts.quota, facts.key_id]))
    member = _digest(f"{facts.caller}#{facts.user}") if facts.user else ""
    name = stored_keys.history_key(stored_keys.unnamed(facts.caller), day, f"{what}#{member}")
    known = {field: value for field, value in facts._asdict().items() if value}
    return Row(name, json.dumps(known, separators=(",", ":")))


def without_its_member(name: str) -> str:
    return name[: name.rindex("#") + 1]


class Rows:
    def __init__(self, policy: Policy, store: Store) -> None:
        self._calendar = policy.calendar
        self._kept = policy.history_days * DAY
        self._ids_kept = 1 if store.joins_writes else _IDS_KEPT
        self._end_of = lru_cache(maxsize=8)(self._end_of_day)

    def key_of(self, row: Row, now: int, expires: int | None = None) -> CounterKey:
        expiry = Expiry.of(expires or self._end_of(row.day) + self._kept, now)
        return CounterKey(row.name, expiry, write_ids_kept=self._ids_kept)

    def adding(self, row: Row, figures: Figures, now: int, expires: int | None = None) -> Adjust:
        key, (requests, units, credits) = self.key_of(row, now, expires), figures
        return Adjust(
            key, new_write_id(), units, requests, credits, below_zero=True, facts=row.facts
        )

    def _end_of_day(self, day: str) -> int:
        return self._calendar.end_of(date.fromisoformat(day))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
