"""A counter, and the three kinds of write that change one.

`apply` on each write is the definition of what it does. A store that cannot run Python does the
same in its own language, and one test suite holds every store to it.
"""

from collections.abc import Mapping
from typing import NamedTuple

from tierline.counting.history import History, HistorySpec
from tierline.policy.rates import Rate
from tierline.runtime.clock import Expiry

TOKENS_KEPT = 8


class Slot(NamedTuple):
    """Where a counter lives."""

    key: str
    expiry: Expiry
    origin: int = 0  # a store may keep times relative to this, to save space


class Counter(NamedTuple):
    """One caller's use of a quota in one period, or of a route's rate."""

    used: int = 0
    requests: int = 0
    granted: int = 0
    plan: str | None = None
    plan_until: int = 0  # how long `plan` may be believed, for a user
    history: History = History()
    carried: bool = False  # it has taken over the history of the period before
    sealed: bool = False  # the next period has taken over its history
    tokens: tuple[str, ...] = ()  # of the latest writes, so that a repeat of one does nothing
    revision: int = 0  # rises with every write; 0 for a counter that does not exist yet

    def written_by(self, token: str) -> "Counter":
        tokens = (token, *self.tokens)[:TOKENS_KEPT]
        return self._replace(tokens=tokens, revision=self.revision + 1)


class Allowance(NamedTuple):
    """What one plan, or one route's rate, permits."""

    quota: int | None
    sliding: Rate | None

    def limit(self, counter: Counter) -> int | None:
        return None if self.quota is None else self.quota + counter.granted

    def remaining(self, counter: Counter) -> int | None:
        limit = self.limit(counter)
        return None if limit is None else max(0, limit - counter.used)

    def covers(self, counter: Counter, cost: int) -> bool:
        remaining = self.remaining(counter)
        return remaining is None or cost <= remaining

    def has_room_from(self, counter: Counter) -> int:
        return counter.history.has_room_from(self.sliding) if self.sliding else 0


class Spend(NamedTuple):
    """Counts a request if it fits, without having to know the counter first.

    With `plan` None, the plan cached in the counter picks the allowance. That is what makes a
    request one write, and a change of plan visible to every instance at once. It cannot renew
    that plan, carry history over or start a large limit's load: those take a `Swap`.
    """

    slot: Slot
    token: str
    at: int
    cost: int
    plan: str | None
    allowances: Mapping[str, Allowance]
    recall: HistorySpec
    needs_carry: bool = False

    def plan_in(self, counter: Counter) -> str | None:
        """None if the plan has to be looked up."""
        if self.plan is not None:
            return self.plan
        is_fresh = counter.plan_until > self.at and counter.plan in self.allowances
        return counter.plan if is_fresh else None

    def apply(self, counter: Counter) -> Counter | None:
        plan = self.plan_in(counter)
        if (
            plan is None
            or counter.sealed
            or (self.needs_carry and not counter.carried)
            or self.token in counter.tokens
            or not all(window in counter.history.loads for window in self.recall.windows)
            or self.at < counter.history.not_before(self.recall)
            or self.at < self.allowances[plan].has_room_from(counter)
            or not self.allowances[plan].covers(counter, self.cost)
        ):
            return None
        return self.counted_in(counter)

    def counted_in(self, counter: Counter) -> Counter:
        return counter.written_by(self.token)._replace(
            used=counter.used + self.cost,
            requests=counter.requests + 1,
            plan=self.plan_in(counter),
            history=counter.history.with_request(self.at, self.recall),
        )


class Swap(NamedTuple):
    """Replaces a counter, provided that nothing has written to it since it was read."""

    slot: Slot
    counter: Counter  # its revision is one more than the one that was read

    def apply(self, counter: Counter) -> Counter | None:
        return self.counter if counter.revision == self.counter.revision - 1 else None


class Amend(NamedTuple):
    """A correction that lands however busy the counter is."""

    slot: Slot
    token: str
    grant: int = 0
    refund: int = 0
    clear_use: bool = False
    drop_plan: bool = False
    seal: bool = False

    def apply(self, counter: Counter) -> Counter | None:
        if self.token in counter.tokens or self.refund > counter.used:
            return None
        return counter.written_by(self.token)._replace(
            used=0 if self.clear_use else counter.used - self.refund,
            requests=0 if self.clear_use else counter.requests - bool(self.refund),
            granted=counter.granted + self.grant,
            plan_until=0 if self.drop_plan else counter.plan_until,
            sealed=counter.sealed or self.seal,
        )


Write = Spend | Swap
