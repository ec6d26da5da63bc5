"""What support does for one caller: look, top up, reset, and give a plan by hand."""

from typing import NamedTuple

from tierline.accounts.book import PlanBook
from tierline.accounts.entitlements import DEFAULT, Entitlement, Standing, standing_from
from tierline.accounts.sources import source_for
from tierline.counting import stored_keys
from tierline.counting.counter import Allowance, Amend, Counter
from tierline.counting.tariff import Tariff
from tierline.identity.callers import Anonymous, Caller
from tierline.policy import ANON, Policy
from tierline.policy.periods import Period
from tierline.runtime.retries import Retries
from tierline.stores import Store

BY_ADDRESS = "addresses.plans"
CACHE = "cache"


class Usage(NamedTuple):
    standing: Standing
    period: Period
    counter: Counter
    limit: int | None
    remaining: int | None


class Support:
    def __init__(self, policy: Policy, store: Store, retries: Retries) -> None:
        self._policy = policy
        self._tariff = Tariff(policy)
        self._store = store
        self._retries = retries
        self._plans = PlanBook(policy, store, source_for(policy.plan_source))

    def usage(self, caller: Caller, now: int) -> Usage:
        """What the caller's next request would find. Uses up nothing."""
        counter = self._retries.run(lambda: self._store.read(self._tariff.slot(caller, now)))
        standing = self._retries.run(lambda: self._standing(caller, counter, now))
        allowance = Allowance(standing.plan.quota, None)
        period = self._tariff.period(caller, now)
        return Usage(
            standing, period, counter, allowance.limit(counter), allowance.remaining(counter)
        )

    def grant(self, caller: Caller, units: int, now: int) -> None:
        self._amend(Amend(self._tariff.slot(caller, now), stored_keys.new_token(), grant=units))

    def reset(self, caller: Caller, now: int) -> None:
        self._amend(Amend(self._tariff.slot(caller, now), stored_keys.new_token(), clear_use=True))

    def set_plan(self, user: str, plan: str, until: int | None, now: int) -> None:
        word = Entitlement(since=now, plan=plan, until=until)
        self._retries.run(lambda: self._plans.set_by_hand(user, word, now))

    def clear_plan(self, user: str, now: int) -> None:
        self._retries.run(lambda: self._plans.set_by_hand(user, None, now))

    def _amend(self, amendment: Amend) -> None:
        self._retries.run(lambda: self._store.amend(amendment))

    def _standing(self, caller: Caller, counter: Counter, now: int) -> Standing:
        if isinstance(caller, Anonymous):
            plan = self._policy.plans[caller.plan]
            return Standing(plan, DEFAULT if plan.name == ANON else BY_ADDRESS)
        cached = self._policy.user_plans.get(counter.plan or "")
        is_cached = cached is not None and counter.plan_until > now
        standing = self._recorded(caller.id, now, may_ask=not is_cached)
        if cached and is_cached and cached != standing.plan:
            return Standing(cached, CACHE, until=counter.plan_until)
        return standing

    def _recorded(self, user: str, now: int, may_ask: bool) -> Standing:
        kind = self._policy.plan_source.kind
        if kind != "builtin" and may_ask:
            return self._plans.look_up(user, now).standing
        entitlements = self._plans.entitlements(user)
        # An app's `plan_for` cannot be called from here, but its last answer is on record.
        last_asked = "plan_for" if "plan_for" in entitlements else None
        outside = last_asked if kind == "builtin" else kind
        return standing_from(entitlements, self._policy, now, outside)
