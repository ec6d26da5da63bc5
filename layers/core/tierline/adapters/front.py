"""What every adapter does before the app: its own routes, the decision, and a refusal."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from tierline import answers
from tierline.adapters.exchange import Exchange
from tierline.answers import Answer
from tierline.customer.calls import Endpoint
from tierline.customer.origins import Origins
from tierline.errors import ProcessFull, SettingsError, StoreBusy
from tierline.limiter import Limiter
from tierline.policy.routes import Rule
from tierline.request import Request

_PERSONAL = Rule(takes_keys=True, shows_account=True)  # what the customer's routes ask, at least


class Front:
    def __init__(
        self,
        limiter: Limiter,
        *,
        identify: Callable[..., object] | None = None,
        account: str | None = None,
        webhooks: str | None = None,
        limit_page: str | None = None,
        allowed_origins: str | Iterable[str] | None = None,
    ) -> None:
        if not isinstance(limiter, Limiter):
            raise SettingsError(
                "The middlewares and `protect` need a Limiter. Make one with Limiter.from_file, "
                "and pass it as in @protect(limiter)."
            )
        if not (identify is None or callable(identify)):
            raise SettingsError(f"identify is {identify!r:.80}. Give a function.")
        self.limiter = limiter
        self.identify: Callable[..., Any] | None = identify
        self._origins = Origins(allowed_origins)
        self._mounts = None
        if (account, webhooks, limit_page) != (None, None, None):
            from tierline.customer.mounts import Mounts

            self._mounts = Mounts(limiter, account, webhooks, self._origins.named, limit_page)

    def route_for(self, request: Request) -> Endpoint | Rule:
        """One of tierline's own routes, or else the policy's rule for a path of the app's."""
        endpoint = self._mounts and self._mounts.find(request.path)
        return endpoint or self.rule_for(request)

    def rule_for(self, request: Request) -> Rule:
        return self.limiter.policy.router.rule_for(request.method, request.path)

    def needs_user(self, request: Request, route: Endpoint | Rule) -> bool:
        """So far as can be told without the store."""
        if not self.identify:
            return False
        if isinstance(route, Endpoint) and (not route.is_personal or request.method == "OPTIONS"):
            return False
        return self.limiter.decider.identifier.needs_user(request, _rule_of(route))

    def ask_for_user(self, request: Request, route: Endpoint | Rule, *arguments: object) -> None:
        """Calls `identify` on this thread, if the route needs it and no key wins."""
        request.has_own_users = self.identify is not None
        if not (self.identify and self.needs_user(request, route)):
            return
        if not self.limiter.decider.has_imported_key(request, _rule_of(route)):
            request.user = self.identify(*arguments)

    def admit(self, request: Request, rule: Rule, overload: StoreBusy | None = None) -> Exchange:
        """Blocks on the store. The app is called only if the exchange's decision allows it."""
        decision = self.limiter.decider.decide(request, rule, is_watched=True, overload=overload)
        return Exchange(self.limiter, request, rule, decision)

    def refusal(self, exchange: Exchange) -> Answer:
        answer = answers.refusal(exchange.decision, self.limiter.policy)
        return answer.with_headers(self._origins.cors_headers(exchange.request))

    def too_busy(self, request: Request, overload: StoreBusy) -> Answer:
        """For a request that found no room in a queue, and so gets no decision."""
        status = 503 if isinstance(overload, ProcessFull) else 429
        body = json.dumps({"detail": "Too many requests at once. Try again.", "reason": "rate"})
        headers = answers.REFUSAL_HEADERS | {"Retry-After": "1"}
        return Answer(status, headers | self._origins.cors_headers(request), body)


def _rule_of(route: Endpoint | Rule) -> Rule:
    return _PERSONAL if isinstance(route, Endpoint) else route
