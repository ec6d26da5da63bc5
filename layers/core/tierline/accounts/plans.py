"""Looks plans up and changes them, so that the very next request sees a change."""

import logging
from collections.abc import Callable

from tierline.accounts.entitlements import (
    HAND,
    CurrentPlan,
    Entitlement,
    Entitlements,
    current_plan,
    from_json,
    to_json,
    with_event,
)
from tierline.accounts.sources import PlanSource
from tierline.counting import stored_keys
from tierline.counting.limits import Limits
from tierline.counting.terms import Terms
from tierline.counting.writes import Adjust, new_write_id
from tierline.errors import RemoteError, RemoteUnavailable
from tierline.identity.callers import Account
from tierline.policy import FREE, Policy
from tierline.runtime.breaker import Breaker
from tierline.runtime.clock import MAX_SKEW, SECOND
from tierline.stores import Store, update_document

log = logging.getLogger("tierline")

_CACHE_WHILE_DOWN = 30 * SECOND


class Plans:
    def __init__(self, policy: Policy, store: Store, source: PlanSource | None = None) -> None:
        self._policy = policy
        self._limits = Limits(policy)
        self._store = store
        self._source = source
        self._source_breaker = Breaker(failures_to_open=3)

    def terms(self, account: Account, now: int) -> Terms:
        current, cache = self.look_up(account, now)
        return Terms(current.plan.name, min(now + cache, current.until or now + cache))

    def look_up(self, account: Account, now: int) -> tuple[CurrentPlan, int]:
        """With the time for which it may be cached."""
        entitlements = self.entitlements(account)
        current = self._current(entitlements, now)
        cache = self._policy.plan_source.cache
        if self._source and current.source != HAND:
            try:
                current = self._current(self._ask(self._source, account, entitlements, now), now)
            except RemoteError as error:
                log.warning("The plan source is down, so the last known plan holds: %s", error)
                cache = min(cache, _CACHE_WHILE_DOWN)
        return current, cache

    def entitlements(self, account: Account) -> Entitlements:
        return from_json(self._store.load(stored_keys.plan_key(account.name)).body)

    def record_event(
        self, account: Account, source: str, entitlement: Entitlement, now: int
    ) -> bool:
        """Stores it, unless the source has given a later one. True if that is an upgrade."""
        before, after = self._update(
            account, lambda known: with_event(known, source, entitlement, self._policy, now)
        )
        # For a repeat too: the first delivery may have failed between the two steps.
        self.invalidate(account, now)
        return self._current(after, now).plan.size > self._current(before, now).plan.size

    def set_by_hand(self, account: Account, entitlement: Entitlement | None, now: int) -> None:
        self._update(account, _replacing(HAND, entitlement))
        self.invalidate(account, now)

    def invalidate(self, account: Account, now: int) -> None:
        """Drops the cached plan; near midnight, on both sides of it."""
        moments = (now - MAX_SKEW, now + MAX_SKEW)
        keys = (self._limits.quota_key(account, moment) for moment in moments)
        for key in {key.name: key for key in keys}.values():
            self._store.write([Adjust(key, new_write_id(), drop_terms=True)])

    def _ask(
        self, source: PlanSource, account: Account, known: Entitlements, now: int
    ) -> Entitlements:
        """Asks the source, and keeps its answer as the last known plan when that is news."""
        if not self._source_breaker.admits(now):
            raise RemoteError("it failed a moment ago")
        try:
            name = source.plan_of(account.id, now)
        except RemoteUnavailable:  # not a 404: one odd user must not hold up another's payment
            self._source_breaker.failed(now)
            raise
        self._source_breaker.succeeded()
        if name and name not in self._policy.user_plans:
            log.warning("The plan source names %.40r, which the policy lacks. Add it.", name)
        entitlement = (
            Entitlement(now, name) if name != FREE and name in self._policy.user_plans else None
        )
        last = known.get(source.name)
        if (entitlement and entitlement.plan) == (last and last.plan):
            return known
        return self._update(account, _replacing(source.name, entitlement))[1]

    def _current(self, entitlements: Entitlements, now: int) -> CurrentPlan:
        outside = self._source.name if self._source else None
        return current_plan(entitlements, self._policy, now, outside)

    def _update(
        self, account: Account, change: Callable[[Entitlements], Entitlements]
    ) -> tuple[Entitlements, Entitlements]:
        before, after = update_document(
            self._store,
            stored_keys.plan_key(account.name),
            lambda body: to_json(change(from_json(body)), body),
        )
        return from_json(before), from_json(after)


def _replacing(
    source: str, entitlement: Entitlement | None
) -> Callable[[Entitlements], Entitlements]:
    def change(known: Entitlements) -> Entitlements:
        others = {name: other for name, other in known.items() if name != source}
        return others | {source: entitlement} if entitlement else others

    return change
