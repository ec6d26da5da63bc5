"""The quota inside a handler, in place of the authorizer."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

from tierline import answers
from tierline.adapters.exchange import CUT_SHORT, Exchange
from tierline.adapters.front import Front
from tierline.customer.calls import Endpoint
from tierline.lambdas import proxy_events
from tierline.lambdas.decision_metrics import report_decision
from tierline.lambdas.events import Event, body_of
from tierline.lambdas.settling import open_to_settling, report_failed_settlements
from tierline.lambdas.telemetry import Telemetry
from tierline.limiter import Limiter
from tierline.runtime import settings


class Protection:
    def __init__(
        self, limiter: Limiter, allowed_origins: str | Iterable[str] | None, **options: Any
    ) -> None:
        if allowed_origins is None:  # the second is the name that `init` gives a backend
            named = map(os.environ.get, (settings.ALLOWED_ORIGIN, "ALLOWED_ORIGIN"))
            allowed_origins = next(filter(None, named), None) or ()
        self._front = Front(limiter, allowed_origins=allowed_origins, **options)
        if settings.is_in_lambda() and "POWERTOOLS_SERVICE_NAME" in os.environ and limiter.denials:
            limiter.denials.is_on = False  # a report takes a stack's 429s from its metrics
        if settings.is_in_lambda():
            report_failed_settlements(limiter)
        # Not elsewhere, or an app's own tests would send events.
        if settings.is_in_lambda() and limiter.policy.notify_at:
            from tierline.runtime.eventbridge import send_notice

            limiter.corrections.notify_by_default(send_notice)

    @cached_property
    def _telemetry(self) -> Telemetry:
        """Made late, because it takes the library's log over, which importing an app must not."""
        return Telemetry()

    def handle(self, event: Event, run_handler: Callable[[], Any]) -> Any:
        front, telemetry, started = self._front, self._telemetry, time.perf_counter()
        request = proxy_events.request_in(event, front.limiter.policy)
        front.ask_for_user(request, route := front.route_for(request), event)
        if isinstance(route, Endpoint):
            return proxy_events.new_answer(event, *route.answer_for(request, body_of(event)))
        exchange = front.admit(request, route)
        report_decision(telemetry, exchange.decision, time.perf_counter() - started)
        if not exchange.decision.allowed:
            return proxy_events.new_answer(event, *front.refusal(exchange))
        try:
            return _serve(exchange, event, run_handler)
        except BaseException:
            exchange.answer(CUT_SHORT)
            raise
        finally:
            exchange.end()


def _serve(exchange: Exchange, event: Event, run_handler: Callable[[], Any]) -> Any:
    context = event["requestContext"]["tierline"] = answers.context_of(exchange.decision)
    with open_to_settling(context, exchange):
        answer = proxy_events.spelt_out(event, run_handler())
    status = proxy_events.status_of(event, answer)
    if not isinstance(answer, Mapping):
        exchange.answer(status)
        return answer
    changes = exchange.answer(status, proxy_events.lines_of(answer))
    return proxy_events.with_changes(event, answer, changes)
