"""Finds the terms under which one request is counted: in its counter, or else by a lookup."""

from typing import NamedTuple

from tierline.accounts.plans import Plans
from tierline.counting.counter import Counter
from tierline.counting.limits import Limits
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


class TermsFinder:
    def __init__(
        self,
        account: Account,
        quota: str | None,
        key: KeyProof | None,
        limits: Limits,
        plans: Plans,
    ) -> None:
        self.key = key
        self.renewal: Renewal | None = None
        self._account = account
        self._quota = quota
        self._limits = limits
        self._plans = plans
        self._looked_up_for: tuple[str, int, str | None] | None = None
        self._has_moved = False

    def vouches_for_key(self, terms: Terms) -> bool:
        return self.key is None or self.key.revision == terms.keys

    def find(self, name: str, counter: Counter, at: int) -> Terms:
        """They may belong to another counter than this one. Raises KeyRefused."""
        cached = self._limits.cached_terms(counter, at)
        if cached and self.counter_for(cached, at) == name and self.vouches_for_key(cached):
            self.renewal = None
            return cached
        # An earlier round's lookup stands, unless the terms were dropped since. Release 1.0 drops
        # them by writing 0, so a counter that holds 0 cannot tell.
        state, known = (name, counter.plan_until, counter.extras), self.renewal
        if not (
            known and known.terms.until > at and known.replaces and state == self._looked_up_for
        ):
            known = self.renewal = Renewal(self._look_up(name, at), counter.plan_until)
            self._looked_up_for = state
        return known.terms

    def counter_for(self, terms: Terms, at: int) -> str:
        return self._limits.quota_key(self._account, terms, self._quota, at).name

    def _look_up(self, name: str, at: int) -> Terms:
        record = self._plans.record(self._account)
        if self.key:
            if not (live := record.live_key(self.key.id, at)):
                raise KeyRefused
            self.key = KeyProof(self.key.id, record.keys_revision, live.ends)
        known = self._plans.last_known(record, at)
        terms = known.terms(self._quota, at)
        if self.counter_for(terms, at) != name and not self._has_moved:
            self._has_moved = True  # that counter may be fresh, and spare the plan source a call
            return terms
        return self._plans.confirmed(self._account, known, at).terms(self._quota, at)
