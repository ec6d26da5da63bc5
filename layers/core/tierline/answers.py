"""A decision as the caller and the backend see it: a flat context, headers and a body."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tierline.decision import Decision
    from tierline.policy import Policy

QUOTA_HEADERS = {
    "limit": "X-RateLimit-Limit",
    "remaining": "X-RateLimit-Remaining",
    "plan": "X-RateLimit-Plan",
    "reset": "X-RateLimit-Reset",
    "quota": "X-RateLimit-Resource",
    "credits": "X-RateLimit-Credits",
    "token_error": "X-Token-Error",
}
EXPOSED_HEADERS = ", ".join([*QUOTA_HEADERS.values(), "Retry-After"])
REFUSAL_HEADERS = {
    "Access-Control-Expose-Headers": EXPOSED_HEADERS,
    "Cache-Control": "no-store",
    "Content-Type": "application/json",
}

_FIELDS = (
    *("user", "org", "key_id", "token_error", "reason", "retry_after"),
    *("plan", "quota", "limit", "remaining", "reset", "credits", "receipt"),
)
_FLAGS = ("shadow", "degraded")
_FIXED_BODIES = {
    401: {"detail": "A valid token is required"},
    503: {"detail": "The quota could not be checked"},
}


class Answer(NamedTuple):
    """One that tierline gives itself."""

    status: int
    headers: Mapping[str, str]
    body: str = ""

    def with_headers(self, headers: Mapping[str, str]) -> "Answer":
        return self._replace(headers={**self.headers, **headers})


def context_of(decision: "Decision") -> dict[str, str]:
    values = vars(decision)
    return (
        {name: str(values[name]) for name in _FIELDS if values[name] is not None}
        | {name: "true" for name in _FLAGS if values[name]}
        | {f"claim_{name}": value for name, value in decision.claims.items()}
    )


def headers_from(context: Mapping[str, object]) -> dict[str, str]:
    """From a context, or from a decision's attributes."""
    headers = {
        header: str(value)
        for key, header in QUOTA_HEADERS.items()
        if (value := context.get(key)) not in (None, "")
    }
    return headers | {"Access-Control-Expose-Headers": EXPOSED_HEADERS} if headers else {}


def refusal(decision: "Decision", policy: "Policy") -> Answer:
    body = json.dumps(refusal_body(decision, policy))
    return Answer(decision.status, refusal_headers(decision), body)


def refusal_headers(decision: "Decision") -> dict[str, str]:
    headers = headers_from(vars(decision)) | REFUSAL_HEADERS
    if decision.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if decision.retry_after:
        headers["Retry-After"] = str(decision.retry_after)
    return headers


def refusal_body(decision: "Decision", policy: "Policy") -> dict[str, str]:
    return _FIXED_BODIES.get(decision.status) or {
        "detail": str(policy.message),
        "reason": decision.reason or "",
        "upgrade_url": policy.upgrade_url if _may_upgrade(decision, policy) else "",
        "token_error": decision.token_error or "",
    }


def _may_upgrade(decision: "Decision", policy: "Policy") -> bool:
    if decision.reason == "quota" and (plan := policy.plans.get(decision.plan or "")):
        return not policy.has_stopped_selling_more(plan, decision.quota)
    return decision.reason not in ("blocked", "path")
