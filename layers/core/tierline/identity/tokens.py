"""Finding a request's token, and deciding whom it signs in."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from urllib.parse import unquote

from tierline.identity.callers import Account
from tierline.identity.claims import (
    UNCHECKED,
    Claims,
    Refused,
    accepted_user,
    forwarded_claims,
    organisation_in,
    read_claim,
)
from tierline.policy.model import TokenPolicy
from tierline.request import Headers
from tierline.runtime.occasional import OccasionalLog
from tierline.runtime.secrets import Secret

if TYPE_CHECKING:
    from tierline.identity.signatures import Verifier

TokenError = Literal["expired", "invalid"]

MAX_TOKEN_LENGTH = 16 * 1024
MAX_TOKENS = 4  # a browser sends one cookie for each path and domain that set the name


class SignIn(NamedTuple):
    """A user; or why the token that was sent is no good; or neither, when none was sent."""

    user: str | None = None
    claims: Mapping[str, str] = {}  # those for the backend
    error: TokenError | None = None
    verified: Mapping[str, Any] = {}  # all of them, for `read_claim`
    account: Account | None = None  # the organisation that the token names, else its user
    is_unchecked: bool = False  # what was sent may be good, but its secret or keys cannot be had


class TokenReader:
    def __init__(self, policy: TokenPolicy, secret: Secret | None) -> None:
        from tierline.identity import signatures  # PyJWT: backends import tierline without it

        self._policy = policy
        self._log = OccasionalLog()
        self._verifier: Verifier = (
            signatures.KeySet(policy.jwks_url)
            if policy.jwks_url
            else signatures.SharedSecret(secret)
        )

    def sign_in(self, headers: Headers, now: int) -> SignIn:
        """The first valid token counts. Of the others, an expired one explains most."""
        if not (headers.all("authorization") or headers.all("cookie")):
            return SignIn()
        refusals = []
        for token in islice(_tokens_in(headers, self._policy.cookie), MAX_TOKENS):
            try:
                return self.check(token, now)
            except Refused as refusal:
                refusals.append((refusal.cause, f"A token was refused. {refusal}"))
        for cause, message in refusals or _overlooked_in(headers, self._policy.cookie):
            self._log.warn(cause, message, now)
        causes = {cause for cause, _ in refusals}
        if UNCHECKED in causes:
            return SignIn(is_unchecked=True)
        return SignIn(error="expired" if "expired" in causes else "invalid" if causes else None)

    def check(self, token: str, now: int) -> SignIn:
        """Raises Refused."""
        if len(token) > MAX_TOKEN_LENGTH:
            raise Refused("length", "It is longer than 16 KB. Have the issuer leave claims out.")
        if not token.isascii():
            raise Refused("characters", "It has characters outside ASCII, which no JWT has.")
        claims = self._verifier.claims_of(token, now)
        user = accepted_user(claims, self._policy, now)
        policy = self._policy
        org = self._organisation(claims, now) if policy.org_claim else None
        forwarded = forwarded_claims(claims, policy) if policy.forward_claims else {}
        account = Account("org", org) if org else Account("user", user)
        return SignIn(user, forwarded, verified=claims, account=account)

    def _organisation(self, claims: Claims, now: int) -> str | None:
        claim = read_claim(claims, self._policy.org_claim)
        if (org := organisation_in(claim)) is None and claim is not None:
            message = (
                f"A token is counted as its user, since its claim {self._policy.org_claim} names "
                "no single organisation. tokens.org_claim has to lead to an id, a list of one id, "
                "or a map from one id to a map. A dotted path, such as o.id, reaches into a map."
            )
            self._log.warn("organisation", message, now)
        return org


def _tokens_in(headers: Headers, cookie: str) -> Iterator[str]:
    yield from filter(None, map(bearer_token, headers.all("authorization")))
    for value in cookies_named(cookie, headers):
        if token := bearer_token(unquote(value).strip(' \t"')):
            yield token


def cookies_named(wanted: str, headers: Headers) -> Iterator[str]:
    # http.cookies gives up on a whole header over one odd value, and real sites set many.
    for pair in ";".join(headers.all("cookie")).split(";"):
        name, _, value = pair.partition("=")
        if name.strip() == wanted:
            yield value


def _overlooked_in(headers: Headers, cookie: str) -> Iterator[tuple[str, str]]:
    """Signs of a sign-in that is sent where no token is looked for."""
    if headers.last("authorization").partition(" ")[2].startswith("eyJ"):
        yield "scheme", "A JWT was ignored. In Authorization, send it after the word Bearer."
    if any(cookies_named(f"{cookie}.0", headers)):
        fix = "Send the access token in Authorization, after the word Bearer."
        yield "pieces", f"The cookie that tokens.cookie names comes in pieces, and is no JWT. {fix}"


def bearer_token(credentials: str) -> str | None:
    match credentials.split(maxsplit=1):
        case [scheme, token] if scheme.lower() == "bearer":
            return token.strip()
        case [token] if token.lower() != "bearer":
            return token
    return None  # nothing, or another scheme, which is the backend's business
