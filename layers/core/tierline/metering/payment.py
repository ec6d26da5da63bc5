"""What one request has taken, and from where: its quota, its limits and its credits."""

import logging
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tierline.counting import stored_keys
from tierline.counting.checks import Checks, Denial, LimitCheck
from tierline.counting.counter import Allowance, Counter, CounterKey
from tierline.counting.limits import MeteredRequest
from tierline.counting.terms import Terms
from tierline.counting.writes import Adjust, Spend, new_write_id
from tierline.metering.once import Once, Witness
from tierline.metering.tab import Charge
from tierline.metering.terms_finder import KeyProof
from tierline.stores import Step

if TYPE_CHECKING:
    from tierline.metering.recorder import HistoryRecorder
    from tierline.metering.work_id import WorkId

log = logging.getLogger("tierline")


class Metered(NamedTuple):
    checks: Checks
    counters: dict[str, Counter]  # after the request; the quota's is always among them
    denial: Denial | None = None


class Payment:
    """Made for one request, and kept through its retries.

    Where the store joins writes, credits move in the step that counts the request. Elsewhere they
    are taken first and *held*, and go back if the request is then not counted.
    """

    def __init__(
        self,
        request: MeteredRequest,
        witness: Witness,
        refund: Callable[[Charge], None],
        recorder: "HistoryRecorder | None" = None,
        work_id: "WorkId | None" = None,
    ) -> None:
        self.request = request
        self.work_id = work_id
        self.is_counted = False
        self.seen: dict[str, Counter] = {}  # as the store last showed them
        self.credits: Counter | None = None  # likewise, or as an earlier request saw them
        self.held = 0
        self._witness = witness
        self._refund = refund
        self._recorder = recorder
        self._entries: Sequence[Adjust] = ()  # in history, for the latest write
        self._counting = Once(witness)
        self._checks: Checks  # those of the latest write
        self._holding: Once | None = None
        self._would_hold = 0
        self._has_seen_credits = False

    @property
    def is_open(self) -> bool:
        """Whether the store has, or may have, taken anything."""
        is_in_doubt = self._counting.doubt or (self._holding and self._holding.doubt)
        return bool(self.is_counted or self.held or is_in_doubt)

    def pay_blind(self, checks: Checks, key: KeyProof | None) -> None:
        """Without knowing the counters, unless the terms or the credits already rule it out."""
        terms, quota = checks.terms, checks.quota
        if quota and (terms.blocked_until or (key and not key.holds_under(terms))):
            return
        if not (quota and quota.spend.drawn) or self.has_credits_for(quota.spend.drawn):
            self.pay(checks, [check.spend for check in checks.all])

    def pay(self, checks: Checks, writes: Sequence[Step]) -> None:
        """Counts the request if every write fits, and if credits can pay their part."""
        self._checks, drawn = checks, checks.quota.spend.drawn if checks.quota else 0
        if self._witness.store.joins_writes:
            writes = [*writes, self._debit(drawn)] if drawn else writes
        elif (drawn or self.held) and not self._hold(drawn):
            return
        if self._recorder:
            writes = [*writes, *self._beside_in_history(self._recorder)]
        if self.work_id:
            writes = [*writes, self.work_id.claim(self.charge(None))]
        self.seen = {}
        self.is_counted, self.seen = self._counting.write(writes, self.request.now)
        if drawn and (credits := self.seen.pop(self._credits_key.name, None)):
            self.credits, self._has_seen_credits = credits, True
        if self.is_counted:
            self.held = 0
        elif self.work_id:
            self.work_id.check()

    def record(self) -> None:
        """Call it once the request is counted. History then has it, or will."""
        if recorder := self._recorder:
            self._recorder = None
            recorder.after(self._entries)

    def resolve(self) -> None:
        """Finds out what became of any write that got no answer."""
        if self._holding and self._holding.doubt:
            has_landed = self._holding.resolve()
            if has_landed is None:
                self._log_doubt(abs(self._would_hold - self.held), "credits")
                has_landed = self._would_hold > self.held
            self.held = self._would_hold if has_landed else self.held
            self._has_seen_credits = False
        has_landed = self._counting.resolve()
        if has_landed:
            self.is_counted, self.held = True, 0
            self._has_seen_credits &= not self._witness.store.joins_writes
        elif has_landed is None and self._checks.quota:
            # Refunded as though it had landed, it is sure to be paid once at most.
            self._log_doubt(self.request.rule.cost, "units")
            self.held, self._has_seen_credits = 0, False
            self._refund(self.charge(None)._replace(id="", drawn=0, row=""))

    def release(self) -> None:
        """For a request that was not counted: gives back the credits that it holds."""
        self.resolve()
        self._hold(0)

    def read(self, check: LimitCheck) -> Counter:
        if (counter := self.seen.get(name := check.spend.key.name)) is None:
            counter = self.seen[name] = self._witness.read(check.spend.key)
        return counter

    def has_credits_for(self, units: int, must_be_sure: bool = False) -> bool:
        """A balance that an earlier request saw is believed if it is enough: the write tests it."""
        if must_be_sure or not self.credits or self.credits.balance + self.held < units:
            self.look_at_credits()
        return self.credits is not None and self.credits.balance + self.held >= units

    def look_at_credits(self) -> None:
        if not self._has_seen_credits:
            self.credits, self._has_seen_credits = self._witness.read(self._credits_key), True

    def outcome(self) -> Metered:
        """Once it is counted. A blind write is for several plans, and its counter says which."""
        checks = self._checks
        if (quota := checks.quota) and (counter := self.read(quota)).plan in quota.spend.allowances:
            terms = Terms(counter.plan or "", counter.terms_until, *checks.terms[2:])
            have_changed = (counter.extras or "") != quota.spend.extras  # an address has none
            if have_changed and (later := Terms.last_in(counter)):
                terms = terms._replace(limit=later.limit, seats=later.seats)
            checks = Checks(terms, quota, checks.rates)
        return Metered(checks, self.seen)

    def charge(self, plan_quota: int | None, has_receipt: bool = False) -> Charge:
        """What the latest write took, if it landed."""
        request, check = self.request, self._checks.quota
        if check is None:
            raise LookupError("a request with no cost is charged nothing")
        own_id = request.write_id + os.urandom(6).hex() if has_receipt else ""
        return Charge(
            id=self.work_id.charge_id if self.work_id else own_id,
            at=request.now,
            caller=request.caller.name,
            quota=request.rule.quota,
            period=check.period,
            plan_quota=plan_quota,
            from_quota=check.spend.cost,
            from_credits=check.spend.drawn,
            settles=request.rule.settles,
            drawn=check.spend.drawn,
            pending=request.pending,
            row=self._entries[0].key.name if self._entries else "",
            is_work=request.rule.is_work,
        )

    def _beside_in_history(self, recorder: "HistoryRecorder") -> Sequence[Adjust]:
        request, check = self.request, self._checks.quota
        if check and (row := recorder.row_of(request, check.period)):
            self._entries = [
                recorder.entry(row, 1, request.rule.cost, check.spend.drawn, request.now)
            ]
        return recorder.beside(self._entries)

    @property
    def _credits_key(self) -> CounterKey:
        return stored_keys.credits_key(self.request.caller.name, self.request.rule.quota)

    def _debit(self, units: int) -> Spend:
        key, now = self._credits_key, self.request.now
        return Spend.under(Allowance(0), key, new_write_id(), now, units)

    def _hold(self, units: int) -> bool:
        """Takes or gives back, so that just these credits are held. False if there are too few."""
        if more := units - self.held:
            key = self._credits_key
            write = self._debit(more) if more > 0 else Adjust(key, new_write_id(), units=more)
            self._holding, self._would_hold = Once(self._witness), units
            applied, counters = self._holding.write([write], self.request.now)
            self.credits, self._has_seen_credits = counters[key.name], True
            if applied or more < 0:  # only a balance that has been forgotten refuses them
                self.held = units
        return self.held == units

    def _log_doubt(self, amount: int, what: str) -> None:
        log.warning(
            "A write got no answer, and nothing can tell whether it landed. The doubt goes to the "
            "customer, so %r may have gained %d %s.",
            self.request.caller.name,
            amount,
            what,
        )
