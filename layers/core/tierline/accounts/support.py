"""What support does for one caller: look, top up, reset, and give a plan by hand."""

from typing import NamedTuple

from tierline.accounts.entitlements import DEFAULT, CurrentPlan, Entitlement, current_plan
from tierline.accounts.plans import Plans
from tierline.accounts.sources import source_for
from tierline.counting.counter import Allowance, Counter
from tierline.counting.limits import Limits
from tierline.counting.writes import Adjust, new_write_id
from tierline.identity.callers import Account, Anonymous, Caller
from tierline.policy import ANON, Policy
from tierline.policy.periods import Period
from tierline.runtime.retries import Retries
from tierline.stores import Store

BY_ADDRESS = "addresses.plans"
CACHE = "cache"


class Usage(NamedTuple):
    current: CurrentPlan
    period: Period
    counter: Counter
    limit: int | None
    remaining: int | None


class Support:
    def __init__(self, policy: Policy, store: Store, retries: Retries) -> None:
        self._policy = policy
        self._limits = Limits(policy)
        self._store = store
        self._retries = retries
        self._plans = Plans(policy, store, source_for(policy.plan_source))

    def usage(self, caller: Caller, now: int) -> Usage:
        """What the caller's next request would find. Uses up nothing."""
        counter = self._retries.run(lambda: self._store.read(self._limits.quota_key(caller, now)))
        current = self._retries.run(lambda: self._current(caller, counter, now))
        allowance = Allowance(current.plan.quota, None)
        period = self._limits.period(caller, now)
        return Usage(
            current, period, counter, allowance.limit(counter), allowance.remaining(counter)
        )

    def grant(self, caller: Caller, units: int, now: int) -> None:
        self._adjust(Adjust(self._limits.quota_key(caller, now), new_write_id(), grant=units))

    def reset(self, caller: Caller, now: int) -> None:
        self._adjust(Adjust(self._limits.quota_key(caller, now), new_write_id(), clear_use=True))

    def set_plan(self, user: str, plan: str, until: int | None, now: int) -> None:
        entitlement = Entitlement(since=now, plan=plan, until=until)
        self._retries.run(lambda: self._plans.set_by_hand(Account("user", user), entitlement, now))

    def clear_plan(self, user: str, now: int) -> None:
        self._retries.run(lambda: self._plans.set_by_hand(Account("user", user), None, now))

    def _adjust(self, adjustment: Adjust) -> None:
        self._retries.run(lambda: self._store.write([adjustment]))

    def _current(self, caller: Caller, counter: Counter, now: int) -> CurrentPlan:
        if isinstance(caller, Anonymous):
            plan = self._policy.plans[caller.plan]
            return CurrentPlan(plan, DEFAULT if plan.name == ANON else BY_ADDRESS)
        cached = self._policy.user_plans.get(counter.plan or "")
        is_cached = cached is not None and counter.plan_until > now
        current = self._recorded(caller, now, may_ask=not is_cached)
        if cached and is_cached and cached != current.plan:
            return CurrentPlan(cached, CACHE, until=counter.plan_until)
        return current

    def _recorded(self, account: Account, now: int, may_ask: bool) -> CurrentPlan:
        kind = self._policy.plan_source.kind
        if kind != "builtin" and may_ask:
            return self._plans.look_up(account, now)[0]
        entitlements = self._plans.entitlements(account)
        # An app's `plan_for` cannot be called from here, but its last answer is on record.
        last_asked = "plan_for" if "plan_for" in entitlements else None
        outside = last_asked if kind == "builtin" else kind
        return current_plan(entitlements, self._policy, now, outside)
