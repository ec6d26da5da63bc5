"""Checking a token's signature with PyJWT, by a shared secret or by a published key set."""

import json
import logging
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple, Protocol

import jwt

from tierline.errors import RemoteError
from tierline.policy.model import TokenPolicy
from tierline.runtime.clock import MINUTE, SECOND
from tierline.runtime.refreshing import Refreshing
from tierline.runtime.secrets import Secret

Claims = dict[str, Any]

log = logging.getLogger("tierline")

_KEY_SET_MAX_AGE = 15 * MINUTE  # how long a withdrawn key can go on working
_KEY_SET_TIMEOUT = 2.0
# No symmetric keys: anyone could sign with a secret that is published.
_ALGORITHMS = {
    "RSA": ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"],
    "EC": ["ES256", "ES384", "ES512"],
    "OKP": ["EdDSA"],
}
_MALFORMED = (jwt.PyJWTError, ValueError, TypeError, RecursionError)


class Verifier(Protocol):
    def claims_of(self, token: str, now: int) -> Claims | None:
        """The token's claims, unchecked, if its signature is good."""


class SharedSecret:
    def __init__(self, secret: Secret | None) -> None:
        self._secret = secret

    def claims_of(self, token: str, now: int) -> Claims | None:
        if self._secret is None:
            _warn_of_missing_secret()
            return None
        secret = self._secret.get(now, lambda secret: _verified_by(secret, token) is not None)
        return None if secret is None else _verified_by(secret, token)


class _Key(NamedTuple):
    id: str | None
    material: Any
    algorithms: list[str]


class KeySet:
    def __init__(self, url: str) -> None:
        self._url = url
        self._keys = Refreshing("tokens.jwks_url", self._fetch, _KEY_SET_MAX_AGE)

    def claims_of(self, token: str, now: int) -> Claims | None:
        try:
            key_id = jwt.get_unverified_header(token).get("kid")
        except _MALFORMED:
            return None

        def candidates(keys: list[_Key]) -> list[_Key]:
            return [key for key in keys if key_id in (None, key.id)]

        keys = self._keys.get(now, lambda keys: bool(candidates(keys))) or []
        verified = (_verified(token, key.material, key.algorithms) for key in candidates(keys))
        return next((claims for claims in verified if claims is not None), None)

    def _fetch(self) -> list[_Key]:
        from tierline.runtime.remote import get_json, within

        published = within(_KEY_SET_TIMEOUT, lambda: get_json(self._url, _KEY_SET_TIMEOUT))
        entries = published.get("keys") if isinstance(published, dict) else None
        keys = list(filter(None, map(_signing_key, entries if isinstance(entries, list) else [])))
        if not keys:
            raise RemoteError("the answer holds no public signing key")
        return keys


def sign_token(claims: Claims, policy: TokenPolicy, secret: str, now: int, lifetime: int) -> str:
    """An HS256 token with these claims that `policy` accepts, for trials and the demo."""
    standard = {
        "iss": policy.issuer,
        "aud": policy.audience,
        "iat": now // SECOND,
        "exp": (now + lifetime) // SECOND,
    }
    return jwt.encode({k: v for k, v in standard.items() if v} | claims, secret, "HS256")


def _signing_key(entry: Any) -> _Key | None:
    """None for an entry that is of no use here, so that it does not spoil the others."""
    with suppress(*_MALFORMED, KeyError, AttributeError):
        if entry.get("use", "sig") == "sig":
            algorithms = [a for a in _ALGORITHMS[entry["kty"]] if entry.get("alg", a) == a]
            return _Key(entry.get("kid"), jwt.PyJWK(entry).key, algorithms)
    return None


def _verified(token: str, key: Any, algorithms: list[str]) -> Claims | None:
    try:
        claims = json.loads(jwt.api_jws.decode(token, key, algorithms))
    except _MALFORMED:
        return None
    return claims if isinstance(claims, dict) else None


@lru_cache(maxsize=128)  # a caller's requests come in runs, with one token
def _verified_by(secret: str, token: str) -> Claims | None:
    return _verified(token, secret, ["HS256"])


@cache
def _warn_of_missing_secret() -> None:
    log.warning(
        "A token was sent, but nothing can check it, so every caller counts as anonymous. "
        "Set TIERLINE_JWT_SECRET, or tokens.jwks_url in the policy."
    )
