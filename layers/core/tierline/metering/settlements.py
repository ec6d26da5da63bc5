"""The write that replaces what a request was charged with its true cost, once."""

import logging
from typing import TYPE_CHECKING, NamedTuple

from tierline.accounts.core import Core
from tierline.counting import stored_keys
from tierline.counting.counter import Allowance, Counter, CounterKey
from tierline.counting.terms import Terms
from tierline.counting.writes import Adjust, new_write_id
from tierline.errors import StoreContended
from tierline.metering.once import Once, Witness
from tierline.metering.tab import Charge, Correction
from tierline.runtime.clock import HOUR, Expiry
from tierline.stores import Save, Written

if TYPE_CHECKING:
    from tierline.metering.recorder import HistoryRecorder

log = logging.getLogger("tierline")

_MAX_ROUNDS = 12


class Settled(NamedTuple):
    amendment: Adjust
    counter: Counter  # afterwards
    allowance: Allowance
    credits: Counter | None  # afterwards, if any moved


class _Split(NamedTuple):
    """How much more, or less, the quota and the credits pay."""

    units: int
    credits: int = 0
    drawn: int = 0  # the change in the counter's own figure for `credits`
    within: int | None = None


class Settlement:
    """Made for one settlement or refund, and kept through its retries.

    A charge with a receipt leaves a marker, since any process can settle it.
    """

    def __init__(
        self,
        core: Core,
        witness: Witness,
        recorder: "HistoryRecorder | None",
        charge: Charge,
        correction: Correction,
    ) -> None:
        self._recorder = recorder if charge.row else None
        self._core = core
        self._witness = witness
        self._charge = charge
        self._correction = correction
        self._extra = correction.units - charge.cost
        self._now = core.now()
        self._key = charge.counter_key(self._now)
        self._credits_key = stored_keys.credits_key(charge.caller, charge.quota)
        self._write_id = new_write_id()
        self._once = Once(witness)
        self._split = self._likely_split()
        self._requests, self._pending = int(correction.is_refund), charge.pending
        self._has_landed = False

    def __str__(self) -> str:
        units, is_refund = self._correction
        kind = "a refund" if is_refund else f"a settlement at {units:,} units"
        return f"{kind} for {self._charge.caller!r}, who was charged {self._charge.cost:,}"

    def run(self) -> Settled | None:
        """None if it has been settled before, or if the account has been forgotten."""
        if self._has_landed or self._resolve():
            return self._settled({})
        for _ in range(_MAX_ROUNDS):
            self._has_landed, shown = self._write()
            if self._has_landed:
                return self._settled(shown)
            if self._charge.id and (first := self._core.store.load(self._charge.marker).body):
                if first["id"] != self._write_id:
                    return None
                self._split, self._has_landed = _Split(*first["split"]), True  # its reply was lost
                return self._settled({})
            if not self._fit_to(shown):
                return None
        raise StoreContended("a counter kept changing while it was being settled")

    def _resolve(self) -> bool:
        if (has_landed := self._once.resolve()) is None:
            log.warning("Nothing can tell whether %s landed. The doubt goes to the customer.", self)
        self._has_landed = self._extra > 0 if has_landed is None else has_landed
        return self._has_landed

    def _write(self) -> Written:
        writes = [self._amendment()]
        if self._split.credits:
            writes += [Adjust(self._credits_key, self._write_id, self._split.credits, amends=True)]
        if self._recorder:
            writes += self._recorder.beside(self._in_history(self._recorder))
        if not self._charge.id:
            return self._once.write(writes, self._now)
        ends = max(self._now + HOUR, self._charge.at + stored_keys.PROOF_KEPT)
        body = {
            "id": self._write_id,
            "split": self._split[:3],
            "is_refund": self._correction.is_refund,
        }
        marker = Save.first(self._charge.marker, body, Expiry.of(ends, self._now))
        return self._core.store.write([marker, *writes])

    def _amendment(self) -> Adjust:
        return Adjust(
            self._key,
            self._write_id,
            units=self._split.units,
            requests=-self._requests,
            drawn=self._split.drawn,
            pending=-self._pending,
            amends=True,
            within=self._split.within,
        )

    def _in_history(self, recorder: "HistoryRecorder") -> list[Adjust]:
        """The whole difference, also where a reset has left the counter less to give back."""
        figures = -self._correction.is_refund, self._extra, self._split.credits
        return [recorder.amendment(self._charge.row, *figures, self._now)] if any(figures) else []

    def _likely_split(self) -> _Split:
        charge = self._charge
        if self._extra <= 0:
            return self._giving_back(charge.drawn, charge.from_credits)
        return _Split(self._extra, within=None if charge.is_late else charge.plan_quota)

    def _fit_to(self, shown: dict[str, Counter]) -> bool:
        """Takes the split from the counters as they are. False if the account is forgotten."""
        counter = self._read(self._key, shown)
        credits = self._read(self._credits_key, shown)
        if not counter.revision or (self._charge.from_credits and not credits.revision):
            return False
        self._requests = min(self._correction.is_refund, counter.requests)
        self._pending = min(self._charge.pending, counter.pending)
        if self._extra > 0:
            self._split = self._taking_more(counter, credits)
        else:
            # Read apart from the counter, the credits may only seem too few.
            is_certain = self._credits_key.name in shown or not credits.revision
            split = self._giving_back(counter.drawn, credits.used if is_certain else -self._extra)
            self._split = split._replace(units=max(split.units, -counter.used))  # after a reset
        return True

    def _giving_back(self, drawn: int, spent: int) -> _Split:
        """Credits first, whichever request of the period drew them."""
        back, charge = -self._extra, self._charge
        unrecorded = min(back, charge.from_credits - charge.drawn)
        due = min(back, unrecorded + drawn)
        if spent < due:  # an instance of 1.1 has given some back, and left the counter's figure
            return _Split(spent - back, -spent, -drawn)
        return _Split(due - back, -due, unrecorded - due)

    def _taking_more(self, counter: Counter, credits: Counter) -> _Split:
        """What is left of the quota first. With no credits, the rest goes beyond the limit."""
        allowance, extra = self._allowance(counter), self._extra
        left = allowance.remaining(counter)
        has_credits = self._charge.from_credits or credits.balance > 0
        if left is None or self._charge.is_late or not has_credits:
            return _Split(extra)
        rest = max(0, extra - left)
        return _Split(extra - rest, rest, rest, allowance.quota)

    def _allowance(self, counter: Counter) -> Allowance:
        """The plan may have changed since the request."""
        terms = Terms.last_in(counter)
        if terms and terms.plan in self._core.policy.plans:
            return self._core.limits.allowance(terms, self._charge.quota)
        return Allowance(self._charge.plan_quota)

    def _settled(self, shown: dict[str, Counter]) -> Settled:
        if recorder := self._recorder:
            self._recorder = None  # a retry may come here again
            recorder.after(self._in_history(recorder))
        counter = self._read(self._key, shown)
        credits = self._read(self._credits_key, shown) if self._split.credits else None
        return Settled(self._amendment(), counter, self._allowance(counter), credits)

    def _read(self, key: CounterKey, shown: dict[str, Counter]) -> Counter:
        return shown.get(key.name) or self._witness.read(key)
