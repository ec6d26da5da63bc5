"""The REQUEST authorizer: an event to a request, and a decision to an IAM policy."""

import json
import time
from typing import Any, Self

from tierline.answers import context_of, refusal_body
from tierline.decision import Decision
from tierline.errors import StoreError
from tierline.lambdas.decision_metrics import report_decision
from tierline.lambdas.events import Event, header_lines, method_arn
from tierline.lambdas.startup import import_pyjwt_without_cryptography
from tierline.lambdas.telemetry import Telemetry
from tierline.limiter import Limiter
from tierline.policy import configured_policy
from tierline.request import Request
from tierline.runtime.eventbridge import send_notice
from tierline.stores import configured_store


class Unauthorized(Exception):
    """API Gateway answers 401 to an error with exactly this message."""

    def __init__(self) -> None:
        super().__init__("Unauthorized")


class Authorizer:
    def __init__(self, limiter: Limiter, telemetry: Telemetry) -> None:
        self._limiter = limiter
        self._telemetry = telemetry
        limiter.decider.settles_by_receipt_alone = True

    @classmethod
    def from_settings(cls) -> Self:
        telemetry = Telemetry()
        policy = configured_policy()
        if not policy.tokens.jwks_url:
            import_pyjwt_without_cryptography()
        return cls(Limiter(policy, configured_store(), on_notice=send_notice), telemetry)

    def handle(self, event: Event) -> dict[str, Any]:
        started = time.perf_counter()
        # Unlike `path`, the ARN never holds a custom domain's base path.
        api, stage, method, path = (*method_arn(event).split("/", 3), "")[:4]
        identity = (event.get("requestContext") or {}).get("identity") or {}
        request = Request(method, f"/{path}", identity.get("sourceIp") or "", header_lines(event))
        decision = self._limiter.decide(request)
        report_decision(self._telemetry, decision, time.perf_counter() - started)

        if decision.status == 401:
            raise Unauthorized
        if decision.status == 503:
            raise StoreError(
                "The request could not be decided: the store failed, or a secret or the key set "
                "could not be read. An earlier line of the log has the cause."
            )
        statement = {
            "Action": "execute-api:Invoke",
            "Effect": "Allow" if decision.allowed else "Deny",
            # A long path would overrun the 512 characters allowed. Nothing caches this answer.
            "Resource": f"{api}/{stage}/*",
        }
        return {
            "principalId": decision.caller,
            "policyDocument": {"Version": "2012-10-17", "Statement": [statement]},
            "context": self._context(decision),
        }

    def _context(self, decision: Decision) -> dict[str, str]:
        context = context_of(decision)
        if not decision.allowed:
            # A gateway response pastes these between quotes as they are.
            body = refusal_body(decision, self._limiter.policy)
            context.setdefault("token_error", "")  # AWS does not say what an absent key pastes
            for name in ("detail", "upgrade_url"):
                context[f"escaped_{name}"] = json.dumps(body[name])[1:-1]
        return context
