"""Who sent a request, so far as its token and its address tell. A key needs the store."""

from typing import NamedTuple

from tierline.identity.addresses import AddressReader
from tierline.identity.callers import Anonymous, Caller
from tierline.identity.tokens import SignIn, TokenReader
from tierline.policy import Policy
from tierline.request import Request
from tierline.runtime.secrets import find_secret


class Identity(NamedTuple):
    caller: Caller
    address: Anonymous
    sign_in: SignIn
    key: str | None = None  # what came as an API key, unchecked; it wins over a token


class Identifier:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._tokens = TokenReader(policy.tokens, find_secret("jwt"))
        self._addresses = AddressReader(policy.addresses, find_secret("proxy"))

    def identify(self, request: Request, takes_keys: bool, now: int) -> Identity:
        address, headers = self._addresses.caller(request, now), request.headers
        if self._policy.keys:
            from tierline.identity.api_keys import split_off_key

            key, headers = split_off_key(headers, self._policy.keys)
            if key and takes_keys:
                return Identity(address, address, SignIn(), key)
        sign_in = self._tokens.sign_in(headers, now)
        return Identity(sign_in.account(self._policy.tokens) or address, address, sign_in)

    def may_wait(self, request: Request) -> bool:
        """Whether it carries anything for which a secret, a key set or a key may be fetched."""
        keys, proxy_header = self._policy.keys, self._policy.addresses.proxy_secret_header
        names = ("authorization", "cookie", proxy_header, keys.header if keys else "")
        return any(map(request.headers.all, names))
