"""Requests that ended before the store had taken them rightly."""

import threading
from functools import partial

from tierline.accounts.core import Core
from tierline.identity.callers import Account
from tierline.metering.backlog import Backlog, Task
from tierline.metering.corrections import Corrections
from tierline.metering.late_use import LateUse, Waiting
from tierline.metering.once import Witness
from tierline.metering.payment import Payment
from tierline.metering.tab import REFUND, Tab
from tierline.runtime.background import start_afresh_after_a_fork


class Unfinished:
    def __init__(
        self, core: Core, witness: Witness, backlog: Backlog, corrections: Corrections
    ) -> None:
        self._core = core
        self._witness = witness
        self._backlog = backlog
        self._corrections = corrections
        start_afresh_after_a_fork(self)

    def start_afresh(self) -> None:
        self._latest: dict[tuple[Account, str | None], tuple[LateUse, Task]] = {}
        self._lock = threading.Lock()

    def undo(self, payment: Payment) -> None:
        """For a request that was not served: gives back whatever the store took for it."""
        request, tab = payment.request, Tab(None, settles=False, correction=REFUND)
        what = f"the return of up to {request.rule.cost:,} units to {request.caller.name!r}"
        self._backlog.attempt(lambda: self._finish(payment, tab), what)

    def count_later(self, payment: Payment, tab: Tab) -> None:
        """For a request that was served all the same."""
        request = payment.request
        if payment.is_open:
            what = f"a request of {request.caller.name!r} that may have been counted in part"
            self._backlog.add(lambda: self._finish(payment, tab), what)
        else:
            self._add_use(payment, tab)

    def _finish(self, payment: Payment, tab: Tab) -> None:
        payment.resolve()
        if not payment.is_counted:
            payment.release()
            self._add_use(payment, tab)
            return
        charge = payment.charge(plan_quota=0)  # so a settlement asks the counter
        notifier = self._corrections.notifier
        if notifier and tab.correction != REFUND and (checks := payment.outcome().checks).quota:
            allowance = self._core.limits.allowance(checks.terms, charge.quota)
            notifier.after(checks.quota.spend, charge, allowance, payment.read(checks.quota))
        payment.record()
        tab.charge = charge
        self._corrections.store(tab)

    def _add_use(self, payment: Payment, tab: Tab) -> None:
        """One task takes all that an account has used, so a long outage needs few writes."""
        request, work_id = payment.request, payment.work_id
        caller, quota = request.caller, request.rule.quota
        if not isinstance(caller, Account) or tab.correction == REFUND:
            return
        if not self._backlog.has_room_for_a_request(request.now):
            return
        new = partial(LateUse, self._core, self._witness, self._corrections, caller, quota, work_id)
        if work_id:  # it goes alone, since it may turn out to be a repeat
            (alone := new()).waiting.append(Waiting(tab, request))
            self._backlog.add(alone.run, alone)
            return
        with self._lock:
            use, task = self._latest.get((caller, quota), (None, None))
            if not (use and task and self._backlog.grow(task)):
                use = new()
                if task := self._backlog.add(partial(self._store, use), use):
                    self._latest[caller, quota] = use, task
            use.waiting.append(Waiting(tab, request))

    def _store(self, use: LateUse) -> None:
        with self._lock:
            is_latest = self._latest.get((use.account, use.quota), (None,))[0] is use
            if is_latest:  # its account's next request starts another
                del self._latest[use.account, use.quota]
        use.run()
