"""Takes what a request owes. As a rule that is one write, made without reading first."""

from collections.abc import Callable

from tierline.accounts.core import Core
from tierline.counting.checks import Checks, Denial
from tierline.errors import StoreError
from tierline.identity.callers import Account, Caller
from tierline.metering.faults import StoreGuard
from tierline.metering.memory import DENIAL_TRUSTED_FOR, Hint, Memory, Sighting
from tierline.metering.payment import Metered, Payment
from tierline.metering.repair import Repair
from tierline.metering.terms_finder import KeyProof


class Meter:
    def __init__(self, core: Core, guard: StoreGuard, memory: Memory) -> None:
        self._core = core
        self._limits = core.limits
        self._guard = guard
        self._memory = memory

    def take(self, payment: Payment, key: KeyProof | None) -> tuple[Metered, KeyProof | None]:
        """With the key's proof as it now stands. Raises KeyRefused, or StoreError."""
        request, memory = payment.request, self._memory
        if payment.work_id:
            self._guard.run(payment.work_id.check, request.now)
        has_terms = isinstance(request.caller, Account) and bool(request.rule.cost)
        hint = memory.hint(request.caller.name, request.rule.quota) if has_terms else None
        checks = self._expected_checks(payment, hint)
        denying = memory.still_denying(checks)
        if denying and (denied := _denied_from_memory(checks, denying)):
            return denied, key

        repair = Repair(self._core, memory, payment, checks, key)
        # For a caller who was just denied, a read costs a fifth of a refused write.
        first = repair.run if denying else self._first_attempt(payment, checks, key, repair)
        is_one_item = not (checks.rates and checks.quota)
        outcome = self._guard.run(first, request.now, repair.run, is_patient=is_one_item)
        if payment.work_id and outcome.denial:  # its twin may have taken the last units meanwhile
            self._guard.run(payment.work_id.check, request.now)
        if outcome.checks.terms.credits and not _is_known_empty(hint, outcome):
            try:
                payment.look_at_credits()
            except StoreError:  # the balance is only for a header, so the answer stands without
                payment.credits = None
        self._remember(payment, outcome, was_denying=bool(denying))
        if has_terms:
            memory.keep_hint(request.caller.name, request.rule.quota, self._hint(payment, outcome))
        return outcome, repair.key

    def block_on(self, caller: Caller, key: KeyProof | None, now: int) -> Denial | None:
        """For a request that makes no write. Raises KeyRefused, or StoreError."""
        if not isinstance(caller, Account):
            return None
        record = self._guard.run(lambda: self._core.plans.record(caller), now)
        if key:
            KeyProof.of(record, key.id, now)
        block = record.live_block(now)
        return Denial(block.until, "blocked") if block else None

    def _expected_checks(self, payment: Payment, hint: Hint | None) -> Checks:
        request = payment.request
        terms = hint.terms if hint else self._limits.assumed_terms(request.caller)
        checks = self._memory.in_step(self._limits.checks(request, terms, request.now))
        if hint and terms.credits and checks.quota:
            payment.credits = hint.credits
            if hint.counter == checks.quota.name and hint.remaining is not None:
                return checks.with_credits(max(0, request.rule.cost - hint.remaining))
        return checks

    def _first_attempt(
        self, payment: Payment, checks: Checks, key: KeyProof | None, repair: Repair
    ) -> Callable[[], Metered]:
        quota = checks.quota
        is_carrying = quota and quota.spend.needs_carry and quota.spend.plan and not checks.rates
        if quota and is_carrying and self._memory.note_first_use(quota.name):
            return repair.open_period

        def write_blind() -> Metered:
            payment.pay_blind(checks, key)
            return payment.outcome() if payment.is_counted else repair.run()

        return write_blind

    def _remember(self, payment: Payment, outcome: Metered, was_denying: bool) -> None:
        if outcome.denial:
            self._memory.note_denial(outcome.counters, payment.request.now)
            return
        for check in outcome.checks.all:
            if was_denying:
                self._memory.forget_denial(check.name)
            counter = outcome.counters.get(check.name) if check.spend.spec.label else None
            if counter and counter.recent.newest > check.spend.stamp:
                self._memory.learn_lead(check, counter)

    def _hint(self, payment: Payment, outcome: Metered) -> Hint | None:
        terms, check, quota = outcome.checks.terms, outcome.checks.quota, payment.request.rule.quota
        if check is None or self._limits.is_as_assumed(terms, quota):
            return None
        left = self._limits.allowance(terms, quota).remaining(outcome.counters[check.name])
        credits = payment.credits and payment.credits._replace(write_ids=())
        return Hint(terms, check.name, left, credits)


def _denied_from_memory(checks: Checks, denying: dict[str, Sighting]) -> Metered | None:
    """Never by an account's quota, as they may have paid since.

    Nor a costly request or one with two limits: other requests may still be moving its figures.
    """
    check, *others = checks.all
    if others or check.spend.plan is None or check.spend.cost > 1:
        return None
    counter, seen_at = denying[check.name]
    if not 0 <= check.spend.at - seen_at < DENIAL_TRUSTED_FOR:
        return None
    counters = {check.name: counter}
    return Metered(checks, counters, checks.longest_denial(counters))


def _is_known_empty(hint: Hint | None, outcome: Metered) -> bool:
    """An empty balance is not read again until the terms say that it may have changed."""
    is_empty = hint and hint.credits and hint.credits.balance <= 0
    return bool(hint and is_empty and hint.terms == outcome.checks.terms)
