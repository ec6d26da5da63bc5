"""The quota inside a handler, in place of the authorizer."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

from tierline.adapters import answers
from tierline.adapters.bills import RAISED, Bill
from tierline.customer.origins import Origins
from tierline.errors import SettingsError
from tierline.lambdas import proxy_events
from tierline.lambdas.decision_metrics import report_decision
from tierline.lambdas.events import Event, body_of
from tierline.lambdas.settling import open_to_settling
from tierline.lambdas.telemetry import Telemetry
from tierline.limiter import Limiter
from tierline.runtime import settings


class Protection:
    def __init__(
        self,
        limiter: Limiter,
        account: str | None,
        webhooks: str | None,
        allowed_origins: str | Iterable[str] | None,
    ) -> None:
        if not isinstance(limiter, Limiter):
            raise SettingsError("`protect` needs a Limiter. Write @protect(limiter).")
        self._limiter = limiter
        if allowed_origins is None:  # the second is the name that `init` gives a backend
            named = map(os.environ.get, (settings.ALLOWED_ORIGIN, "ALLOWED_ORIGIN"))
            allowed_origins = next(filter(None, named), None) or ()
        self._origins = Origins(allowed_origins)
        self._mounts = None
        if account is not None or webhooks is not None:
            from tierline.customer.mounts import Mounts

            self._mounts = Mounts(limiter, account, webhooks, self._origins.named)
        if {"AWS_LAMBDA_FUNCTION_NAME", "POWERTOOLS_SERVICE_NAME"} <= os.environ.keys():
            limiter._denials = None  # a report takes a stack's 429s from its metrics
        # Not elsewhere, or an app's own tests would send events.
        if limiter.policy.notify_at and "AWS_LAMBDA_FUNCTION_NAME" in os.environ:
            from tierline.runtime.eventbridge import send_notice

            limiter._decider.corrections.notify_by_default(send_notice)

    @cached_property
    def _telemetry(self) -> Telemetry:
        """Made late, because it takes the library's log over, which importing an app must not."""
        return Telemetry()

    def handle(self, event: Event, run_handler: Callable[[], Any]) -> Any:
        telemetry, started = self._telemetry, time.perf_counter()
        target = proxy_events.target_of(event, self._limiter.policy)
        if self._mounts and (route := self._mounts.find(target.request.path)):
            return proxy_events.new_answer(event, *route.answer_for(target, body_of(event)))
        decision = self._limiter.decide(target.request)
        report_decision(telemetry, decision, time.perf_counter() - started)
        if decision.allowed:
            return self._serve(Bill(self._limiter, decision, target), event, run_handler)
        cors = self._origins.cors_headers(target.request)
        refusal = answers.refusal(decision, self._limiter.policy, cors)
        return proxy_events.new_answer(event, *refusal)

    def _serve(self, bill: Bill, event: Event, run_handler: Callable[[], Any]) -> Any:
        event["requestContext"]["tierline"] = answers.context_of(bill.decision)
        try:
            with open_to_settling(bill):
                answer = proxy_events.spelt_out(event, run_handler())
        except Exception:
            bill.close(RAISED)
            raise
        status = proxy_events.status_of(answer)
        if not isinstance(answer, Mapping):
            bill.close(status)
            return answer
        changes = bill.close(status, proxy_events.lines_of(answer))
        return proxy_events.with_changes(event, answer, changes)
