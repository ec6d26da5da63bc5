"""What an account used while the store was down, counted afterwards."""

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from tierline.accounts.core import Core
from tierline.counting import stored_keys
from tierline.counting.counter import Allowance
from tierline.counting.limits import MeteredRequest
from tierline.counting.writes import Adjust, new_write_id
from tierline.identity.callers import Account
from tierline.metering.corrections import Corrections
from tierline.metering.once import Once, Witness
from tierline.metering.tab import REFUND, Charge, Tab
from tierline.metering.work_id import Repeated, WorkId
from tierline.policy.periods import Period
from tierline.stores import Step

if TYPE_CHECKING:
    from tierline.history.rows import Row

log = logging.getLogger("tierline")


class Waiting(NamedTuple):
    tab: Tab
    request: MeteredRequest

    @property
    def cost(self) -> int:
        return self.tab.correction.units if self.tab.correction else self.request.rule.cost


class _Batch(NamedTuple):
    """The waiting requests of one period, as one write."""

    write: Adjust
    allowance: Allowance
    charges: list[tuple[Tab, Charge]]
    entries: list[Adjust]  # in history


class LateUse:
    """It goes on the quota of its own period, beyond the limit if need be, and takes no credits."""

    def __init__(
        self,
        core: Core,
        witness: Witness,
        corrections: Corrections,
        account: Account,
        quota: str | None,
        work_id: WorkId | None,
    ) -> None:
        self.account = account
        self.quota = quota
        self.waiting: list[Waiting] = []
        self._core = core
        self._witness = witness
        self._corrections = corrections
        self._recorder = corrections.recorder
        self._work_id = work_id
        self._once = Once(witness)
        self._batch: _Batch | None = None
        self._has_landed = False  # the batch has, though what follows may have to be tried again

    def __str__(self) -> str:
        units = sum(each.cost for each in self.waiting)
        units += self._batch.write.units if self._batch else 0
        return f"{units:,} units that {self.account.name!r} used in an outage"

    def run(self) -> None:
        while self._batch or self.waiting:
            batch = self._batch = self._batch or self._next_batch()
            try:
                self._count(batch)
            except Repeated as repeat:
                batch = batch._replace(charges=[(tab, repeat.first) for tab, _ in batch.charges])
            self._batch, self._has_landed = None, False
            for tab, charge in batch.charges:
                tab.charge = charge
                self._corrections.store(tab)  # it may have been settled meanwhile

    def _count(self, batch: _Batch) -> None:
        if (has_landed := self._has_landed or self._once.resolve()) is None:
            log.warning("Nothing can tell whether %s were counted. They go free.", self)
            return
        counter, (_, charge) = None, batch.charges[-1]
        beside = self._recorder.beside(batch.entries) if self._recorder else ()
        while not has_landed:
            writes: list[Step] = [batch.write, *beside]
            if self._work_id:
                self._work_id.check()
                writes.append(self._work_id.claim(charge))
            applied, counters = self._once.write(writes, self._core.now())
            has_landed, counter = applied or not self._work_id, counters.get(batch.write.key.name)
        self._has_landed = True
        if notifier := self._corrections.notifier:
            counter = counter or self._witness.read(batch.write.key)
            notifier.after(batch.write, charge, batch.allowance, counter)
        if self._recorder:
            self._recorder.after(batch.entries)

    def _next_batch(self) -> _Batch:
        core, first = self._core, self.waiting[0].request.now
        terms = core.plans.last_known(core.plans.record(self.account), first).terms(
            self.quota, first
        )
        period = core.limits.period(terms, self.quota, first)
        allowance = core.limits.allowance(terms, self.quota)
        key = stored_keys.quota_key(period, self.account.name, core.now(), self.quota)
        is_new = not self._witness.read(key).plan

        moments = range(period.start, period.end)
        within = [each for each in self.waiting if each.request.now in moments]
        self.waiting = [each for each in self.waiting if each.request.now not in moments]
        with self._corrections.lock:
            charges = [(each.tab, self._charge(each, period, allowance)) for each in within]
            counts = [each.tab.correction != REFUND or not each.tab.is_corrected for each in within]
        write = Adjust(
            key,
            new_write_id(),
            units=sum(charge.cost for _, charge in charges),
            requests=sum(counts),
            pending=sum(charge.pending for _, charge in charges),
            drop_terms=is_new,
            shows=terms if is_new else None,
        )
        used = zip(within, counts, (charge.cost for _, charge in charges), strict=True)
        return _Batch(write, allowance, charges, self._entries(used, period))

    def _entries(self, used: Iterable[tuple[Waiting, bool, int]], period: Period) -> list[Adjust]:
        """One for each row. `used` has whether each counts as a request, and its units."""
        if not (recorder := self._recorder):
            return []
        sums: dict[Row, tuple[int, int]] = {}
        for waiting, counts, cost in used:
            if row := recorder.row_of(waiting.request, period):
                requests, units = sums.get(row, (0, 0))
                sums[row] = requests + counts, units + cost
        return [recorder.entry(row, *figures, 0, self._core.now()) for row, figures in sums.items()]

    def _charge(self, waiting: Waiting, period: Period, allowance: Allowance) -> Charge:
        """At its true cost, if that is known. Under an id, a settlement has to leave its marker."""
        tab, request = waiting
        correction = None if self._work_id else tab.correction
        tab.is_corrected = correction is not None
        row = self._recorder and self._recorder.row_of(request, period)
        return Charge(
            id=self._work_id.charge_id if self._work_id else "",
            at=request.now,
            caller=self.account.name,
            quota=self.quota,
            period=period,
            plan_quota=allowance.quota,
            from_quota=correction.units if correction else request.rule.cost,
            from_credits=0,
            settles=tab.settles,
            pending=0 if correction or tab.has_ended else request.pending,
            is_late=True,
            row=row.name if row else "",
            is_work=request.rule.is_work,
        )
