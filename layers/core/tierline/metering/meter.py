"""Counts requests, helped by what this instance has learnt from earlier ones."""

import logging
import threading

from cachetools import LRUCache

from tierline.accounts.plans import Plans
from tierline.counting.checks import Denial
from tierline.counting.limits import Limits, MeteredRequest
from tierline.counting.terms import Terms
from tierline.errors import StoreError
from tierline.identity.callers import Account, Caller
from tierline.metering.charge import Charge
from tierline.metering.denials import RecentDenials
from tierline.metering.faults import StoreGuard
from tierline.metering.outcome import Hint, Outcome
from tierline.metering.terms_finder import KeyProof, KeyRefused, TermsFinder
from tierline.stores import Store

log = logging.getLogger("tierline")


class Meter:
    def __init__(self, limits: Limits, store: Store, plans: Plans, guard: StoreGuard) -> None:
        self.denials = RecentDenials()
        self._limits = limits
        self._store = store
        self._plans = plans
        self._guard = guard
        self._carried = LRUCache[str, bool](4096)  # counters known to hold the earlier history
        self._hints = LRUCache[tuple[str, str | None], Hint](4096)  # by account and quota
        self._lock = threading.Lock()

    def expect(self, account: Account, quota: str | None, terms: Terms) -> None:
        """For terms that were learnt some other way, as in checking a key."""
        with self._lock:
            known = self._hints.get((account.name, quota))
            if not known or known.terms.extras != terms.extras:
                self._hints[account.name, quota] = Hint(terms)

    def count(
        self, request: MeteredRequest, key: KeyProof | None = None
    ) -> tuple[Outcome, KeyProof | None]:
        """With the key's proof as it now stands. Raises KeyRefused, or StoreError."""
        caller, rule = request.caller, request.rule
        hint, finder = None, None
        if isinstance(caller, Account) and rule.cost:
            finder = TermsFinder(caller, rule.quota, key, self._limits, self._plans)
            with self._lock:
                hint = self._hints.get((caller.name, rule.quota))
        hint = hint or Hint(self._limits.assumed_terms(caller))
        charge = Charge(request, hint, self._limits, self._store, finder)
        if counters := self.denials.certain(checks := charge.checks):
            return Outcome(checks, counters, hint.terms, checks.longest_denial(counters)), key
        outcome = self._run(charge, request)
        if finder:
            self._keep_hint(request, outcome, finder)
        return outcome, finder.key if finder else key

    def block_on(self, caller: Caller, key: KeyProof | None, now: int) -> Denial | None:
        """For a request that makes no write. Raises KeyRefused, or StoreError."""
        if not isinstance(caller, Account):
            return None
        record = self._guard.run(lambda: self._plans.record(caller), now)
        if key and not record.live_key(key.id, now):
            raise KeyRefused
        block = record.live_block(now)
        return Denial(block.until, "blocked") if block else None

    def _run(self, charge: Charge, request: MeteredRequest) -> Outcome:
        checks, quota = charge.checks, charge.checks.quota
        # A read costs a fifth of a refused write, and sees an upgrade just as well.
        reads_first = bool(self.denials.still_denying(checks))
        is_new = (
            quota
            and quota.spend.needs_carry
            and quota.spend.plan
            and quota.name not in self._carried
        )
        opens_period = bool(is_new and not checks.rates)
        try:
            outcome = self._guard.run(
                lambda: charge.run(reads_first, opens_period), request.now, len(checks.all) == 1
            )
        except (StoreError, KeyRefused):
            self._give_credits_back(charge, request)
            raise
        if outcome.denial:
            self.denials.note(outcome.counters, request.now)
        elif reads_first:
            for check in outcome.checks.all:
                self.denials.forget(check.name)
        if quota and is_new:
            with self._lock:
                self._carried[quota.name] = True
        return outcome

    def _give_credits_back(self, charge: Charge, request: MeteredRequest) -> None:
        try:
            if charge.has_touched_credits:
                self._guard.insist(charge.give_credits_back)
        except StoreError:
            log.error(
                "Up to %d credits may have been taken from %r for a request that was not counted.",
                request.rule.cost,
                request.caller.name,
            )

    def _keep_hint(self, request: MeteredRequest, outcome: Outcome, finder: TermsFinder) -> None:
        """Only for an account that a first guess would not suit, so that others take no room."""
        check, terms, name = outcome.checks.all[0], outcome.terms, request.caller.name
        guess = self._limits.assumed_terms(request.caller)
        is_usual = not terms.extras and (
            terms.plan == guess.plan or finder.counter_for(guess, check.spend.at) == check.name
        )
        with self._lock:
            if is_usual:
                self._hints.pop((name, request.rule.quota), None)
                return
            counter = outcome.counters[check.name]
            left = self._limits.allowance(terms, request.rule.quota).remaining(counter)
            credits = outcome.credits and outcome.credits._replace(write_ids=())
            self._hints[name, request.rule.quota] = Hint(terms, check.name, left, credits)
