"""A counter, and what a limit permits of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tierline.counting.recent import Recent
from tierline.policy.rates import Rate
from tierline.runtime.clock import Expiry

WRITE_IDS_KEPT = 8
LEFT_BELOW = -(2**32)  # a `terms_until` below this marks a counter that its account has left


class CounterKey(NamedTuple):
    """Where a counter lives, and for how long."""

    name: str
    expiry: Expiry | None
    origin: int = 0  # a store may keep times relative to this, to save space
    write_ids_kept: int = WRITE_IDS_KEPT


class Counter(NamedTuple):
    """One caller's use of a quota in one period, of a route's rate, or of their credits.

    A row of history is one too: see `history/rows.py`.
    """

    used: int = 0
    requests: int = 0
    granted: int = 0
    plan: str | None = None
    terms_until: int = 0  # how long an account's terms may be believed; see `Adjust.terms_mark`
    extras: str | None = None  # the rest of an account's terms; see `Terms.extras`
    recent: Recent = Recent()
    carried: bool = False  # it has taken over `recent` from the period before
    sealed: bool = False  # the next period has taken over its `recent`
    write_ids: tuple[str, ...] = ()  # of the latest writes, so that a repeat of one does nothing
    revision: int = 0  # rises with every write; 0 for a counter that does not exist yet
    drawn: int = 0  # the credits that have paid for this period's use
    pending: int = 0  # the part of `used` and `drawn` that is only estimated; kept for notices
    voided: int = 0  # a write whose `serial` is no higher comes too late, and is refused
    facts: str | None = None  # of a row of history: whose use it is, and of what
    unknown: Mapping[str, Any] = {}  # a later release's fields, in the store's own form

    @property
    def balance(self) -> int:
        """Of a counter of credits, which are grants that never expire. Below 0 it is a debt."""
        return self.granted - self.used

    @property
    def firm_use(self) -> int:
        """What `used` would be if every unsettled estimate were refunded, credits first."""
        return max(0, self.used - max(0, self.pending - self.drawn))

    @property
    def is_left(self) -> bool:
        """Whether a change of plan has moved its account to the counter of another period."""
        return self.terms_until < LEFT_BELOW

    def written_by(self, write_id: str, kept: int = WRITE_IDS_KEPT) -> "Counter":
        write_ids = (write_id, *self.write_ids)[:kept]
        return self._replace(write_ids=write_ids, revision=self.revision + 1)


class Allowance(NamedTuple):
    """What one plan, or one route's rate, permits."""

    quota: int | None
    sliding: Rate | None = None

    def limit(self, counter: Counter) -> int | None:
        return None if self.quota is None else self.quota + counter.granted

    def remaining(self, counter: Counter) -> int | None:
        return None if self.quota is None else max(0, self.quota + counter.granted - counter.used)

    def covers(self, counter: Counter, cost: int) -> bool:
        remaining = self.remaining(counter)
        return remaining is None or cost <= remaining

    def has_room_from(self, counter: Counter) -> int:
        return counter.recent.has_room_from(self.sliding) if self.sliding else 0
