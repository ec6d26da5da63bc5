"""From an API key to its account. The write that counts a request then proves that it is live."""

import threading
from typing import NamedTuple

from cachetools import LRUCache

from tierline.accounts.core import Core
from tierline.counting import stored_keys
from tierline.errors import StoreError
from tierline.identity import api_keys
from tierline.identity.callers import Account, account_named
from tierline.metering.faults import StoreGuard
from tierline.metering.memory import Hint, Memory
from tierline.metering.terms_finder import KeyProof, KeyRefused
from tierline.policy.routes import Rule
from tierline.request import Headers
from tierline.runtime.clock import DAY, HOUR, MINUTE, SECOND

TRUSTED_WITHOUT_A_WRITE = 10 * SECOND  # on a route with no cost
TRUSTED_IN_AN_OUTAGE = 5 * MINUTE
_REFUSAL_KEPT = 5 * MINUTE
_WARY_FOR = HOUR
_STRANGER_KEPT = 10 * SECOND  # what is no key now may be imported at any moment


class KnownKey(NamedTuple):
    digest: str
    account: Account
    proof: KeyProof
    verified: int
    touched: int  # when this instance last recorded its use

    def is_trusted_without_the_store(self, now: int) -> bool:
        return now - self.verified <= TRUSTED_IN_AN_OUTAGE


class KeyChecker:
    def __init__(self, core: Core, guard: StoreGuard, memory: Memory) -> None:
        assert core.policy.keys
        self._policy = core.policy.keys
        self._store = core.store
        self._plans = core.plans
        self._memory = memory
        self._guard = guard
        self._known = LRUCache[str, KnownKey](4096)
        self._refused = LRUCache[str, int](4096)  # apart, so that made-up keys push no live one out
        self._strangers = LRUCache[str, int](4096)  # the app's own credentials
        self._lock = threading.Lock()
        self._wary_until = 0

    def imported_in(self, headers: Headers, now: int, spares_the_store: bool = False) -> str | None:
        """The first credential that was ever imported, live or not. Raises StoreError.

        If it `spares_the_store`, one that is not known is taken for a key.
        """
        for secret in api_keys.maybe_imported(headers, self._policy):
            if self._was_imported(api_keys.digest_of(secret), now, spares_the_store):
                return secret
        return None

    def recall(self, secret: str, now: int) -> KnownKey | None:
        """What is known without a call. Raises KeyRefused if that is enough to refuse it."""
        digest = api_keys.digest_of(secret)
        with self._lock:
            known, refused_until = self._known.get(digest), self._refused.get(digest, 0)
        may_exist = known or self._policy.imported or api_keys.is_well_formed(secret)
        if now < refused_until or not may_exist or (known and now >= known.proof.ends):
            raise KeyRefused
        return known

    def check(self, secret: str, known: KnownKey | None, rule: Rule, now: int) -> KnownKey:
        """Raises KeyRefused, or StoreError."""
        is_touched = known and known.touched // DAY == now // DAY
        if known and is_touched and (rule.cost or now - known.verified < TRUSTED_WITHOUT_A_WRITE):
            return known
        digest = api_keys.digest_of(secret)
        found = self._guard.run(
            lambda: self._look_up(digest, known if is_touched else None, rule, now), now
        )
        if found is None:
            self.refuse(digest, now)
            raise KeyRefused
        self.keep(found)
        return found

    def vouched_for(self, account: Account, key_id: str, now: int) -> KnownKey:
        """A key that an earlier decision accepted. The write proves that it is still live."""
        with self._lock:
            known = self._known.get(name := f"{key_id}#{account.name}")
        proof = known.proof if known and now < known.proof.ends else KeyProof(key_id, "", now)
        return KnownKey(name, account, proof, now, now)

    def keep(self, key: KnownKey) -> None:
        with self._lock:
            self._known[key.digest] = key

    def refuse(self, digest: str, now: int) -> None:
        with self._lock:
            self._known.pop(digest, None)
            self._refused[digest] = now + (
                _STRANGER_KEPT if self._policy.imported else _REFUSAL_KEPT
            )

    def _was_imported(self, digest: str, now: int, spares_the_store: bool) -> bool:
        with self._lock:
            is_known, stranger_until = digest in self._known, self._strangers.get(digest, 0)
        if is_known or now < stranger_until:
            return is_known
        if spares_the_store:
            return not stranger_until
        try:
            name = stored_keys.imported_key(digest)
            if self._guard.run(lambda: self._store.load(name), now).revision:
                return True
        except StoreError:
            if not stranger_until:
                raise
        with self._lock:
            self._strangers[digest] = now + _STRANGER_KEPT
        return False

    def _look_up(
        self, digest: str, known: KnownKey | None, rule: Rule, now: int
    ) -> KnownKey | None:
        if (account := known.account if known else self._account_of(digest, now)) is None:
            return None
        record = self._plans.record(account)
        if not (live := [key for key in record.live_keys(now) if key.digest == digest]):
            return None
        terms = self._plans.last_known(record, now).terms(rule.quota, now)
        hint = self._memory.hint(account.name, rule.quota)
        if not hint or hint.terms.extras != terms.extras:
            self._memory.keep_hint(account.name, rule.quota, Hint(terms))
        proof = KeyProof.of(record, live[0].id, now)
        return KnownKey(digest, account, proof, now, known.touched if known else now)

    def _account_of(self, digest: str, now: int) -> Account | None:
        """Notes the key's use too. That is a write, so after a made-up key it reads first."""
        name = stored_keys.api_key_key(digest)
        index = self._store.load(name) if now < self._wary_until else None
        if index is None or (index.revision and index.touched // DAY != now // DAY):
            index = self._store.touch(name, now)
        if not index.revision:
            self._wary_until = now + _WARY_FOR
        return account_named(index.body.get("account", ""))
