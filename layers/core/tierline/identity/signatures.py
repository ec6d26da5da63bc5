"""Checking a token's signature with PyJWT, by a shared secret or by a published key set."""

import json
import threading
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import jwt
from cachetools import LRUCache

from tierline.errors import RemoteError
from tierline.identity.claims import LEEWAY_SECONDS, UNCHECKED, Claims, Refused
from tierline.policy.model import TokenPolicy
from tierline.runtime.clock import MINUTE, SECOND
from tierline.runtime.refreshing import Refreshing
from tierline.runtime.secrets import Secret

_KEY_SET_MAX_AGE = 15 * MINUTE  # how long a withdrawn key can go on working
_KEY_SET_TIMEOUT = 2.0
# No symmetric keys: anyone could sign with a secret that is published.
_ALGORITHMS = {
    "RSA": ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"],
    "EC": ["ES256", "ES384", "ES512"],
    "OKP": ["EdDSA"],
}
_PUBLIC_KEY_ALGORITHMS = [name for names in _ALGORITHMS.values() for name in names]
_MALFORMED = (jwt.PyJWTError, ValueError, TypeError, RecursionError)


class Verifier(Protocol):
    def claims_of(self, token: str, now: int) -> Claims:
        """The token's claims, unchecked, if its signature is good. Raises Refused."""


class _Misses:
    """What a secret or a key set lacks may be new, until that has been read again."""

    def __init__(self) -> None:
        self._reads_before = LRUCache[int, int](4096)  # by the hash of what was missed
        self._lock = threading.Lock()

    def may_be_new(self, missed: str | None, reads_before: int, reads_now: int) -> bool:
        with self._lock:
            return self._reads_before.setdefault(hash(missed), reads_before) == reads_now


class SharedSecret:
    def __init__(self, secret: Secret | None) -> None:
        self._secret = secret
        self._misses = _Misses()

    def claims_of(self, token: str, now: int) -> Claims:
        reads = self._secret.reads if self._secret else 0
        secret = self._secret and self._secret.get(
            now, lambda secret: _verified_by(secret, token) is not None
        )
        if secret and (claims := _verified_by(secret, token)) is not None:
            return claims
        if (algorithm := _header_of(token).get("alg")) in _PUBLIC_KEY_ALGORITHMS:
            fix = "Set tokens.jwks_url to the issuer's key set."
            raise Refused("public key", f"It is signed with {algorithm}, not a secret. {fix}")
        if algorithm != "HS256":
            raise Refused("algorithm", "Its algorithm is not HS256, as TIERLINE_JWT_SECRET needs.")
        if self._secret and self._secret.is_failing:
            raise Refused(UNCHECKED, "TIERLINE_JWT_SECRET_ARN cannot be read just now.")
        if not secret:
            fix = "Set TIERLINE_JWT_SECRET or TIERLINE_JWT_SECRET_ARN."
            raise Refused("no secret", f"There is no secret to check it with. {fix}")
        if self._may_have_a_newer_secret(token, reads):
            raise Refused(
                UNCHECKED,
                "Its signature does not match, but the secret may be new. Another token has just "
                "had TIERLINE_JWT_SECRET_ARN read, so it can be checked within a minute.",
            )
        raise Refused(
            "signature", f"Its signature does not match TIERLINE_JWT_SECRET. {_doubt_about(secret)}"
        )

    def _may_have_a_newer_secret(self, token: str, reads_before: int) -> bool:
        if not ((secret := self._secret) and secret.may_change):
            return False
        if _says_it_predates(token, secret.read_at):
            return False
        return self._misses.may_be_new(token, reads_before, secret.reads)


class _Key(NamedTuple):
    id: str | None
    material: Any
    algorithms: list[str]


class KeySet:
    def __init__(self, url: str) -> None:
        self._url = url
        self._keys = Refreshing("tokens.jwks_url", self._fetch, _KEY_SET_MAX_AGE)
        self._misses = _Misses()

    def claims_of(self, token: str, now: int) -> Claims:
        header = _header_of(token)
        if header.get("alg") not in _PUBLIC_KEY_ALGORITHMS:
            raise Refused(
                "algorithm",
                "Its algorithm is not RSA, EC or EdDSA, as tokens.jwks_url needs. For HS256, "
                "remove that key and set TIERLINE_JWT_SECRET.",
            )

        def candidates(keys: list[_Key]) -> list[_Key]:
            return [key for key in keys if header.get("kid") in (None, key.id)]

        reads = self._keys.reads
        keys = self._keys.get(now, lambda keys: bool(candidates(keys))) or []
        if not candidates(keys):
            self._check_that_it_is_missing(header.get("kid"), reads)
        for key in candidates(keys):
            if (claims := _verified(token, key.material, key.algorithms)) is not None:
                return claims
        raise Refused(
            "signature",
            "No key at tokens.jwks_url signed it. Check that the URL is of the same tenant, "
            "project or user pool as the sign-in.",
        )

    def _check_that_it_is_missing(self, key_id: str | None, reads_before: int) -> None:
        """Raises Refused."""
        may_be_new = self._misses.may_be_new(key_id, reads_before, self._keys.reads)
        if self._keys.is_failing:
            raise Refused(UNCHECKED, "The key set could not be read. Check tokens.jwks_url.")
        if may_be_new:
            raise Refused(
                UNCHECKED,
                "Its key is not in the key set, and may be new. Another unknown key has just "
                "had the set fetched, so it can be checked within a minute.",
            )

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
        "iss": next(iter(policy.issuer), None),
        "aud": next(iter(policy.audience), None),
        "iat": now // SECOND,
        "exp": (now + lifetime) // SECOND,
    }
    return jwt.encode({k: v for k, v in standard.items() if v} | {**claims}, secret, "HS256")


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


def _header_of(token: str) -> Claims:
    with suppress(*_MALFORMED):
        return jwt.get_unverified_header(token)
    raise Refused(
        "form",
        "It is not a signed JWT. Authorization, or the cookie that tokens.cookie names, must hold "
        "the JWT itself: not an opaque token, a session or an encrypted cookie.",
    )


def _says_it_predates(token: str, moment: int) -> bool:
    """Unverified, since a lie only makes its bearer a guest."""
    with suppress(*_MALFORMED):
        claims = jwt.decode(token, options={"verify_signature": False})
        times = (claims[name] for name in ("iat", "exp") if name in claims)
        return any(time < moment // SECOND - LEEWAY_SECONDS for time in times)
    return True


def _doubt_about(secret: str) -> str:
    if secret != secret.strip():
        return "That secret starts or ends with a line break or a space. Store it without."
    if secret.startswith(("{", '"', "'")):
        return "That secret looks like JSON, or is in quotes. Store its bare text."
    return "Give tierline exactly the secret that signs, and check neither has a stray line break."
