"""The one place where a request becomes a decision, for every adapter."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from tierline.accounts.plans import Plans
from tierline.counting.checks import Denial
from tierline.counting.limits import Limits, MeteredRequest
from tierline.counting.terms import FOREVER
from tierline.counting.writes import new_write_id
from tierline.decision import Decision
from tierline.errors import StoreContended, StoreError, StoreUnavailable
from tierline.identity.callers import USER, Account, Anonymous, Caller
from tierline.identity.proxies import ProxyWatch
from tierline.metering.charged import Charged
from tierline.metering.corrections import Corrections, OnNotice
from tierline.metering.faults import StoreGuard
from tierline.metering.identifier import Identifier, Identity
from tierline.metering.meter import Meter
from tierline.metering.outcome import Outcome
from tierline.metering.terms_finder import KeyRefused
from tierline.policy import Policy
from tierline.policy.routes import Rule
from tierline.request import Request
from tierline.runtime.clock import DAY, MINUTE, SECOND, seconds_until
from tierline.stores import Store

if TYPE_CHECKING:
    from tierline.metering.key_checker import KnownKey

KEY_TRUSTED_IN_AN_OUTAGE = 5 * MINUTE

_AMBIGUOUS = Denial(FOREVER, "path")


class Decider:
    def __init__(
        self,
        policy: Policy,
        store: Store,
        plans: Plans,
        guard: StoreGuard,
        clock: Callable[[], int],
        on_notice: OnNotice | None = None,
    ) -> None:
        self._policy = policy
        self._guard = guard
        self._clock = clock
        self._limits = Limits(policy)
        self._meter = Meter(self._limits, store, plans, guard)
        self._proxy_watch = ProxyWatch(policy.addresses)
        self.identifier = Identifier(policy)
        self.corrections = Corrections(policy, store, guard, self._meter.denials, on_notice)
        if policy.keys:
            from tierline.metering.key_checker import KeyChecker

            self._keys = KeyChecker(store, plans, self._meter, guard)
        if policy.addresses.blocks:
            from tierline.metering.blocked_addresses import BlockedAddresses

            self._blocked = BlockedAddresses(store, guard)

    def may_wait(self, request: Request) -> bool:
        """Whether a request with no limit on it could still need a remote call."""
        return self._policy.addresses.blocks or self.identifier.may_wait(request)

    def decide(self, request: Request, rule: Rule, is_overloaded: bool = False) -> Decision:
        """An instance that `is_overloaded` treats the store as down."""
        now = self._clock()
        identity = self.identifier.identify(request, rule.takes_keys, now)
        user, claims, token_error, _ = identity.sign_in
        caller = identity.caller
        org = caller.id if isinstance(caller, Account) and caller.kind == "org" else None
        decision = Decision(
            caller=caller.name, user=user, org=org, claims=claims, token_error=token_error
        )
        honours_blocks = self._policy.addresses.blocks and not rule.is_preflight
        if honours_blocks and (until := self._blocked.until(identity.address, now)):
            return self._denied(decision, Denial(until, "blocked"), now)
        if identity.key:
            return self._decide_by_key(decision, identity.key, identity, rule, now, is_overloaded)
        if user is None and (rule.token_required or (token_error and rule.rejects_bad_tokens)):
            return replace(decision, status=401)
        if user is None and rule.is_limited:
            self._proxy_watch.see(caller.name, now)
        member = caller.name if user is None else USER + user
        try:
            return self._count(decision, caller, member, identity.address, rule, now, is_overloaded)
        except StoreError:
            return self._uncounted(decision, rule)

    def _decide_by_key(
        self,
        decision: Decision,
        secret: str,
        identity: Identity,
        rule: Rule,
        now: int,
        is_overloaded: bool,
    ) -> Decision:
        key = None
        try:
            key = self._keys.recall(secret, now)
            if is_overloaded:
                raise StoreUnavailable
            key = self._keys.check(secret, key, rule, now)
            member, keyed = f"key:{key.proof.id}", _for_key(key)
            return self._count(keyed, key.account, member, identity.address, rule, now, False, key)
        except KeyRefused:
            if key:
                self._keys.refuse(key.digest, now)
            return replace(decision, status=401)
        except StoreError:
            if key and now - key.verified <= KEY_TRUSTED_IN_AN_OUTAGE:
                return self._uncounted(_for_key(key), rule)
            return replace(decision, status=503)

    def _count(
        self,
        decision: Decision,
        caller: Caller,
        member: str,
        address: Anonymous,
        rule: Rule,
        now: int,
        is_overloaded: bool,
        key: "KnownKey | None" = None,
    ) -> Decision:
        """Raises KeyRefused, or StoreError."""
        if not rule.is_limited:
            return decision
        if rule.is_ambiguous and self._policy.mode == "enforce":
            return self._denied(decision, _AMBIGUOUS, now)
        if is_overloaded:
            raise StoreUnavailable
        if rule.is_ambiguous:  # it passes uncounted, but not with a revoked key or under a block
            block = self._meter.block_on(caller, key and key.proof, now)
            return self._denied(decision, block or _AMBIGUOUS, now)
        request = MeteredRequest(rule, caller, address, member, now, new_write_id(), self._clock)
        try:
            if rule.settles and not self.corrections.receipts.is_prepared:
                self._guard.run(self.corrections.receipts.prepare, now)
            outcome, proof = self._meter.count(request, key and key.proof)
        except StoreContended:  # or a flood of parallel requests would pass as an outage
            return self._denied(decision, Denial(now + SECOND, "rate"), now)
        if key and proof and rule.cost:
            self._keys.keep(key._replace(proof=proof, verified=now))
        if outcome.denial and outcome.denial.reason == "blocked":
            return self._denied(decision, outcome.denial, now)
        decision = self._with_quota(decision, request, outcome)
        return self._denied(decision, outcome.denial, now) if outcome.denial else decision

    def _with_quota(
        self, decision: Decision, request: MeteredRequest, outcome: Outcome
    ) -> Decision:
        if (check := outcome.checks.quota) is None:
            return decision
        rule, counter, paid = request.rule, outcome.counters[check.name], outcome.paid_by_credits
        terms = outcome.terms
        allowance, charged = self._limits.allowance(terms, rule.quota), None
        if not outcome.denial:
            period = self._limits.period(terms, rule.quota, check.spend.at)
            charged = Charged(
                request.write_id + os.urandom(6).hex(),
                request.now,
                request.caller.name,
                rule.quota,
                period,
                allowance.quota,
                rule.cost - paid,
                paid,
                rule.settles,
            )
            self.corrections.notify(
                request.write_id, charged.from_quota, charged, allowance, counter, request.now
            )
        balance = outcome.credits.balance if outcome.credits else 0
        return replace(
            decision,
            plan=terms.plan,
            quota=rule.quota,
            limit=allowance.limit(counter),
            remaining=allowance.remaining(counter),
            reset=None if allowance.quota is None else check.ends // SECOND,
            credits=balance if balance + paid > 0 else None,
            receipt=self.corrections.receipts.issue(charged) if charged and rule.settles else None,
            _counted=charged,
        )

    def _denied(self, decision: Decision, denial: Denial, now: int) -> Decision:
        shadow = self._policy.mode == "shadow" and denial.reason != "blocked"
        until = now + DAY if denial.until == FOREVER else denial.until
        return replace(
            decision,
            status=200 if shadow else 429,
            shadow=shadow,
            reason=denial.reason,
            retry_after=max(1, seconds_until(until, now)),
        )

    def _uncounted(self, decision: Decision, rule: Rule) -> Decision:
        denies = rule.on_store_error == "deny"
        if denies and self._policy.mode == "enforce":
            return replace(decision, status=503)
        return replace(decision, degraded=True, shadow=denies)


def _for_key(key: "KnownKey") -> Decision:
    kind, name = key.account
    user, org = (name, None) if kind == "user" else (None, name)
    return Decision(caller=key.account.name, user=user, org=org, key_id=key.proof.id)
