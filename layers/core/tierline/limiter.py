"""The library's front door: it puts the parts together, and reads the clock for them."""

import logging
import os
import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self, overload

from tierline.accounts.plans import Plans
from tierline.accounts.sources import PlanSource, accounts_called, source_for
from tierline.decision import Decision
from tierline.errors import InputError
from tierline.identity.callers import user_id
from tierline.metering.corrections import OnNotice
from tierline.metering.decider import Decider
from tierline.metering.faults import StoreGuard
from tierline.policy import Policy, load_policy
from tierline.policy.routes import Rule
from tierline.request import Request
from tierline.runtime import settings
from tierline.runtime.clock import millis
from tierline.runtime.retries import Retries
from tierline.stores import Store, configured_store

if TYPE_CHECKING:
    from tierline.accounts.api import Accounts
    from tierline.accounts.callback import PlanFor
    from tierline.accounts.editor import Editor

OnDecision = Callable[[Decision], object]


class Limiter:
    """Safe to share between threads. Make one with `from_file`: the constructor is not public."""

    def __init__(
        self,
        policy: Policy,
        store: Store,
        source: PlanSource | None = None,
        clock: Callable[[], float] | None = None,
        retries: Retries | None = None,
        on_decision: OnDecision | None = None,
        on_notice: OnNotice | None = None,
        counts_denials: bool = False,  # the Lambda functions count theirs in metrics
    ) -> None:
        self.policy = policy
        self._store = store
        self._clock = clock
        self._retries = retries or Retries()
        self._on_decision = on_decision
        self._plans = Plans(policy, store, source or source_for(policy.plan_source))
        guard = StoreGuard(self._retries)
        self._decider = Decider(policy, store, self._plans, guard, self._now, on_notice)
        self._denials = None
        if counts_denials:
            from tierline.reporting.denial_counter import DenialCounter

            self._denials = DenialCounter(policy.calendar, store, self._now)

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        store: str | None = None,
        plan_for: "PlanFor | None" = None,
        *,
        clock: Callable[[], float] | None = None,
        on_decision: OnDecision | None = None,
        on_notice: OnNotice | None = None,
    ) -> Self:
        """`store` is a URL. `clock` gives epoch seconds, for an app's own tests."""
        policy = load_policy(path)
        source = None
        if plan_for:
            from tierline.accounts.callback import callback_source  # asyncio is slow to import

            source = callback_source(plan_for)
        url = store or os.environ.get(settings.STORE) or "memory://"
        opened = configured_store(url=url)
        return cls(policy, opened, source, clock, None, on_decision, on_notice, counts_denials=True)

    @cached_property
    def accounts(self) -> "Accounts":
        """Plans, credits, keys and blocks: what the commands do."""
        from tierline.accounts.api import Accounts

        return Accounts(self._editor, self._retries, self._now)

    def decide(self, request: Request) -> Decision:
        """Counts the request if it is allowed. Blocks on the store, but never fails with it."""
        return self._decide(request, self.policy.router.rule_for(request.method, request.path))

    def refund(self, decision: Decision) -> Decision:
        """Gives a request's units back. Keep the decision that it returns, which has no more."""
        return self._decider.corrections.refund(decision, self._now())

    @overload
    def settle(self, decision: Decision, units: int) -> Decision: ...
    @overload
    def settle(self, decision: str, units: int) -> None: ...
    def settle(self, decision: Decision | str, units: int) -> Decision | None:
        """Replaces a request's estimate with its true cost. The first settlement or refund stands.

        Given a decision, it returns that as it then stands, and only logs a fault of the store.
        Given a receipt, it raises StoreError, so that the caller can try again.
        """
        from tierline.accounts import arguments

        units, corrections = arguments.units(units, "units"), self._decider.corrections
        if isinstance(decision, Decision):
            return corrections.settle(decision, units, self._now())
        corrections.settle_receipt(decision, units, self._now())
        return None

    def invalidate_plan(self, user: str | int) -> None:
        """Makes the account's next request, on every instance, look its plan up again.

        It takes the id that `plan_for` is given: a user's, or `org:<id>`.
        """
        if (name := user_id(user)) is None:
            raise InputError(f"{user!r:.80} is not a user's id. Pass text or a whole number.")
        for account in accounts_called(name, self.policy):
            self._retries.run(partial(self._editor.drop_terms, account, self._now()))

    def flush(self) -> None:
        """Stores the count of 429s now, which otherwise happens within seconds and at exit."""
        if self._denials:
            self._denials.flush()

    @cached_property
    def _editor(self) -> "Editor":
        from tierline.accounts.editor import Editor

        return Editor(self.policy, self._store, self._plans)

    def _decide(self, request: Request, rule: Rule, is_overloaded: bool = False) -> Decision:
        decision = self._decider.decide(request, rule, is_overloaded)
        if decision.reason and self._denials:
            self._denials.count(decision.reason, decision.shadow)
        if self._on_decision:
            try:
                self._on_decision(decision)
            except Exception:
                logging.getLogger("tierline").exception("on_decision failed.")
        return decision

    def _now(self) -> int:
        return millis((self._clock or time.time)())
