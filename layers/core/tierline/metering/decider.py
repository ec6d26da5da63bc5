"""The one place where a request becomes a decision, for every adapter."""

import logging
from collections.abc import Callable
from dataclasses import replace

from tierline.counting.checks import Denial
from tierline.counting.limits import MeteredRequest
from tierline.counting.writes import Adjust, new_write_id
from tierline.decision import Decision
from tierline.errors import StoreContended, StoreError
from tierline.identity.addresses import AddressReader
from tierline.identity.callers import Account
from tierline.identity.proxies import ProxyWatch
from tierline.identity.tokens import TokenReader
from tierline.metering.charge import Outcome
from tierline.metering.meter import Meter
from tierline.policy import Policy
from tierline.policy.routes import Rule
from tierline.request import Request
from tierline.runtime.clock import SECOND, seconds_until
from tierline.runtime.secrets import find_secret

log = logging.getLogger("tierline")


class Decider:
    def __init__(self, policy: Policy, meter: Meter, clock: Callable[[], int]) -> None:
        self._clock = clock
        self._policy = policy
        self._meter = meter
        self._tokens = TokenReader(policy.tokens, find_secret("jwt"))
        self._addresses = AddressReader(policy.addresses, find_secret("proxy"))
        self._proxy_watch = ProxyWatch(policy.addresses)

    def decide(self, request: Request, rule: Rule, use_store: bool = True) -> Decision:
        now = self._clock()
        user, claims, token_error, _ = self._tokens.sign_in(request.headers, now)
        address = self._addresses.caller(request, now)
        caller = address if user is None else Account("user", user)
        decision = Decision(caller=caller.name, user=user, claims=claims, token_error=token_error)

        if user is None and (rule.token_required or (token_error and rule.rejects_bad_tokens)):
            return replace(decision, status=401)
        if not rule.is_limited:
            return decision
        if user is None:
            self._proxy_watch.see(address.name, now)
        if not use_store:
            return self._uncounted(decision, rule)
        try:
            outcome = self._meter.count(
                MeteredRequest(rule, caller, address, now, new_write_id(), self._clock)
            )
        except StoreContended:  # or a flood of parallel requests would pass as an outage
            return self._denied(decision, Denial(now + SECOND, "rate"), now)
        except StoreError:
            return self._uncounted(decision, rule)
        decision = _with_quota(decision, outcome)
        return self._denied(decision, outcome.denial, now) if outcome.denial else decision

    def refund(self, decision: Decision) -> Decision:
        if not isinstance(refund := decision._refund, Adjust):
            return decision
        try:
            self._meter.correct(refund, self._clock())
        except StoreError as error:
            log.error("A refund was lost, because the store failed: %s", error)
            return decision
        remaining = None if decision.remaining is None else decision.remaining - refund.units
        return replace(decision, remaining=remaining, _refund=None)

    def _denied(self, decision: Decision, denial: Denial, now: int) -> Decision:
        shadow = self._policy.mode == "shadow"
        return replace(
            decision,
            status=200 if shadow else 429,
            shadow=shadow,
            reason=denial.reason,
            retry_after=max(1, seconds_until(denial.until, now)),
        )

    def _uncounted(self, decision: Decision, rule: Rule) -> Decision:
        denies = rule.on_store_error == "deny"
        if denies and self._policy.mode == "enforce":
            return replace(decision, status=503)
        return replace(decision, degraded=True, shadow=denies)


def _with_quota(decision: Decision, outcome: Outcome) -> Decision:
    if (quota := outcome.checks.quota) is None:
        return decision
    spend, counter = quota.spend, outcome.counters[quota.name]
    plan = spend.plan or counter.plan or ""
    allowance = spend.allowances[plan]
    refund = Adjust(spend.key, f"-{spend.write_id}", units=-spend.cost, requests=-1)
    return replace(
        decision,
        plan=plan,
        limit=allowance.limit(counter),
        remaining=allowance.remaining(counter),
        reset=None if allowance.quota is None else quota.ends // SECOND,
        _refund=None if outcome.denial else refund,
    )
