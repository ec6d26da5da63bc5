"""A customer lists, makes and revokes their account's keys."""

import json
from typing import Any

from tierline.accounts.arguments import MAX_NAME
from tierline.answers import Answer
from tierline.customer.calls import NO_CONTENT, Call, Refusal, json_answer
from tierline.customer.origins import Origins
from tierline.customer.rights import is_signed_in_by_cookie, manages_keys
from tierline.decision import Decision
from tierline.identity.callers import USER
from tierline.limiter import Limiter

# Not who made a key: that may be the name of one of the owner's staff.
_LISTED = ("id", "name", "hint", "created", "until", "last_used")


class KeyRoutes:
    """Each takes the decision on a caller who has sent a valid token or key."""

    def __init__(self, limiter: Limiter, origins: Origins) -> None:
        self._limiter = limiter
        self._accounts = limiter.accounts
        self._origins = origins

    def list(self, call: Call, decision: Decision) -> Answer:
        self._require_a_manager(call, decision)
        keys = (key.as_json() for key in self._accounts.keys(decision.caller))
        return json_answer(200, {"keys": [{name: key[name] for name in _LISTED} for key in keys]})

    def create(self, call: Call, decision: Decision) -> Answer:
        self._require_a_manager(call, decision)
        self._require_a_trusted_page(call)
        name = _name_in(call.body)
        if self._accounts.usage(decision.caller, explain=False).blocked:
            raise Refusal(403, "This account is blocked, so it can make no keys.")
        made = self._accounts.create_key(decision.caller, name, by=_member(decision))
        return json_answer(201, {"id": made.id, "key": made.key, "name": made.name})

    def revoke(self, key_id: str, call: Call, decision: Decision) -> Answer:
        self._require_a_manager(call, decision)
        self._require_a_trusted_page(call)
        self._accounts.revoke_key(decision.caller, key_id, by=_member(decision))
        return NO_CONTENT

    def _require_a_manager(self, call: Call, decision: Decision) -> None:
        if decision.key_id:
            raise Refusal(403, "A key cannot manage keys. Sign in instead.")
        if not manages_keys(self._limiter, call.request, decision):
            raise Refusal(403, "Only a manager of this organisation can manage its keys.")

    def _require_a_trusted_page(self, call: Call) -> None:
        """A browser adds the cookie to a call that any site's page makes."""
        if not self._origins.trusts(call) and is_signed_in_by_cookie(self._limiter, call.request):
            raise Refusal(
                403,
                "This change needs an Origin that is the API's own, or one that its owner has "
                "named, because a browser could have sent its sign-in from any site.",
            )


def _name_in(body: bytes) -> Any:
    """`create_key` checks it."""
    try:
        fields = json.loads(body or b"{}")
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or fields.keys() - {"name"}:
        raise Refusal(400, 'The body must be JSON with a name alone, such as {"name": "ci"}.')
    return fields.get("name")


def _member(decision: Decision) -> str:
    return f"{USER}{decision.user}"[:MAX_NAME]
