"""What an account used while the store was down, counted afterwards."""

import logging
from typing import NamedTuple

from tierline.accounts.core import Core
from tierline.counting import stored_keys
from tierline.counting.counter import Allowance
from tierline.counting.writes import Adjust, new_write_id
from tierline.identity.callers import Account
from tierline.metering.corrections import Corrections
from tierline.metering.once import Once, Witness
from tierline.metering.tab import REFUND, Charge, Tab
from tierline.policy.periods import Period

log = logging.getLogger("tierline")


class Waiting(NamedTuple):
    tab: Tab
    at: int
    cost: int
    pending: int


class _Batch(NamedTuple):
    """The waiting requests of one period, as one write."""

    write: Adjust
    allowance: Allowance
    charges: list[tuple[Tab, Charge]]


class LateUse:
    """It goes on the quota of its own period, beyond the limit if need be, and takes no credits."""

    def __init__(
        self,
        core: Core,
        witness: Witness,
        corrections: Corrections,
        account: Account,
        quota: str | None,
    ) -> None:
        self.account = account
        self.quota = quota
        self.waiting: list[Waiting] = []
        self._core = core
        self._witness = witness
        self._corrections = corrections
        self._once = Once(witness)
        self._batch: _Batch | None = None

    def __str__(self) -> str:
        units = sum((each.tab.true_cost or [each.cost])[0] for each in self.waiting)
        units += self._batch.write.units if self._batch else 0
        return f"{units:,} units that {self.account.name!r} used in an outage"

    def run(self) -> None:
        while self._batch or self.waiting:
            batch = self._batch = self._batch or self._next_batch()
            if (has_landed := self._once.resolve()) is None:
                log.warning("Nothing can tell whether %s were counted. They go free.", self)
            elif not has_landed:
                counters = self._once.write([batch.write], self._core.now()).counters
                if notifier := self._corrections.notifier:
                    counter, (_, charge) = counters[batch.write.key.name], batch.charges[-1]
                    notifier.after(batch.write, charge, batch.allowance, counter)
            self._batch = None
            for tab, charge in batch.charges:
                tab.charge = charge
                self._corrections.store(tab)  # it may have been settled meanwhile

    def _next_batch(self) -> _Batch:
        core, first = self._core, self.waiting[0].at
        terms = core.plans.last_known(core.plans.record(self.account), first).terms(
            self.quota, first
        )
        period = core.limits.period(terms, self.quota, first)
        allowance = core.limits.allowance(terms, self.quota)
        key = stored_keys.quota_key(period, self.account.name, core.now(), self.quota)
        is_new = not self._witness.read(key).plan

        within = [each for each in self.waiting if period.start <= each.at < period.end]
        self.waiting = [each for each in self.waiting if not period.start <= each.at < period.end]
        with self._corrections.lock:
            charges = [(each.tab, self._charge(each, period, allowance)) for each in within]
            requests = sum(each.tab.true_cost != REFUND for each in within)
        write = Adjust(
            key,
            new_write_id(),
            units=sum(charge.cost for _, charge in charges),
            requests=requests,
            pending=sum(charge.pending for _, charge in charges),
            drop_terms=is_new,
            shows=terms if is_new else None,
        )
        return _Batch(write, allowance, charges)

    def _charge(self, request: Waiting, period: Period, allowance: Allowance) -> Charge:
        tab = request.tab
        tab.is_corrected = tab.true_cost is not None
        return Charge(
            id="",
            at=request.at,
            caller=self.account.name,
            quota=self.quota,
            period=period,
            plan_quota=allowance.quota,
            from_quota=tab.true_cost.units if tab.true_cost else request.cost,
            from_credits=0,
            settles=tab.settles,
            pending=0 if tab.true_cost or tab.has_ended else request.pending,
            is_late=True,
        )
