"""What every adapter does before the app: its own routes, the decision, and a refusal."""

import json
from collections.abc import Iterable

from tierline import answers
from tierline.adapters.exchange import Exchange
from tierline.answers import Answer
from tierline.customer.calls import Endpoint
from tierline.customer.origins import Origins
from tierline.errors import SettingsError, StoreBusy
from tierline.limiter import Limiter
from tierline.policy.routes import Rule
from tierline.request import Request


class Front:
    def __init__(
        self,
        limiter: Limiter,
        account: str | None,
        webhooks: str | None,
        allowed_origins: str | Iterable[str] | None,
    ) -> None:
        if not isinstance(limiter, Limiter):
            raise SettingsError(
                "The middlewares and `protect` need a Limiter. Make one with Limiter.from_file, "
                "and pass it as in @protect(limiter)."
            )
        self.limiter = limiter
        self._origins = Origins(allowed_origins)
        self._mounts = None
        if account is not None or webhooks is not None:
            from tierline.customer.mounts import Mounts

            self._mounts = Mounts(limiter, account, webhooks, self._origins.named)

    def endpoint_for(self, request: Request) -> Endpoint | None:
        """None for a path that is the app's, and so subject to the policy."""
        return self._mounts.find(request.path) if self._mounts else None

    def rule_for(self, request: Request) -> Rule:
        return self.limiter.policy.router.rule_for(request.method, request.path)

    def admit(self, request: Request, rule: Rule, overload: StoreBusy | None = None) -> Exchange:
        """Blocks on the store. The app is called only if the exchange's decision allows it."""
        decision = self.limiter.decider.decide(request, rule, True, overload)
        return Exchange(self.limiter, request, rule, decision)

    def refusal(self, exchange: Exchange) -> Answer:
        answer = answers.refusal(exchange.decision, self.limiter.policy)
        return answer.with_headers(self._origins.cors_headers(exchange.request))

    def too_busy(self, request: Request, status: int) -> Answer:
        """For one of tierline's own routes, whose queue has no room."""
        body = json.dumps({"detail": "Too many requests at once. Try again.", "reason": "rate"})
        headers = answers.REFUSAL_HEADERS | {"Retry-After": "1"}
        return Answer(status, headers | self._origins.cors_headers(request), body)
