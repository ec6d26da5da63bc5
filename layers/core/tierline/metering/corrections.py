"""What follows an allowed request: its receipt, its notices, and a refund or a settlement."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tierline.counting.limits import Limits
from tierline.counting.writes import Adjust
from tierline.decision import Decision
from tierline.errors import StoreError
from tierline.identity.callers import account_named
from tierline.metering.charged import Charged
from tierline.metering.denials import RecentDenials
from tierline.metering.faults import StoreGuard
from tierline.policy import Policy
from tierline.stores import Store

if TYPE_CHECKING:
    from tierline.counting.counter import Allowance, Counter
    from tierline.metering.notices import Notifier
    from tierline.metering.receipts import Receipts
    from tierline.metering.settlements import Settled

OnNotice = Callable[[dict[str, Any]], object]

log = logging.getLogger("tierline")


class Corrections:
    """Receipts, settlements and notices are imported by the first request that needs them."""

    def __init__(
        self,
        policy: Policy,
        store: Store,
        guard: StoreGuard,
        denials: RecentDenials,
        on_notice: OnNotice | None,
    ) -> None:
        self._policy = policy
        self._limits = Limits(policy)
        self._store = store
        self._guard = guard
        self._denials = denials
        self._notifier: Notifier | None = None
        if on_notice:
            self.notify_by_default(on_notice)

    def notify_by_default(self, on_notice: OnNotice) -> None:
        """Notices go to the first callback that is named."""
        if self._policy.notify_at and not self._notifier:
            from tierline.metering import notices

            self._notifier = notices.Notifier(self._policy.notify_at, self._store, on_notice)

    @cached_property
    def receipts(self) -> "Receipts":
        from tierline.metering.receipts import Receipts

        return Receipts(self._store)

    def notify(
        self,
        write_id: str,
        units: int,
        charged: Charged,
        allowance: "Allowance",
        counter: "Counter",
        now: int,
    ) -> None:
        if self._notifier and account_named(charged.caller):
            self._notifier.after(write_id, units, charged, allowance, counter, now)

    def refund(self, decision: Decision, now: int) -> Decision:
        if not isinstance(charged := decision._counted, Charged):
            return decision
        if charged.settles or charged.from_credits:
            return self.settle(decision, 0, now, is_refund=True)
        # One write with no marker: nothing but a second refund could follow it.
        refund = Adjust(charged.counter_key(now), f"-{charged.id[:6]}", -charged.cost, requests=-1)
        try:
            self._guard.run(lambda: self._store.write([refund]), now)
        except StoreError as error:
            log.error("A refund was lost, because the store failed: %s", error)
            return decision
        self._denials.forget(refund.key.name)
        remaining = None if decision.remaining is None else decision.remaining + charged.cost
        return replace(decision, remaining=remaining, _counted=None)

    def settle(self, decision: Decision, units: int, now: int, is_refund: bool = False) -> Decision:
        if not isinstance(charged := decision._counted, Charged):
            return decision
        if not (charged.settles or is_refund):
            log.warning("A cost was not settled, because its route lacks settle = true. Add that.")
            return decision
        try:
            settled = self._settle(charged, units, now, is_refund)
        except StoreError as error:
            lost = "refund" if is_refund else f"settlement at {units} units"
            log.error("A %s was lost, so %r pays %d: %s", lost, charged.caller, charged.cost, error)
            return decision
        return _after(decision, settled)

    def settle_receipt(self, receipt: object, units: int, now: int) -> Decision:
        """Gives the new figures alone. Raises InputError for a bad receipt, or StoreError."""
        charged = self._guard.insist(lambda: self.receipts.open(receipt, now))
        settled = self._settle(charged, units, now, is_refund=False)
        return _after(Decision(caller=charged.caller), settled)

    def _settle(self, charged: Charged, units: int, now: int, is_refund: bool) -> "Settled | None":
        from tierline.metering.settlements import Settlement

        settlement = Settlement(self._policy, self._limits, self._store, charged, now)
        settled = self._guard.insist(lambda: settlement.run(units, is_refund))
        self._denials.forget(charged.counter_key(now).name)
        if settled:
            self.notify(
                settled.write_id, settled.units, charged, settled.allowance, settled.counter, now
            )
        return settled


def _after(decision: Decision, settled: "Settled | None") -> Decision:
    if settled is None:
        return replace(decision, _counted=None)
    return replace(
        decision,
        limit=settled.allowance.limit(settled.counter),
        remaining=settled.allowance.remaining(settled.counter),
        credits=settled.credits.balance if settled.credits else decision.credits,
        _counted=None,
    )
