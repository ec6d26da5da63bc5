"""The library's front door: it puts the parts together, and reads the clock for them."""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from tierline.accounts.plans import Plans
from tierline.accounts.sources import PlanSource, source_for
from tierline.counting.limits import Limits
from tierline.decision import Decision
from tierline.identity.callers import Account, user_id
from tierline.metering.decider import Decider
from tierline.metering.faults import StoreGuard
from tierline.metering.meter import Meter
from tierline.policy import Policy, load_policy
from tierline.request import Request
from tierline.runtime import settings
from tierline.runtime.clock import millis
from tierline.runtime.retries import Retries
from tierline.stores import Store, configured_store

if TYPE_CHECKING:
    from tierline.accounts.callback import PlanFor


class Limiter:
    """Safe to share between threads. Make one with `from_file`: the constructor is not public."""

    def __init__(
        self,
        policy: Policy,
        store: Store,
        source: PlanSource | None = None,
        clock: Callable[[], float] | None = None,
        retries: Retries | None = None,
    ) -> None:
        self.policy = policy
        self._clock = clock
        self._retries = retries or Retries()
        self._plans = Plans(policy, store, source or source_for(policy.plan_source))
        meter = Meter(Limits(policy), store, self._plans, StoreGuard(self._retries))
        self._decider = Decider(policy, meter, self._now)

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        store: str | None = None,
        plan_for: "PlanFor | None" = None,
        *,
        clock: Callable[[], float] | None = None,
    ) -> Self:
        """`store` is a URL. `clock` gives epoch seconds, for an app's own tests."""
        policy = load_policy(path)
        source = None
        if plan_for:
            from tierline.accounts.callback import callback_source  # asyncio is slow to import

            source = callback_source(plan_for)
        url = store or os.environ.get(settings.STORE) or "memory://"
        return cls(policy, configured_store(url=url), source, clock)

    def decide(self, request: Request) -> Decision:
        """Counts the request if it is allowed. Blocks on the store, but never fails with it."""
        rule = self.policy.router.rule_for(request.method, request.path)
        return self._decider.decide(request, rule)

    def refund(self, decision: Decision) -> Decision:
        """Gives a request's quota units back, once, and returns the decision as it then stands."""
        return self._decider.refund(decision)

    def invalidate_plan(self, user: str | int) -> None:
        """Makes the user's next request, on every instance, look their plan up again."""
        if (name := user_id(user)) is None:
            raise ValueError(f"{user!r:.80} is not a user's id. Pass text or a whole number.")
        now = self._now()
        self._retries.run(lambda: self._plans.invalidate(Account("user", name), now))

    def _now(self) -> int:
        return millis((self._clock or time.time)())
