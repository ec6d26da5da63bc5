"""The three kinds of write that change a counter.

`apply` on each is the definition of what it does, and gives None for a refusal. A store that
cannot run Python does the same in its own language, and one test suite holds every store to it.
"""

import base64
import os
import zlib
from collections.abc import Mapping
from typing import NamedTuple

from tierline.counting.counter import LEFT_BELOW, Allowance, Counter, CounterKey
from tierline.counting.recent import Recent, RecentSpec
from tierline.counting.terms import Terms

_NO_PLAN = "-"
_NO_SPEC = RecentSpec()


def new_write_id() -> str:
    """Ours, because a client can choose the request's id. Short, as a counter keeps eight."""
    return base64.b64encode(os.urandom(6)).decode()[:6]


class Renewal(NamedTuple):
    """Terms that were looked up. Only a change of terms since then keeps them from being stored."""

    terms: Terms
    replaces: int  # the counter's `terms_until` from before the lookup


class Spend(NamedTuple):
    """Counts a request if it fits, without having to know the counter first.

    With `plan` None, the plan cached in the counter picks the allowance. That is what makes a
    request one write, and a change of plan visible to every instance at once.
    """

    key: CounterKey
    write_id: str
    at: int
    cost: int
    plan: str | None
    allowances: Mapping[str, Allowance]  # by plan
    spec: RecentSpec
    needs_carry: bool = False
    extras: str | None = None  # those that the counter must hold, if its terms are used or renewed
    drawn: int = 0  # what credits pay beside `cost`; if any, it must leave nothing of the quota
    pending: int = 0  # see `Counter.pending`
    lead: int = 0  # how far ahead of `at` the clock runs that its sliding limit follows
    serial: int = 0  # if it has one, see `Counter.voided`
    renewal: Renewal | None = None
    seen: Recent = Recent()  # DynamoDB refuses a late request until it is told of the buckets

    @classmethod
    def under(
        cls,
        allowance: Allowance,
        key: CounterKey,
        write_id: str,
        at: int,
        cost: int,
        spec: RecentSpec = _NO_SPEC,
    ) -> "Spend":
        """For a counter that has no plan: a route's rate, or credits."""
        return cls(key, write_id, at, cost, _NO_PLAN, {_NO_PLAN: allowance}, spec)

    @property
    def stamp(self) -> int:
        """Its time, for a sliding limit."""
        return self.at + self.lead

    def plan_in(self, counter: Counter) -> str | None:
        """None if the terms have to be looked up."""
        if self.plan is not None:
            return self.plan
        is_ours = counter.extras == self.extras and counter.plan in self.allowances
        return counter.plan if is_ours and counter.terms_until > self.at else None

    def apply(self, counter: Counter) -> Counter | None:
        plan = self.plan_in(counter)
        starts_afresh = counter.revision == 0 and not self.spec.windows
        if (
            plan is None
            or counter.sealed
            or (self.needs_carry and not counter.carried)
            or (self.renewal and self.renewal.replaces != counter.terms_until)
            or (self.renewal and self.extras != counter.extras)
            or not (self.spec.label in ("", counter.recent.spec) or starts_afresh)
            or self.write_id in counter.write_ids
            or 0 < self.serial <= counter.voided
            or self.stamp < self.allowances[plan].has_room_from(counter)
            or not self.allowances[plan].covers(counter, self.cost)
            or (self.drawn and self.allowances[plan].remaining(counter) != self.cost)
        ):
            return None
        return self.counted_in(counter)

    def counted_in(self, counter: Counter) -> Counter:
        plan = self.plan_in(counter)
        counter = self.renewal.terms.cached(counter) if self.renewal else counter
        return counter.written_by(self.write_id, self.key.write_ids_kept)._replace(
            used=counter.used + self.cost,
            requests=counter.requests + 1,
            drawn=counter.drawn + self.drawn,
            pending=counter.pending + self.pending,
            plan=plan,
            recent=counter.recent.with_request(self.stamp, self.spec),
        )


class Replace(NamedTuple):
    """Replaces a counter, provided that nothing has written to it since it was read."""

    key: CounterKey
    counter: Counter  # its revision is one more than the one that was read

    def apply(self, counter: Counter) -> Counter | None:
        return self.counter if counter.revision == self.counter.revision - 1 else None


class Adjust(NamedTuple):
    """A correction that lands however busy the counter is. As a rule it takes no figure below 0.

    Credits pay last, so it gives no units back while the period has any credits drawn, and it
    draws none while the quota has room.
    """

    key: CounterKey
    write_id: str
    units: int = 0
    requests: int = 0
    grant: int = 0
    drawn: int = 0
    pending: int = 0
    clear_use: bool = False  # in place of `units`
    drop_terms: bool = False
    seal: bool = False  # refused by a counter that is sealed already
    amends: bool = False  # refused by a counter that does not exist, as after `forget`
    within: int | None = None  # the quota that `units` must fit, and that `drawn` must follow
    shows: Terms | None = None  # for reports and settlements; only with `drop_terms`
    leaves: bool = False  # for reports: the account now counts elsewhere; only with `drop_terms`
    serial: int = 0  # if it has one, see `Counter.voided`
    voids: bool = False  # from now on, the counter refuses this serial and all below it
    below_zero: bool = False  # in history, an amendment may come before what it amends
    facts: str | None = None

    @property
    def terms_mark(self) -> int:
        """A `terms_until` that has passed and is this write's own, so that a renewal notices."""
        return (LEFT_BELOW if self.leaves else 0) - 1 - zlib.crc32(self.write_id.encode())

    def apply(self, counter: Counter) -> Counter | None:
        used = 0 if self.clear_use else counter.used + self.units
        requests = counter.requests + self.requests
        drawn, pending = counter.drawn + self.drawn, counter.pending + self.pending
        room = None if self.within is None else self.within + counter.granted - used
        if (
            self.write_id in counter.write_ids
            or 0 < self.serial <= counter.voided
            or (self.seal and counter.sealed)
            or (self.amends and not counter.revision)
            or (min(used, requests, drawn, pending) < 0 and not self.below_zero)
            or (self.units < 0 and drawn > 0)
            or (room is not None and (room < 0 < self.units or min(room, self.drawn) > 0))
        ):
            return None
        counter = self.shows.cached(counter) if self.shows else counter
        return counter.written_by(self.write_id, self.key.write_ids_kept)._replace(
            used=used,
            requests=requests,
            granted=counter.granted + self.grant,
            drawn=drawn,
            pending=pending,
            terms_until=self.terms_mark if self.drop_terms else counter.terms_until,
            sealed=counter.sealed or self.seal,
            voided=self.serial if self.voids else counter.voided,
            facts=self.facts or counter.facts,
        )


Write = Spend | Replace | Adjust
