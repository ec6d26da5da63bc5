"""Refunds and settlements. A request's first one stands."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

from tierline.accounts.core import Core
from tierline.decision import Decision
from tierline.metering.backlog import Backlog
from tierline.metering.faults import StoreGuard
from tierline.metering.memory import Memory
from tierline.metering.once import Witness
from tierline.metering.tab import REFUND, Charge, Correction, Tab

if TYPE_CHECKING:
    from tierline.metering.notices import Notifier
    from tierline.metering.receipts import Receipts
    from tierline.metering.recorder import HistoryRecorder
    from tierline.metering.settlements import Settled

OnNotice = Callable[[dict[str, Any]], object]

log = logging.getLogger("tierline")


class Corrections:
    """Receipts, settlements and notices are imported by the first request that needs them."""

    def __init__(
        self,
        core: Core,
        guard: StoreGuard,
        memory: Memory,
        witness: Witness,
        backlog: Backlog,
        recorder: "HistoryRecorder | None",
    ) -> None:
        self.recorder = recorder
        self.notifier: Notifier | None = None
        self.lock = threading.Lock()  # over every tab
        self._core = core
        self._guard = guard
        self._memory = memory
        self._witness = witness
        self._backlog = backlog

    def notify_by_default(self, on_notice: OnNotice) -> None:
        """Notices go to the first callback that is named."""
        if self._core.policy.notify_at and not self.notifier:
            from tierline.metering.notices import Notifier

            self.notifier = Notifier(self._core, self._backlog, on_notice)

    @cached_property
    def receipts(self) -> "Receipts":
        from tierline.metering.receipts import Receipts

        return Receipts(self._core.store, self._guard, self._witness, self._backlog)

    def refund(self, decision: Decision) -> Decision:
        return self._correct(decision, REFUND)

    def settle(self, decision: Decision, units: int) -> Decision:
        if isinstance(tab := decision.tab, Tab) and not tab.settles:
            log.warning("A cost was not settled, because its route lacks settle = true. Add that.")
            return decision
        return self._correct(decision, Correction(units))

    def settle_receipt(self, receipt: object, units: int) -> None:
        """Raises InputError for a bad receipt, or StoreError, so that the sender tries again."""
        self._guard.insist(self._by_receipt(receipt, units))

    def settle_receipt_or_keep(self, receipt: object, units: int, caller: str) -> Decision | None:
        """For a sender that will not try again. Gives the new figures alone.

        `caller` is for the log, since the receipt cannot be opened while the store is down.
        """
        what = f"a settlement at {units:,} units for {caller!r}"
        settled = self._backlog.attempt(self._by_receipt(receipt, units), what)
        self._backlog.catch_up(self._core.now())
        return settled and _after(Decision(caller=""), settled)

    def end(self, decision: Decision) -> None:
        """The answer has ended, so an estimate that is still unsettled counts for notices."""
        if isinstance(tab := decision.tab, Tab):
            tab.has_ended = True
            self.store(tab)

    def take_back(self, charge: Charge) -> None:
        """Refunds a charge that belongs to no decision."""
        self.store(Tab(charge, charge.settles, correction=REFUND))

    def store(self, tab: Tab) -> "Settled | None":
        """Tells the store what is new on the tab. What it cannot take joins the backlog."""
        with self.lock:
            charge, correction = tab.charge, None if tab.is_corrected else tab.correction
            if not (charge and (correction or (tab.has_ended and charge.pending))):
                return None
            tab.is_corrected |= bool(correction)
            tab.charge = charge._replace(pending=0)
        from tierline.metering.settlements import Settlement

        settling = partial(Settlement, self._core, self._witness, self.recorder)
        steps = [settling(charge, correction)] if correction else []
        # If a receipt settled it first, `pending` still has the estimate. This step takes it off.
        if tab.is_watched and charge.pending:
            steps.append(settling(charge._replace(id=""), Correction(charge.cost)))

        def run() -> "Settled | None":
            settled = next(filter(None, (step.run() for step in steps)), None)
            return self._follow_up(charge, settled)

        return self._backlog.attempt(run, steps[0]) if steps else None

    def _correct(self, decision: Decision, correction: Correction) -> Decision:
        if not isinstance(tab := decision.tab, Tab):
            return decision
        with self.lock:
            tab.correction = tab.correction or correction
        settled = self.store(tab)
        return _after(decision, settled) if settled else decision

    def _by_receipt(self, receipt: object, units: int) -> Callable[[], "Settled | None"]:
        from tierline.metering.settlements import Settlement

        now = self._core.now()

        @cache
        def opened() -> tuple[Charge, Settlement]:
            charge = self.receipts.open(receipt, now)
            return charge, Settlement(
                self._core, self._witness, self.recorder, charge, Correction(units)
            )

        return lambda: self._follow_up(opened()[0], opened()[1].run())

    def _follow_up(self, charge: Charge, settled: "Settled | None") -> "Settled | None":
        """The caller may have room again, or may have passed a notice's threshold."""
        if settled:
            self._memory.forget_denial(settled.amendment.key.name)
            if self.notifier:
                self.notifier.after(settled.amendment, charge, settled.allowance, settled.counter)
        return settled


def _after(decision: Decision, settled: "Settled") -> Decision:
    if decision.degraded:
        return decision
    return replace(
        decision,
        limit=settled.allowance.limit(settled.counter),
        remaining=settled.allowance.remaining(settled.counter),
        credits=settled.credits.balance if settled.credits else decision.credits,
    )
