"""Replaces what a request was charged with its true cost, or with nothing. The first stands."""

from typing import NamedTuple

from tierline.counting import stored_keys
from tierline.counting.counter import Allowance, Counter
from tierline.counting.limits import Limits
from tierline.counting.terms import Terms
from tierline.counting.writes import Adjust, new_write_id
from tierline.errors import StoreContended
from tierline.metering.charged import Charged
from tierline.metering.receipts import RECEIPT_LIFETIME
from tierline.policy import Policy
from tierline.runtime.clock import HOUR, Expiry
from tierline.stores import Save, Store

_MAX_ROUNDS = 12


class Settled(NamedTuple):
    counter: Counter  # afterwards
    allowance: Allowance
    credits: Counter | None  # afterwards, if any moved
    units: int  # the change in the counter's `used`
    write_id: str


class _Split(NamedTuple):
    """How much more, or less, the quota and the credits pay."""

    units: int
    credits: int = 0
    within: int | None = None  # the quota that has to have room for `units`


class Settlement:
    """Made for one settlement, and kept through its retries."""

    def __init__(
        self, policy: Policy, limits: Limits, store: Store, charged: Charged, now: int
    ) -> None:
        self._policy = policy
        self._limits = limits
        self._store = store
        self._charged = charged
        self._key = charged.counter_key(now)
        self._credits_key = stored_keys.credits_key(charged.caller, charged.quota)
        self._marker = stored_keys.marker_key(
            "settled", charged.id, charged.caller, str(charged.at)
        )
        self._expiry = Expiry.of(max(now, charged.at + RECEIPT_LIFETIME) + HOUR, now)
        self._write_id = new_write_id()

    def run(self, units: int, is_refund: bool) -> Settled | None:
        """None if it has been settled before, or if the account has been forgotten."""
        extra = units - self._charged.cost
        split: _Split | None = self._likely_split(extra)
        requests = -is_refund
        for _ in range(_MAX_ROUNDS):
            if split is None:
                return None
            marker = Save.first(
                self._marker, {"id": self._write_id, "split": split[:2]}, self._expiry
            )
            amendment = Adjust(self._key, self._write_id, split.units, requests, amends=True)
            writes = [amendment._replace(within=split.within)]
            if split.credits:
                writes.append(Adjust(self._credits_key, self._write_id, split.credits, amends=True))
            applied, counters = self._store.write([marker, *writes])
            if applied:
                return self._settled(split, counters)
            if first := self._store.load(self._marker).body:
                is_ours = first["id"] == self._write_id  # and its reply was lost
                return self._settled(_Split(*first["split"]), {}) if is_ours else None
            counter = self._store.read(self._key)
            split = self._split(extra, counter) if counter.revision else None
            requests = max(requests, -counter.requests)
        raise StoreContended("a counter kept changing while it was being settled")

    def _likely_split(self, extra: int) -> _Split:
        if extra > 0:
            return _Split(extra, within=self._charged.plan_quota)
        credits = max(extra, -self._charged.from_credits)
        return _Split(extra - credits, credits)

    def _split(self, extra: int, counter: Counter) -> _Split | None:
        credits = self._store.read(self._credits_key)
        if self._charged.from_credits and not credits.revision:
            return None  # forgotten, and its counter has been started again
        if extra <= 0:  # the use has been reset since
            likely = self._likely_split(extra)
            return _Split(max(likely.units, -counter.used), max(likely.credits, -credits.used))
        allowance = self._allowance(counter)
        left = allowance.remaining(counter)
        units = extra if left is None else min(extra, left)
        if self._charged.from_credits or credits.balance > 0:
            return _Split(units, extra - units, allowance.quota if units else None)
        return _Split(extra)

    def _allowance(self, counter: Counter) -> Allowance:
        """The plan may have changed since the request."""
        terms = Terms.last_in(counter)
        if terms and terms.plan in self._policy.plans:
            return self._limits.allowance(terms, self._charged.quota)
        return Allowance(self._charged.plan_quota)

    def _settled(self, split: _Split, known: dict[str, Counter]) -> Settled:
        counter = known.get(self._key.name) or self._store.read(self._key)
        credits = None
        if split.credits:
            credits = known.get(self._credits_key.name) or self._store.read(self._credits_key)
        return Settled(counter, self._allowance(counter), credits, split.units, self._write_id)
