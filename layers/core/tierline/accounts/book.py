"""Looks plans up and changes them, so that the very next request sees a change."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from tierline.accounts.entitlements import (
    HAND,
    Entitlement,
    Entitlements,
    Standing,
    from_json,
    standing_from,
    to_json,
    with_event,
)
from tierline.accounts.sources import PlanSource
from tierline.counting import stored_keys
from tierline.counting.counter import Amend
from tierline.counting.tariff import Tariff
from tierline.errors import RemoteError, RemoteUnavailable
from tierline.identity.callers import Account
from tierline.policy import FREE, Policy
from tierline.runtime.breaker import Breaker
from tierline.runtime.clock import MAX_SKEW, SECOND
from tierline.stores import Store, update_document

log = logging.getLogger("tierline")

_CACHE_WHILE_DOWN = 30 * SECOND


class Lookup(NamedTuple):
    standing: Standing
    cache_until: int


class PlanBook:
    def __init__(self, policy: Policy, store: Store, source: PlanSource | None = None) -> None:
        self._policy = policy
        self._tariff = Tariff(policy)
        self._store = store
        self._source = source
        self._source_breaker = Breaker(failures_to_open=3)

    def look_up(self, user: str, now: int) -> Lookup:
        entitlements = self.entitlements(user)
        standing = self._standing(entitlements, now)
        cache = self._policy.plan_source.cache
        if self._source and standing.source != HAND:
            try:
                standing = self._standing(self._ask(self._source, user, entitlements, now), now)
            except RemoteError as error:
                log.warning("The plan source is down, so the last known plan holds: %s", error)
                cache = min(cache, _CACHE_WHILE_DOWN)
        return Lookup(standing, min(now + cache, standing.until or now + cache))

    def entitlements(self, user: str) -> Entitlements:
        return from_json(self._store.load(_key(user)).body)

    def record_event(self, user: str, source: str, word: Entitlement, now: int) -> bool:
        """Stores a provider's word, unless it has a later one. True if that is an upgrade."""
        before, after = self._update(
            user, lambda known: with_event(known, source, word, self._policy, now)
        )
        # For a repeat too: the first delivery may have failed between the two steps.
        self.invalidate(user, now)
        return self._standing(after, now).plan.size > self._standing(before, now).plan.size

    def set_by_hand(self, user: str, word: Entitlement | None, now: int) -> None:
        self._update(user, _replacing(HAND, word))
        self.invalidate(user, now)

    def invalidate(self, user: str, now: int) -> None:
        """Drops the cached plan; near midnight, on both sides of it."""
        moments = (now - MAX_SKEW, now + MAX_SKEW)
        slots = (self._tariff.slot(Account("user", user), moment) for moment in moments)
        for slot in {slot.key: slot for slot in slots}.values():
            self._store.amend(Amend(slot, stored_keys.new_token(), drop_plan=True))

    def _ask(self, source: PlanSource, user: str, known: Entitlements, now: int) -> Entitlements:
        """Asks the source, and keeps its answer as the last known plan when that is news."""
        if not self._source_breaker.admits(now):
            raise RemoteError("it failed a moment ago")
        try:
            name = source.plan_of(user, now)
        except RemoteUnavailable:  # not a 404: one odd user must not hold up another's payment
            self._source_breaker.failed(now)
            raise
        self._source_breaker.succeeded()
        if name and name not in self._policy.user_plans:
            log.warning("The plan source names %.40r, which the policy lacks. Add it.", name)
        word = Entitlement(now, name) if name != FREE and name in self._policy.user_plans else None
        last = known.get(source.name)
        if (word and word.plan) == (last and last.plan):
            return known
        return self._update(user, _replacing(source.name, word))[1]

    def _standing(self, entitlements: Entitlements, now: int) -> Standing:
        outside = self._source.name if self._source else None
        return standing_from(entitlements, self._policy, now, outside)

    def _update(
        self, user: str, change: Callable[[Entitlements], Entitlements]
    ) -> tuple[Entitlements, Entitlements]:
        before, after = update_document(
            self._store, _key(user), lambda body: to_json(change(from_json(body)))
        )
        return from_json(before), from_json(after)


def _replacing(source: str, word: Entitlement | None) -> Callable[[Entitlements], Entitlements]:
    def change(known: Entitlements) -> Entitlements:
        others = {name: other for name, other in known.items() if name != source}
        return others | {source: word} if word else others

    return change


def _key(user: str) -> str:
    return stored_keys.plan_key(Account("user", user).name)
