"""The one place where a request becomes a decision, for Lambda and ASGI alike."""

import itertools
import logging
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from tierline.accounts.book import PlanBook
from tierline.accounts.sources import PlanSource, source_for
from tierline.counting import stored_keys
from tierline.counting.counter import Amend
from tierline.counting.tariff import Denial, Tariff
from tierline.decision import Decision
from tierline.errors import StoreContended, StoreError, StoreUnavailable
from tierline.identity.addresses import AddressReader
from tierline.identity.callers import Account, user_id
from tierline.identity.tokens import TokenReader
from tierline.metering.meter import Charge, Meter, Tally
from tierline.policy import Policy, load_policy
from tierline.policy.routes import Rule
from tierline.request import Request
from tierline.runtime import settings
from tierline.runtime.breaker import Breaker
from tierline.runtime.clock import SECOND, millis, seconds_until
from tierline.runtime.retries import Retries
from tierline.runtime.secrets import find_secret
from tierline.stores import Store, configured_store

if TYPE_CHECKING:
    from tierline.accounts.callback import PlanFor

log = logging.getLogger("tierline")


class Limiter:
    """Safe to share between threads. Make one with `from_file`: the constructor is not public."""

    def __init__(
        self,
        policy: Policy,
        store: Store,
        source: PlanSource | None = None,
        clock: Callable[[], float] | None = None,
        retries: Retries | None = None,
    ) -> None:
        self.policy = policy
        self._clock = clock
        self._retries = retries or Retries()
        self._breaker = Breaker()
        self._tokens = TokenReader(policy.tokens, find_secret("jwt"))
        self._addresses = AddressReader(policy.addresses, find_secret("proxy"))
        self._plans = PlanBook(policy, store, source or source_for(policy.plan_source))
        self._meter = Meter(Tariff(policy), store, self._plans)

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        store: str | None = None,
        plan_for: "PlanFor | None" = None,
        *,
        clock: Callable[[], float] | None = None,
    ) -> Self:
        """`store` is a URL. `clock` gives epoch seconds, for an app's own tests."""
        policy = load_policy(path)
        source = None
        if plan_for:
            from tierline.accounts.callback import callback_source  # asyncio is slow to import

            source = callback_source(plan_for)
        url = store or os.environ.get(settings.STORE) or "memory://"
        return cls(policy, configured_store(url=url), source, clock)

    def decide(self, request: Request) -> Decision:
        """Counts the request if it is allowed. Blocks on the store, but never fails with it."""
        now = self._now()
        rule = self.policy.router.rule_for(request.method, request.path)
        user, claims, token_error = self._tokens.sign_in(request.headers, now)
        address = self._addresses.caller(request, now)
        caller = address if user is None else Account("user", user)
        decision = Decision(caller=caller.name, user=user, claims=claims, token_error=token_error)

        if user is None and (rule.token_required or (token_error and rule.rejects_bad_tokens)):
            return decision._with(status=401)
        if not rule.is_limited:
            return decision
        charge = Charge(rule, caller, address, now, stored_keys.new_token())
        try:
            tally = self._meter.recall_denial(charge) or self._charge(charge)
        except StoreContended:  # or a flood of parallel requests would pass as an outage
            return self._denied(decision, Denial(now + SECOND, "rate"), now)
        return self._counted(decision, tally, now) if tally else self._uncounted(decision, rule)

    def refund(self, decision: Decision) -> Decision:
        """Gives a request's quota units back, once, and returns the decision as it then stands."""
        refund = decision._refund
        if refund is None or self._breaker.is_open:
            return decision
        try:
            self._retries.run(lambda: self._meter.amend(refund))
        except StoreError as error:
            log.error("A refund was lost, because the store failed: %s", error)
            return decision
        remaining = None if decision.remaining is None else decision.remaining + refund.refund
        return decision._with(remaining=remaining, _refund=None)

    def invalidate_plan(self, user: str | int) -> None:
        """Makes the user's next request, on every instance, look their plan up again."""
        if (name := user_id(user)) is None:
            raise ValueError(f"{user!r:.80} is not a user's id. Pass text or a whole number.")
        now = self._now()
        self._retries.run(lambda: self._plans.invalidate(name, now))

    def _now(self) -> int:
        return millis((self._clock or time.time)())

    def _charge(self, charge: Charge) -> Tally | None:
        """None when the store failed."""
        if not self._breaker.admits(charge.now):
            return None
        retries = self._retries._replace(attempts=1) if self._breaker.is_open else self._retries
        attempts = itertools.count()
        try:
            tally = retries.run(lambda: self._meter.charge(charge, is_retry=next(attempts) > 0))
        except StoreContended:
            raise
        except StoreError as error:
            log.error("The store failed, so on_store_error decides: %s", error)
            # One throttled caller must not switch counting off for all the others.
            if isinstance(error, StoreUnavailable):
                self._breaker.failed(charge.now)
            else:
                self._breaker.succeeded()
            return None
        self._breaker.succeeded()
        return tally

    def _counted(self, decision: Decision, tally: Tally, now: int) -> Decision:
        claim = tally.claims[0]
        if claim.is_quota:
            spend, counter = claim.spend, tally.counters[claim.key]
            plan = spend.plan or counter.plan or ""
            allowance = spend.allowances[plan]
            refund = Amend(spend.slot, f"-{spend.token}", refund=spend.cost)
            decision = decision._with(
                plan=plan,
                limit=allowance.limit(counter),
                remaining=allowance.remaining(counter),
                reset=None if allowance.quota is None else claim.ends // SECOND,
                _refund=None if tally.denial else refund,
            )
        return self._denied(decision, tally.denial, now) if tally.denial else decision

    def _denied(self, decision: Decision, denial: Denial, now: int) -> Decision:
        wait = max(1, seconds_until(denial.until, now))
        decision = decision._with(reason=denial.reason, retry_after=wait)
        if self.policy.mode == "shadow":
            return decision._with(shadow=True)
        return decision._with(status=429)

    def _uncounted(self, decision: Decision, rule: Rule) -> Decision:
        denies = rule.on_store_error == "deny"
        if denies and self.policy.mode == "enforce":
            return decision._with(status=503)
        return decision._with(degraded=True, shadow=denies)
