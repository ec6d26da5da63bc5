"""The credits that one request holds. With no transaction, parallel requests never conflict."""

from typing import NamedTuple

from tierline.counting.counter import Allowance, Counter, CounterKey
from tierline.counting.writes import Adjust, Spend, new_write_id
from tierline.errors import StoreUnavailable
from tierline.runtime.clock import SECOND
from tierline.stores import Store

_SURELY_EARLIER = 2 * SECOND  # allows for a write's delay, and for another instance's clock


class _InDoubt(NamedTuple):
    """A write that got no answer."""

    write: Spend | Adjust
    would_hold: int
    revision: int  # the latest that was known before it was sent


class CreditPayment:
    """Credits are taken first, and given back if the counters then refuse the request."""

    def __init__(self, store: Store, key: CounterKey, hinted: Counter | None, now: int) -> None:
        self.held = 0
        self.credits = hinted
        self.is_current = False  # whether `credits` was seen during this request
        self._store = store
        self._key = key
        self._now = now
        self._doubt: _InDoubt | None = None

    def may_cover(self, units: int) -> bool:
        return self.credits is not None and self.credits.balance + self.held >= units

    def look(self) -> None:
        if not self.is_current:
            self.credits, self.is_current = self._store.read(self._key), True

    def hold(self, units: int) -> bool:
        """Takes or gives back, so that just these units are held. False if there are too few."""
        self._resolve_doubt()
        if (more := units - self.held) < 0:
            self._send(Adjust(self._key, new_write_id(), units=more), units)
        elif more:
            if not self.may_cover(units):
                self.look()
            if self.may_cover(units):
                dated_id = f"{new_write_id()}@{self._now // SECOND:x}"
                self._send(Spend.under(Allowance(0), self._key, dated_id, self._now, more), units)
        return self.held == units

    def _send(self, write: Spend | Adjust, would_hold: int) -> bool:
        """Whether it landed just now."""
        try:
            applied, counters = self._store.write([write])
        except StoreUnavailable:
            revision = self.credits.revision if self.credits else 0
            self._doubt = self._doubt or _InDoubt(write, would_hold, revision)
            raise
        self.credits, self.is_current, self._doubt = counters[self._key.name], True, None
        if applied or write.write_id in self.credits.write_ids:
            self.held = would_hold
        return applied

    def _resolve_doubt(self) -> None:
        """Where later writes may have pushed its id out, it counts as landed: never twice."""
        if doubt := self._doubt:
            self.is_current = False
            self.look()
            credits = self.credits or Counter()
            if doubt.write.write_id in credits.write_ids or not self._would_show(doubt, credits):
                self.held, self._doubt = doubt.would_hold, None
            else:
                self._send(doubt.write, doubt.would_hold)
                if self.held < doubt.would_hold:
                    self._shut_out(doubt)

    def _would_show(self, doubt: _InDoubt, credits: Counter) -> bool:
        """Whether the ids that are kept reach back to before it was sent."""
        if credits.revision - doubt.revision <= self._key.write_ids_kept:
            return True
        # That revision may be from long ago, so the dates of the debits have to tell.
        dates = (int(each.partition("@")[2], 16) for each in credits.write_ids if "@" in each)
        return any(seconds * SECOND < self._now - _SURELY_EARLIER for seconds in dates)

    def _shut_out(self, debit: _InDoubt) -> None:
        """Its first copy could still land after a top-up. Once its id is taken, it is a repeat."""
        nothing = Adjust(self._key, debit.write.write_id, amends=True)
        self._doubt = debit._replace(write=nothing, would_hold=self.held)
        if not self._send(nothing, self.held) and self.credits and self.credits.revision:
            self.held = debit.would_hold  # it came just in time
