"""What every part of one limiter works with."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from tierline.accounts.plans import Plans
from tierline.accounts.sources import PlanSource, source_for
from tierline.counting.limits import Limits
from tierline.policy import Policy
from tierline.runtime.clock import millis
from tierline.runtime.retries import Retries
from tierline.stores import Store

if TYPE_CHECKING:
    from tierline.history.reading import HistoryReader


class Core:
    def __init__(
        self,
        policy: Policy,
        store: Store,
        source: PlanSource | None,
        clock: Callable[[], float] | None,
        retries: Retries,
    ) -> None:
        self.policy = policy
        self.limits = Limits(policy)
        self.store = store
        self.source = source or source_for(policy.plan_source)
        self.plans = Plans(policy, store, self.source)
        self.retries = retries
        self._clock = clock

    def now(self) -> int:
        return millis((self._clock or time.time)())

    def history(self) -> "HistoryReader":
        """As it stands now. Raises PolicyError under a policy that keeps none."""
        from tierline.history.reading import HistoryReader

        return HistoryReader(self.policy, self.store, self.now())
