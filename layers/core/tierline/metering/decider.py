"""The one place where a request becomes a decision: who is calling, and what they owe."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tierline.accounts.core import Core
from tierline.counting.checks import Denial, LimitCheck
from tierline.counting.counter import Allowance, Counter
from tierline.counting.limits import MeteredRequest
from tierline.counting.terms import FOREVER
from tierline.counting.writes import new_write_id
from tierline.decision import Decision
from tierline.errors import CallerTooFast, ProcessFull, StoreBusy, StoreError, StoreUnavailable
from tierline.identity.callers import Account
from tierline.identity.proxies import ProxyWatch
from tierline.identity.tokens import SignIn
from tierline.identity.unread import UnreadWatch
from tierline.metering.backlog import Backlog
from tierline.metering.corrections import Corrections
from tierline.metering.faults import StoreGuard
from tierline.metering.identifier import Identifier, Identity
from tierline.metering.memory import Memory
from tierline.metering.meter import Meter
from tierline.metering.once import witness_for
from tierline.metering.payment import Payment
from tierline.metering.tab import Tab
from tierline.metering.terms_finder import KeyRefused
from tierline.policy.routes import Rule
from tierline.request import Request
from tierline.runtime.clock import DAY, SECOND, seconds_until

if TYPE_CHECKING:
    from tierline.metering.key_checker import KnownKey
    from tierline.metering.unfinished import Unfinished
    from tierline.metering.work_id import WorkId

OnDecision = Callable[[Decision], object]
Fields = dict[str, Any]  # of a Decision

log = logging.getLogger("tierline")

_AMBIGUOUS = Denial(FOREVER, "path")


class Decider:
    def __init__(self, core: Core, has_timer: bool) -> None:
        self.listeners: list[OnDecision] = []
        self.settles_by_receipt_alone = False  # as behind the authorizer, which sees no answer
        self._core = core
        self._policy = policy = core.policy
        self._enforces = policy.mode == "enforce"
        self._imports_keys = policy.keys and policy.keys.imported
        self._memory = Memory(core.now)
        self._witness = witness_for(core.store)
        self._proxy_watch = ProxyWatch(policy.addresses)
        self._unread_watch = UnreadWatch()
        guard = StoreGuard(core.retries)
        self._meter = Meter(core, guard, self._memory)
        self.identifier = Identifier(policy)
        self.backlog = Backlog(core, guard, has_timer)
        recorder = None
        if policy.history_days:
            from tierline.metering.recorder import HistoryRecorder

            recorder = HistoryRecorder(core, has_timer)
        self.corrections = Corrections(
            core, guard, self._memory, self._witness, self.backlog, recorder
        )
        if policy.keys:
            from tierline.metering.key_checker import KeyChecker

            self._keys = KeyChecker(core, guard, self._memory)
        if policy.addresses.blocks:
            from tierline.metering.blocked_addresses import BlockedAddresses

            self._blocked = BlockedAddresses(core.store, guard)

    def may_wait(self, request: Request) -> bool:
        """Whether a request that is not counted could still need a remote call."""
        return self._policy.addresses.blocks or self.identifier.may_wait(request)

    def is_proven(self, request: Request, takes_keys: bool) -> bool:
        """Whether its credentials are good, so far as can be told without the store."""
        now = self._core.now()
        identity = self.identifier.identify(request, Rule(takes_keys=takes_keys), now)
        if not identity.secret:
            return identity.sign_in.user is not None
        try:
            return self._keys.recall(identity.secret, now) is not None
        except KeyRefused:
            return False

    def has_imported_key(self, request: Request, rule: Rule) -> bool:
        """Whether one is going to win over any sign-in. It may block on the store."""
        if not (self._imports_keys and rule.takes_keys):
            return False
        try:
            return bool(self._keys.imported_in(request.headers, self._core.now()))
        except StoreError:
            return False

    def decide(
        self,
        request: Request,
        rule: Rule,
        is_watched: bool = False,
        overload: StoreBusy | None = None,
    ) -> Decision:
        """`is_watched`: an adapter will say when the answer has ended.

        With an `overload`, the request found no room in a queue, and is decided as though the
        store had raised that.
        """
        now = self._core.now()
        identity = sent = self.identifier.identify(request, rule, now)
        may_be_imported = self._imports_keys and rule.takes_keys and not sent.secret
        if may_be_imported:
            identity = self._by_imported_key(sent, request, now, overload)
        identity, fields = self._judge(identity, rule, now, is_watched, overload)
        if may_be_imported and not self._enforces and fields.get("status") == 503:
            # In shadow mode the app still checks its own keys, so it is left one that we cannot.
            fault = StoreUnavailable("an imported key could not be checked")
            identity, fields = self._judge(sent.unchecked(), rule, now, is_watched, fault)
        if rule.cost:
            self._unread_watch.see(request, identity.is_unrecognised, now)
        return self._conclude(identity.decision(fields), rule.is_limited and not overload, now)

    def decide_work(
        self, identity: Identity, rule: Rule, work_id: "WorkId | None", now: int
    ) -> Decision:
        """For a caller who is known already. Raises Repeated."""
        caller, key, fields = identity.caller, None, None
        if not isinstance(caller, Account):
            fields = self._address_block(identity, now)
        elif identity.key_id and self._policy.keys:
            key = self._keys.vouched_for(caller, identity.key_id, now)
        try:
            fields = fields or self._count(identity, key, rule, now, work_id=work_id)
        except KeyRefused:
            fields = {"status": 401}
        return self._conclude(identity.decision(fields), True, now)

    def _conclude(self, decision: Decision, has_used_the_store: bool, now: int) -> Decision:
        """Tells the listeners and, if the store is well, works off some of the backlog."""
        for listener in self.listeners:
            try:
                listener(decision)
            except Exception:
                log.exception("on_decision failed.")
        if has_used_the_store and decision.allowed and not decision.degraded:
            self.backlog.catch_up(now)
        return decision

    def _by_imported_key(
        self, identity: Identity, request: Request, now: int, overload: StoreBusy | None
    ) -> Identity:
        try:
            secret = self._keys.imported_in(request.headers, now, bool(overload) and self._enforces)
        except StoreError:
            return identity.unchecked()
        address = identity.address
        return Identity(address, address, SignIn(), secret) if secret else identity

    def _judge(
        self, identity: Identity, rule: Rule, now: int, is_watched: bool, fault: StoreError | None
    ) -> tuple[Identity, Fields]:
        if fields := self._turned_away(identity, rule, now):
            return identity, fields
        return self._admit(identity, rule, now, is_watched, fault)

    def _address_block(self, identity: Identity, now: int) -> Fields | None:
        until = self._policy.addresses.blocks and self._blocked.until(identity.address, now)
        return self._denied(Denial(until, "blocked"), now) if until else None

    def _turned_away(self, identity: Identity, rule: Rule, now: int) -> Fields | None:
        """The refusal of a blocked address, or of a caller who lacks a sign-in that is needed."""
        if not rule.is_preflight and (block := self._address_block(identity, now)):
            return block
        sign_in = identity.sign_in
        if identity.secret or sign_in.user is not None:
            return None
        if sign_in.is_unchecked and self._enforces and rule.depends_on_the_caller:
            return {"status": 503}
        if rule.token_required or (sign_in.error and rule.rejects_bad_tokens):
            return {"status": 401}
        if rule.is_limited:
            self._proxy_watch.see(identity.caller.name, now)
        return None

    def _admit(
        self, identity: Identity, rule: Rule, now: int, is_watched: bool, fault: StoreError | None
    ) -> tuple[Identity, Fields]:
        key = None
        try:
            if identity.secret:
                key, fault = self._check_key(identity.secret, rule, now, fault)
            caller = identity.by_key(key.account, key.proof.id) if key else identity
            if not (rule.is_limited or fault):
                return caller, {}
            if rule.is_ambiguous and self._enforces and not caller.secret:
                return caller, self._denied(_AMBIGUOUS, now)
            return caller, self._count(caller, key, rule, now, is_watched, fault)
        except KeyRefused:
            if key:
                self._keys.refuse(key.digest, now)
            return identity, {"status": 401}

    def _check_key(
        self, secret: str, rule: Rule, now: int, overload: StoreError | None
    ) -> tuple["KnownKey | None", StoreError | None]:
        """What is known of the key, and whatever kept it from being checked now."""
        known = self._keys.recall(secret, now)
        if overload and self._enforces:  # shadow mode may not refuse it, so there it has to wait
            return known, overload
        try:
            return self._keys.check(secret, known, rule, now), None
        except StoreError as error:
            return known, error

    def _count(
        self,
        identity: Identity,
        key: "KnownKey | None",
        rule: Rule,
        now: int,
        is_watched: bool = False,
        fault: StoreError | None = None,
        work_id: "WorkId | None" = None,
    ) -> Fields:
        """Raises KeyRefused, or Repeated."""
        caller, address = identity.caller, identity.address
        is_estimate = rule.settles and self._policy.notify_at and isinstance(caller, Account)
        pending = rule.cost if is_estimate and not rule.is_work else 0
        request = MeteredRequest(
            rule, caller, address, identity.member, now, new_write_id(), pending
        )
        payment = Payment(
            request, self._witness, self.corrections.take_back, self.corrections.recorder, work_id
        )
        fields: Fields = {}
        try:
            if fault:
                raise fault
            fields = self._take(payment, key, is_watched)
        except StoreError as error:
            is_known = key.is_trusted_without_the_store(now) if key else not identity.secret
            fields = self._without_the_store(error, payment, is_known, is_watched)
        finally:
            if rule.cost and "tab" not in fields and payment.is_open:
                self._unfinished.undo(payment)
        return fields

    def _take(self, payment: Payment, key: "KnownKey | None", is_watched: bool) -> Fields:
        """Raises KeyRefused, or StoreError."""
        rule, now = payment.request.rule, payment.request.now
        if rule.is_ambiguous:  # shadow mode passes it, but not with a revoked key or under a block
            block = self._meter.block_on(payment.request.caller, key and key.proof, now)
            return self._denied(block or _AMBIGUOUS, now)
        if rule.settles:
            self.corrections.receipts.prepare(now)
        outcome, proof = self._meter.take(payment, key and key.proof)
        if key and proof and rule.cost:
            self._keys.keep(key._replace(proof=proof, verified=now))
        refusal = self._denied(outcome.denial, now) if outcome.denial else {}
        if refusal.get("reason") == "blocked":
            return refusal
        if (check := outcome.checks.quota) is None:
            return refusal
        allowance = self._core.limits.allowance(outcome.checks.terms, rule.quota)
        counter = outcome.counters[check.name]
        figures = _figures(payment, check, outcome.checks.terms.plan, allowance, counter)
        if not outcome.denial:
            return figures | self._open_tab(payment, check, allowance, counter, is_watched)
        notifier = self.corrections.notifier
        if notifier and rule.settles and outcome.denial.reason == "quota":
            notifier.after_refusal(payment.request, check.period, allowance, counter)
        return figures | refusal

    def _open_tab(
        self,
        payment: Payment,
        check: LimitCheck,
        allowance: Allowance,
        counter: Counter,
        is_watched: bool,
    ) -> Fields:
        """For a request that is counted. It also records it in history, and gives any notice."""
        payment.record()
        settles = payment.request.rule.settles
        charge = payment.charge(allowance.quota, has_receipt=settles)
        if notifier := self.corrections.notifier:
            notifier.after(check.spend, charge, allowance, counter)
        fields: Fields = {"tab": Tab(charge, settles, is_watched)}
        if charge.id:
            on_receipt = charge._replace(pending=0) if is_watched else charge
            fields["receipt"] = self.corrections.receipts.issue(on_receipt)
        return fields

    def _without_the_store(
        self, fault: StoreError, payment: Payment, is_known: bool, is_watched: bool
    ) -> Fields:
        """Load is no outage. Only a store that fails is left to `on_store_error`."""
        rule, caller, now = payment.request.rule, payment.request.caller, payment.request.now
        if rule.cost and (until := self._memory.blocked_until(caller.name, now)):
            return self._denied(Denial(until, "blocked"), now)
        if isinstance(fault, CallerTooFast) and (is_known or self._enforces):
            return self._denied(Denial(now + SECOND, "rate"), now)
        is_full = isinstance(fault, ProcessFull)
        denies = is_full or rule.on_store_error == "deny"
        if not is_known or (denies and self._enforces):
            return {"status": 503, "retry_after": 1 if is_full else None}
        fields: Fields = {"degraded": True, "shadow": denies}
        is_beyond_settling = rule.settles and self.settles_by_receipt_alone
        if rule.cost and not (rule.is_ambiguous or is_beyond_settling):
            tab = fields["tab"] = Tab(None, rule.settles, is_watched)
            self._unfinished.count_later(payment, tab)
        return fields

    def _denied(self, denial: Denial, now: int) -> Fields:
        shadow = not self._enforces and denial.reason != "blocked"
        until = now + DAY if denial.until == FOREVER else denial.until
        return {
            "status": 200 if shadow else 429,
            "shadow": shadow,
            "reason": denial.reason,
            "retry_after": max(1, seconds_until(until, now)),
        }

    @cached_property
    def _unfinished(self) -> "Unfinished":
        from tierline.metering.unfinished import Unfinished

        return Unfinished(self._core, self._witness, self.backlog, self.corrections)


def _figures(
    payment: Payment, check: LimitCheck, plan: str, allowance: Allowance, counter: Counter
) -> Fields:
    balance = payment.credits.balance + payment.held if payment.credits else 0
    return {
        "plan": plan,
        "quota": payment.request.rule.quota,
        "limit": allowance.limit(counter),
        "remaining": allowance.remaining(counter),
        "reset": None if allowance.quota is None else check.period.end // SECOND,
        "credits": balance if balance + check.spend.drawn > 0 else None,
    }
