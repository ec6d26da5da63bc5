"""From an API key to its account. The write that counts a request then proves that it is live."""

import threading
from typing import NamedTuple

from cachetools import LRUCache

from tierline.accounts.plans import Plans
from tierline.counting import stored_keys
from tierline.identity import api_keys
from tierline.identity.callers import Account, account_named
from tierline.metering.faults import StoreGuard
from tierline.metering.meter import Meter
from tierline.metering.terms_finder import KeyProof, KeyRefused
from tierline.policy.routes import Rule
from tierline.runtime.clock import DAY, MINUTE, SECOND
from tierline.stores import Store

TRUSTED_WITHOUT_A_WRITE = 10 * SECOND  # on a route with no cost
_REFUSAL_KEPT = 5 * MINUTE


class KnownKey(NamedTuple):
    digest: str
    account: Account
    proof: KeyProof
    verified: int
    touched: int  # when this instance last recorded its use


class KeyChecker:
    def __init__(self, store: Store, plans: Plans, meter: Meter, guard: StoreGuard) -> None:
        self._store = store
        self._plans = plans
        self._meter = meter
        self._guard = guard
        self._known = LRUCache[str, KnownKey](4096)
        self._refused = LRUCache[str, int](4096)  # apart, so that made-up keys push no live one out
        self._lock = threading.Lock()

    def recall(self, secret: str, now: int) -> KnownKey | None:
        """What is known without a call. Raises KeyRefused if that is enough to refuse it."""
        digest = api_keys.digest_of(secret)
        with self._lock:
            known, refused_until = self._known.get(digest), self._refused.get(digest, 0)
        may_be_live = now < known.proof.ends if known else api_keys.is_well_formed(secret)
        if now < refused_until or not may_be_live:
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

    def keep(self, key: KnownKey) -> None:
        with self._lock:
            self._known[key.digest] = key

    def refuse(self, digest: str, now: int) -> None:
        with self._lock:
            self._known.pop(digest, None)
            self._refused[digest] = now + _REFUSAL_KEPT

    def _look_up(
        self, digest: str, known: KnownKey | None, rule: Rule, now: int
    ) -> KnownKey | None:
        if known:
            account: Account | None = known.account
        else:
            index = self._store.touch(stored_keys.api_key_key(digest), now)
            account = account_named(index.body.get("account", ""))
        if account is None:
            return None
        record = self._plans.record(account)
        if not (live := [key for key in record.live_keys(now) if key.digest == digest]):
            return None
        self._meter.expect(
            account, rule.quota, self._plans.last_known(record, now).terms(rule.quota, now)
        )
        proof = KeyProof(live[0].id, record.keys_revision, live[0].ends)
        return KnownKey(digest, account, proof, now, known.touched if known else now)
