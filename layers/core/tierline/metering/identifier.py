"""Who sent a request, so far as its token and its address tell. A key needs the store."""

from collections.abc import Hashable
from typing import NamedTuple

from tierline.identity.addresses import AddressReader
from tierline.identity.callers import USER, Account, Anonymous, Caller
from tierline.identity.tokens import SignIn, TokenReader, cookies_named
from tierline.policy import Policy
from tierline.request import Request
from tierline.runtime.secrets import find_secret


class Identity(NamedTuple):
    caller: Caller
    address: Anonymous
    sign_in: SignIn
    secret: str | None = None  # what came as an API key, unchecked; it wins over a token
    key_id: str | None = None  # once it has been checked

    @property
    def member(self) -> str:
        """Whom a rate `by = "user"` counts."""
        if self.key_id:
            return f"key:{self.key_id}"
        return self.caller.name if self.sign_in.user is None else USER + self.sign_in.user

    def by_key(self, account: Account, key_id: str) -> "Identity":
        user = account.id if account.kind == "user" else None
        return Identity(account, self.address, SignIn(user), key_id=key_id)


class Identifier:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._tokens = TokenReader(policy.tokens, find_secret("jwt"))
        self._addresses = AddressReader(policy.addresses, find_secret("proxy"))

    def identify(self, request: Request, takes_keys: bool, now: int) -> Identity:
        address, headers = self._addresses.caller(request, now), request.headers
        if self._policy.keys:
            from tierline.identity.api_keys import split_off_key

            secret, headers = split_off_key(headers, self._policy.keys)
            if secret and takes_keys:
                return Identity(address, address, SignIn(), secret)
        sign_in = self._tokens.sign_in(headers, now)
        if sign_in.user is None and self._addresses.cannot_check(request, now):
            sign_in = sign_in._replace(is_unchecked=True)
        return Identity(sign_in.account or address, address, sign_in)

    def may_wait(self, request: Request) -> bool:
        """Whether it carries anything for which a secret, a key set or a key may be fetched."""
        keys, proxy_header = self._policy.keys, self._policy.addresses.proxy_secret_header
        names = ("authorization", "cookie", proxy_header, keys.header if keys else "")
        return any(map(request.headers.all, names))

    def claimed_by(self, request: Request) -> Hashable:
        """Tells callers apart before anything is checked: by credential, or else by address."""
        policy, headers = self._policy, request.headers
        key = headers.all(policy.keys.header) if policy.keys else ()
        sent = (*key, *headers.all("authorization"), *cookies_named(policy.tokens.cookie, headers))
        return sent or (request.address, *headers.all(policy.addresses.header))
