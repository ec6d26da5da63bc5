"""The customer's own routes: who is asking, and which answer they get."""

import logging
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from tierline import answers
from tierline.accounts.entitlements import HAND
from tierline.answers import Answer
from tierline.customer.calls import (
    NO_CONTENT,
    Call,
    Endpoint,
    Refusal,
    json_answer,
    wrong_method,
)
from tierline.customer.history import show_history
from tierline.customer.keys import KeyRoutes
from tierline.customer.origins import Origins
from tierline.customer.page.route import show_account
from tierline.decision import Decision
from tierline.errors import InputError, NotFoundError, StoreError
from tierline.limiter import Limiter
from tierline.policy.routes import Rule, counted_method

log = logging.getLogger("tierline")

MAX_BODY_BYTES = 16 * 1024

Handler = Callable[[Call, Decision], Answer]


class AccountRoutes:
    """Their rules stand in place of the policy's routes, so nothing here is counted."""

    def __init__(self, limiter: Limiter, origins: str | Iterable[str] | None = None) -> None:
        self._limiter = limiter
        self._policy = limiter.policy
        self._origins = Origins(origins)
        self._keys = KeyRoutes(limiter, self._origins)
        rejects = self._policy.tokens.on_invalid == "reject"
        self._for_anyone = Rule(takes_keys=True, rejects_bad_tokens=rejects, shows_account=True)
        self._for_accounts = Rule(takes_keys=True, token_required=True)

    def find(self, path: str) -> Endpoint | None:
        """`path` is what follows the routes' own, such as `usage`."""
        match path.removesuffix("/").split("/"):
            case ["usage"]:
                methods = {"GET": partial(self._identified, self._for_anyone, self._usage)}
            case ["keys"]:
                methods = self._on_keys(GET=self._keys.list, POST=self._keys.create)
            case ["keys", key_id]:
                methods = self._on_keys(DELETE=partial(self._keys.revoke, key_id))
            case ["history"] if self._policy.history_days:
                reading = partial(show_history, self._limiter)
                methods = {"GET": partial(self._identified, self._for_accounts, reading)}
            case ["account"]:
                methods = {"GET": partial(show_account, self._limiter)}
            case _:
                return None
        return Endpoint(partial(self._answer, methods), MAX_BODY_BYTES)

    def _on_keys(self, **handlers: Handler) -> dict[str, "partial[Answer]"]:
        if not self._policy.keys:
            return dict.fromkeys(handlers, partial(_no_keys))
        identified = partial(self._identified, self._for_accounts)
        return {method: partial(identified, handler) for method, handler in handlers.items()}

    def _answer(self, methods: Mapping[str, Callable[[Call], Answer]], call: Call) -> Answer:
        method, allowed = counted_method(call.request.method), ", ".join(methods)
        if method == "OPTIONS":
            answer = self._preflight(allowed)
        elif method not in methods:
            answer = wrong_method(allowed)
        elif len(call.body) > MAX_BODY_BYTES:
            answer = json_answer(413, {"detail": "The body is over 16 KB."})
        else:
            answer = methods[method](call)
        return answer.with_headers(self._origins.cors_headers(call.request))

    def _preflight(self, methods: str) -> Answer:
        key_header = [self._policy.keys.header] if self._policy.keys else []
        headers = ", ".join(["Authorization", "Content-Type", *key_header])
        return NO_CONTENT.with_headers(
            {"Access-Control-Allow-Methods": methods, "Access-Control-Allow-Headers": headers}
        )

    def _identified(self, rule: Rule, handler: Handler, call: Call) -> Answer:
        decision = self._limiter.decider.decide(call.request, rule)
        if not decision.allowed:
            return answers.refusal(decision, self._policy)
        try:
            _require_the_expected_caller(call, decision)
            answer = handler(call, decision)
        except Refusal as refusal:
            answer = refusal.answer
        except (InputError, NotFoundError) as error:
            answer = json_answer(
                400 if isinstance(error, InputError) else 404, {"detail": str(error)}
            )
        except StoreError as error:
            log.error("The store failed on an account route: %s", error)
            answer = json_answer(503, {"detail": "The account could not be reached. Try again."})
        return answer.with_headers(answers.headers_from({"token_error": decision.token_error}))

    def _usage(self, _call: Call, decision: Decision) -> Answer:
        usage = self._limiter.accounts.usage(decision.caller, explain=False)
        standing = usage.as_json(for_the_caller=True)
        return json_answer(200, standing | {"plan_is_fixed": usage.source == HAND})


def _require_the_expected_caller(call: Call, decision: Decision) -> None:
    """A page names the account that it shows, since another tab can change who is signed in."""
    if call.query.get("caller", decision.caller) != decision.caller:
        raise Refusal(409, "You are no longer signed in to that account, so nothing was done.")


def _no_keys(_call: Call) -> Answer:
    return json_answer(404, {"detail": "This API has no keys."})
