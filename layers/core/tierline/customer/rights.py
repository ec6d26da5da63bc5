"""Who may manage an account's keys, and see all of its history."""

import json

from tierline.decision import Decision
from tierline.identity.claims import read_claim
from tierline.limiter import Limiter
from tierline.request import Request


def manages_keys(limiter: Limiter, request: Request, decision: Decision) -> bool:
    return bool(limiter.policy.keys) and is_manager(limiter, request, decision)


def is_manager(limiter: Limiter, request: Request, decision: Decision) -> bool:
    """A user manages their own. A member needs one of the values that `keys.managers` lists."""
    if not decision.user or decision.key_id:
        return False
    if decision.org is None or not limiter.policy.keys:
        return decision.org is None
    sign_in = limiter.decider.identifier.sign_in(request, limiter.core.now())
    return any(
        value in wanted
        for claim, wanted in limiter.policy.keys.managers.items()
        for value in _values(read_claim(sign_in.verified, claim))
    )


def is_signed_in_by_cookie(limiter: Limiter, request: Request) -> bool:
    """For a request that is signed in. A valid token in Authorization is tried before a cookie."""
    if request.user is not None:  # only the app knows how, so it may well be by a cookie
        return True
    lines = [("authorization", line) for line in request.headers.all("authorization")]
    bare = Request(request.method, request.path, request.address, lines)
    return limiter.decider.identifier.sign_in(bare, limiter.core.now()).user is None


def _values(claim: object) -> list[str]:
    """A claim may hold several roles. `true` and numbers count as they are spelt."""
    values = claim if isinstance(claim, list) else [claim]
    return [v if isinstance(v, str) else json.dumps(v) for v in values if v is not None]
