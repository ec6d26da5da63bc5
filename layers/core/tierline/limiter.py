"""The library's front door. It puts the parts together."""

import os
from collections.abc import Awaitable, Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self, TypeVar, overload

from tierline.accounts.core import Core
from tierline.accounts.sources import PlanSource, accounts_called
from tierline.decision import Decision
from tierline.metering.corrections import OnNotice
from tierline.metering.decider import Decider, OnDecision
from tierline.policy import Policy, load_policy
from tierline.request import Request
from tierline.runtime import settings
from tierline.runtime.retries import Retries
from tierline.stores import Store, configured_store
from tierline.stores.opener import default_url

if TYPE_CHECKING:
    from tierline.accounts.api import Accounts
    from tierline.accounts.callback import PlanFor
    from tierline.metering.coroutines import Coroutines
    from tierline.user import Id

T = TypeVar("T")


class Limiter:
    """Safe to share between threads. Make one with `from_file`.

    The constructor is not public, and neither are the parts that it puts together.
    """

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
        has_timer: bool = False,  # a thread works the backlog off; Lambda would freeze it
    ) -> None:
        self.core = Core(policy, store, source, clock, retries or Retries())
        # An app's `plan_for` replaces the policy's source, and then no price or pack gives a plan.
        in_force = policy.plan_source._replace(kind=self.core.plans.source_kind)
        self.policy = policy._replace(plan_source=in_force)
        self.decider = Decider(self.core, has_timer)
        self.corrections = self.decider.corrections
        self.denials = None
        if counts_denials:
            from tierline.reporting.denial_counter import DenialCounter

            self.denials = DenialCounter(policy.calendar, store, self.core.now)
            self.decider.listeners.append(self.denials.count)
        if on_decision:
            self.decider.listeners.append(partial(self._call_back, on_decision, "on_decision"))
        if on_notice:
            self.corrections.notify_by_default(partial(self._call_back, on_notice, "on_notice"))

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
            from tierline.accounts.callback import CallbackSource  # asyncio is slow to import

            source = CallbackSource(plan_for)
        return cls(
            policy,
            configured_store(url=store or os.environ.get(settings.STORE) or default_url(path)),
            source,
            clock,
            on_decision=on_decision,
            on_notice=on_notice,
            counts_denials=True,
            has_timer=not settings.is_in_lambda(),
        )

    @cached_property
    def accounts(self) -> "Accounts":
        """Plans, credits, keys and blocks: what the commands do."""
        from tierline.accounts.api import Accounts

        return Accounts(self.core)

    def decide(self, request: Request) -> Decision:
        """Counts the request if it is allowed. Blocks on the store, but never fails with it."""
        rule = self.policy.router.rule_for(request.method, request.path)
        return self.decider.decide(request, rule)

    def spend(
        self,
        caller: str | Decision,
        units: int,
        *,
        quota: str | None = None,
        id: str | None = None,
        name: str | None = None,
    ) -> Decision:
        """Counts work that is no request, and refuses it as it would a request of that cost.

        An earlier decision gives its account, member and key. An `id` counts once for a day, unless
        it is refunded. `name` is its route in history.
        """
        from tierline.metering.spending import spend

        return spend(self.core, self.decider, caller, units, quota, id, name)

    def refund(self, decision: Decision) -> Decision:
        """Gives a request's units back, and returns the decision as it then stands."""
        return self.corrections.refund(decision)

    @overload
    def settle(self, decision: Decision, units: int) -> Decision: ...
    @overload
    def settle(self, decision: str, units: int) -> None: ...
    def settle(self, decision: Decision | str, units: int) -> Decision | None:
        """Replaces a request's estimate with its true cost. The first settlement or refund stands.

        Given a decision, it returns that as it then stands, and the backlog covers a fault of the
        store. Given a receipt, it raises StoreError, so that the caller can try again.
        """
        from tierline.accounts import arguments

        units = arguments.units(units, "units")
        if isinstance(decision, Decision):
            return self.corrections.settle(decision, units)
        self.corrections.settle_receipt(decision, units)
        return None

    def invalidate_plan(self, user: "Id") -> None:
        """Makes the account's next request, on every instance, look its plan up again.

        It takes the id that `plan_for` is given: a user's, or `org:<id>`.
        """
        from tierline.accounts.editor import Editor
        from tierline.identity.own_users import own_id

        for account in accounts_called(own_id(user, "A user's id"), self.policy):
            self.core.retries.run(partial(Editor(self.core).drop_terms, account, self.core.now()))

    def flush(self) -> None:
        """Stores the backlog and the count of 429s now, and lets running callbacks finish."""
        self.decider.backlog.flush()
        if self.corrections.recorder:
            self.corrections.recorder.backlog.flush()
        if self.denials:
            self.denials.flush()
        if "_coroutines" in vars(self):
            self._coroutines.finish()

    def _call_back(self, callback: Callable[[T], object], name: str, news: T) -> None:
        if isinstance(answer := callback(news), Awaitable):
            self._coroutines.start(answer, name, is_precious=name == "on_notice")

    @cached_property
    def _coroutines(self) -> "Coroutines":
        from tierline.metering.coroutines import Coroutines  # asyncio is slow to import

        return Coroutines()
