"""Who sent a request, so far as its app, token and address tell. A key needs the store."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from tierline.decision import Decision
from tierline.identity.addresses import AddressReader
from tierline.identity.callers import KEY, USER, Account, Anonymous, Caller
from tierline.identity.tokens import SignIn, TokenReader, cookies_named
from tierline.policy import Policy
from tierline.policy.routes import Rule
from tierline.request import Headers, Request
from tierline.runtime.secrets import find_secret


class Identity(NamedTuple):
    caller: Caller
    address: Anonymous
    sign_in: SignIn
    secret: str | None = None  # what came as an API key, unchecked; it wins over a token
    key_id: str | None = None  # once it has been checked
    is_unasked: bool = False  # the app has users of its own, but was not asked for this one

    @property
    def member(self) -> str:
        """Whom a rate `by = "user"` counts."""
        if self.key_id:
            return KEY + self.key_id
        return self.caller.name if self.sign_in.user is None else USER + self.sign_in.user

    @property
    def is_unrecognised(self) -> bool:
        """Whether nothing that was sent is a sign-in that tierline knows, good or not."""
        sign_in = self.sign_in
        is_token = sign_in.is_unchecked or sign_in.error == "expired"
        return isinstance(self.caller, Anonymous) and not (self.secret or is_token)

    def decision(self, fields: Mapping[str, Any]) -> Decision:
        caller, sign_in = self.caller, self.sign_in
        return Decision(
            caller=caller.name,
            user=sign_in.user,
            org=caller.id if isinstance(caller, Account) and caller.kind == "org" else None,
            key_id=self.key_id,
            claims=sign_in.claims,
            token_error=sign_in.error,
            is_unasked=self.is_unasked,
            **fields,
        )

    def unchecked(self) -> "Identity":
        return self._replace(sign_in=self.sign_in._replace(is_unchecked=True))

    def by_key(self, account: Account, key_id: str) -> "Identity":
        user = account.id if account.kind == "user" else None
        return Identity(account, self.address, SignIn(user), key_id=key_id)


class Identifier:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._tokens = TokenReader(policy.tokens, secret := find_secret("jwt"))
        self._can_check_tokens = bool(secret or policy.tokens.jwks_url)
        self._addresses = AddressReader(policy.addresses, find_secret("proxy"))

    def identify(self, request: Request, rule: Rule, now: int) -> Identity:
        """A key wins, then the app's own user, then a token. Raises InputError for a bad user."""
        address = self._addresses.caller(request, now)
        secret, headers = self._split_off_key(request)
        if secret and rule.takes_keys:
            return Identity(address, address, SignIn(), secret)
        sign_in = self._sign_in(request, headers, now)
        if sign_in.user is None and self._addresses.cannot_check(request, now):
            sign_in = sign_in._replace(is_unchecked=True)
        is_unasked = (
            request.has_own_users and request.user is None and not self.needs_user(request, rule)
        )
        return Identity(sign_in.account or address, address, sign_in, is_unasked=is_unasked)

    def sign_in(self, request: Request, now: int) -> SignIn:
        """The app's own user or a token's, even where a key would win over them."""
        return self._sign_in(request, self._split_off_key(request)[1], now)

    def needs_user(self, request: Request, rule: Rule) -> bool:
        """Whether the app's own user could change the decision."""
        if rule.takes_keys and self._split_off_key(request)[0]:
            return False
        if rule.depends_on_the_caller or any(rate.by != "address" for rate in rule.rates):
            return True
        # The user outranks a bad token, which would be refused.
        return rule.rejects_bad_tokens and self._can_check_tokens and any(self._tokens_in(request))

    def _sign_in(self, request: Request, headers: Headers, now: int) -> SignIn:
        if request.user is not None:
            from tierline.identity.own_users import sign_in_of

            return sign_in_of(request.user, self._policy)
        if request.has_own_users and not self._can_check_tokens:
            return SignIn()  # what looks like a token is the app's own business
        return self._tokens.sign_in(headers, now)

    def _split_off_key(self, request: Request) -> tuple[str | None, Headers]:
        if not self._policy.keys:
            return None, request.headers
        from tierline.identity.api_keys import split_off_key

        return split_off_key(request.headers, self._policy)

    def _tokens_in(self, request: Request) -> tuple[str, ...]:
        cookies = cookies_named(self._policy.tokens.cookie, request.headers)
        return (*request.headers.all("authorization"), *cookies)

    def may_wait(self, request: Request) -> bool:
        """Whether it carries anything for which a secret, a key set or a key may be fetched."""
        keys, proxy_header = self._policy.keys, self._policy.addresses.proxy_secret_header
        names = ("authorization", "cookie", proxy_header, keys.header if keys else "")
        return any(map(request.headers.all, names))

    def claimed_by(self, request: Request, now: int) -> tuple[Hashable, str]:
        """Its credentials, unchecked and perhaps none, and its address. It never waits."""
        address = self._addresses.caller(request, now, may_fetch=False).name
        if request.user is not None:
            return self.sign_in(request, now).user, address
        key = request.headers.all(self._policy.keys.header) if self._policy.keys else ()
        return (*key, *self._tokens_in(request)), address
