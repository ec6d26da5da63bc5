"""Finds the terms under which one request is counted: in its counter, or else by a lookup."""

from typing import NamedTuple

from tierline.accounts.core import Core
from tierline.accounts.record import AccountRecord
from tierline.counting.counter import Counter
from tierline.counting.terms import Terms
from tierline.counting.writes import Renewal
from tierline.identity.callers import Account


class KeyRefused(Exception):
    """What came as a key is not a live one."""


class KeyProof(NamedTuple):
    """A key was live at this revision of its account's keys, and is for as long as that lasts."""

    id: str
    revision: str | None
    ends: int

    @classmethod
    def of(cls, record: AccountRecord, key_id: str, now: int) -> "KeyProof":
        """Raises KeyRefused."""
        if not (live := record.live_key(key_id, now)):
            raise KeyRefused
        return cls(key_id, record.keys_revision, live.ends)

    def holds_under(self, terms: Terms) -> bool:
        return self.revision == terms.keys


class TermsFinder:
    """Made for one request, so that its later rounds need no second lookup."""

    def __init__(self, core: Core, account: Account, quota: str | None) -> None:
        self.renewal: Renewal | None = None  # set if the counter has to be given the terms
        self._limits = core.limits
        self._plans = core.plans
        self._account = account
        self._quota = quota
        self._looked_up_for: tuple[str, int, str | None] | None = None
        self._has_moved = False

    def find(
        self, name: str, counter: Counter, key: KeyProof | None, at: int
    ) -> tuple[Terms, KeyProof | None]:
        """They may belong to another counter than this one. Raises KeyRefused."""
        cached = self._limits.cached_terms(counter, at)
        is_vouched_for = cached and (not key or key.holds_under(cached))
        if cached and is_vouched_for and self._counter_for(cached, at) == name:
            self.renewal = None
            return cached, key
        state = name, counter.terms_until, counter.extras  # which differs once terms are dropped
        if not (self.renewal and self.renewal.terms.until > at and state == self._looked_up_for):
            record = self._plans.record(self._account)
            key = key and KeyProof.of(record, key.id, at)
            self.renewal = Renewal(self._terms_from(record, name, at), counter.terms_until)
            self._looked_up_for = state
        return self.renewal.terms, key

    def _counter_for(self, terms: Terms, at: int) -> str:
        return self._limits.quota_key(self._account, terms, self._quota, at).name

    def _terms_from(self, record: AccountRecord, name: str, at: int) -> Terms:
        known = self._plans.last_known(record, at)
        terms = known.terms(self._quota, at)
        if self._counter_for(terms, at) != name and not self._has_moved:
            self._has_moved = True  # that counter may be fresh, and spare the plan source a call
            return terms
        return self._plans.confirmed(self._account, known, at).terms(self._quota, at)
