"""Finding a request's token, and deciding whom it signs in."""

import json
import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from urllib.parse import unquote

from tierline.identity.callers import user_id
from tierline.policy.model import TokenPolicy
from tierline.request import Headers
from tierline.runtime.clock import SECOND
from tierline.runtime.secrets import Secret

if TYPE_CHECKING:
    from tierline.identity.signatures import Verifier

TokenError = Literal["expired", "invalid"]

LEEWAY_SECONDS = 30
MAX_TOKEN_LENGTH = 16 * 1024
MAX_TOKENS = 4  # a browser sends one cookie for each path and domain that set the name


class SignIn(NamedTuple):
    """A user; or why the token that was sent is no good; or neither, when none was sent."""

    user: str | None = None
    claims: Mapping[str, str] = {}
    error: TokenError | None = None


class TokenReader:
    def __init__(self, policy: TokenPolicy, secret: Secret | None) -> None:
        from tierline.identity import signatures  # PyJWT: backends import tierline without it

        self._policy = policy
        self._verifier: Verifier = (
            signatures.KeySet(policy.jwks_url)
            if policy.jwks_url
            else signatures.SharedSecret(secret)
        )

    def sign_in(self, headers: Headers, now: int) -> SignIn:
        """The first valid token counts. Of the others, an expired one explains most."""
        refusal = SignIn()
        for token in islice(_tokens_in(headers, self._policy.cookie), MAX_TOKENS):
            attempt = self._check(token, now)
            if attempt.user is not None:
                return attempt
            if refusal.error != "expired":
                refusal = attempt
        return refusal

    def _check(self, token: str, now: int) -> SignIn:
        is_readable = len(token) <= MAX_TOKEN_LENGTH and token.isascii()
        claims = self._verifier.claims_of(token, now) if is_readable else None
        if claims is None or not self._is_for_us(claims):
            return SignIn(error="invalid")
        if (user := user_id(claims.get(self._policy.user_claim))) is None:
            return SignIn(error="invalid")
        if error := _time_error(claims, now / SECOND):
            return SignIn(error=error)
        present = (name for name in self._policy.forward_claims if claims.get(name) is not None)
        return SignIn(user, {name: _as_text(claims[name]) for name in present})

    def _is_for_us(self, claims: Mapping[str, Any]) -> bool:
        issuer, audience = self._policy.issuer, self._policy.audience
        # Cognito's access tokens have no `aud`, and name the app in `client_id`.
        meant_for = claims.get("aud", claims.get("client_id"))
        audiences = meant_for if isinstance(meant_for, list) else [meant_for]
        return (not issuer or claims.get("iss") == issuer) and (
            not audience or audience in audiences
        )


def _tokens_in(headers: Headers, cookie: str) -> Iterator[str]:
    yield from filter(None, map(_bearer_token, headers.all("authorization")))
    # http.cookies gives up on a whole header over one odd value, and real sites set many.
    for pair in ";".join(headers.all("cookie")).split(";"):
        name, _, value = pair.partition("=")
        if name.strip() == cookie and (token := _bearer_token(unquote(value).strip(' \t"'))):
            yield token


def _bearer_token(credentials: str) -> str | None:
    match credentials.split(maxsplit=1):
        case [scheme, token] if scheme.lower() == "bearer":
            return token.strip()
        case [token] if token.lower() != "bearer":
            return token
    return None  # nothing, or another scheme, which is the backend's business


def _time_error(claims: Mapping[str, Any], now: float) -> TokenError | None:
    """Checked here because PyJWT would read a clock of its own."""
    try:
        times = {name: float(claims[name]) for name in ("exp", "nbf", "iat") if name in claims}
    except (TypeError, ValueError, OverflowError):
        return "invalid"
    if not all(map(math.isfinite, times.values())):
        return "invalid"
    if max(times.get("nbf", 0), times.get("iat", 0)) > now + LEEWAY_SECONDS:
        return "invalid"
    return "expired" if times.get("exp", math.inf) <= now - LEEWAY_SECONDS else None


def _as_text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()
