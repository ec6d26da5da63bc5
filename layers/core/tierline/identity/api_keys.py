"""What an API key looks like, and where a request carries one."""

import hashlib
import re
import secrets
import string
import zlib
from itertools import islice

from tierline.identity.tokens import bearer_token
from tierline.policy.model import KeyPolicy, Policy
from tierline.request import Headers

_ALPHABET = string.digits + string.ascii_letters
_RANDOM = 32  # characters, which is 190 bits
_CHECKSUM = 6
_SHAPE = re.compile(rf"\w{{1,64}}_[0-9A-Za-z]{{{_RANDOM + _CHECKSUM}}}", re.ASCII)
_JWT = re.compile(r"e[wy][\w-]+\.[\w-]*\.", re.ASCII)
_KEY_SCHEMES = ("api-key", "token")

IMPORTED_HINT = "imported"  # no part of another system's key is known to be safe to show


def new_key(prefix: str) -> str:
    start = f"{prefix}_{''.join(secrets.choice(_ALPHABET) for _ in range(_RANDOM))}"
    return start + _checksum(start)


def is_well_formed(key: str) -> bool:
    """Under any prefix, so that keys outlive a change of it."""
    return bool(_SHAPE.fullmatch(key)) and key.endswith(_checksum(key[:-_CHECKSUM]))


def digest_of(key: str) -> str:
    """A key is random, so a quick hash with no salt protects it."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def hint_of(key: str) -> str:
    """Enough to tell keys apart. Its end is checksum, which gives next to nothing away."""
    return f"{key.rpartition('_')[0]}_…{key[-4:]}"


def without_keys(text: str) -> str:
    """With a hint in place of each key, for text that is about to be stored or shown."""
    return _SHAPE.sub(lambda key: hint_of(key[0]) if is_well_formed(key[0]) else key[0], text)


def split_off_key(headers: Headers, policy: Policy) -> tuple[str | None, Headers]:
    """What has to be a live key, and the headers in which a token may be looked for.

    Shadow mode runs beside an older system, whose keys may have the same header and prefix.
    """
    if (keys := policy.keys) is None:
        return None, headers
    enforces = policy.mode == "enforce"
    in_header = map(str.strip, headers.all(keys.header))
    sent, others = [value for value in in_header if enforces or _has_our_shape(value, keys)], []
    for line in headers.all("authorization"):
        value = _credential_in(line)
        has_prefix = (bearer_token(line) or "").startswith(f"{keys.prefix}_")
        if _has_our_shape(value, keys) or (has_prefix and enforces):
            sent.append(value)
        elif not (has_prefix or (keys.imported and value)):  # which are no bad tokens
            others.append(("authorization", line))
    cookies = (("cookie", line) for line in headers.all("cookie"))
    return next(filter(None, sent), None), Headers([*others, *cookies])


def maybe_imported(headers: Headers, keys: KeyPolicy) -> list[str]:
    """What only the store can tell from the app's own credentials. At most one from each header."""
    in_header = map(str.strip, headers.all(keys.header))
    in_authorization = map(_credential_in, headers.all("authorization"))
    return [*islice(filter(None, in_header), 1), *islice(filter(None, in_authorization), 1)]


def _credential_in(authorization: str) -> str:
    """Where a key may stand, unless that is a JWT."""
    match authorization.split(maxsplit=1):
        case [scheme, value] if scheme.lower() in _KEY_SCHEMES:
            value = value.strip()
        case _:
            value = bearer_token(authorization) or ""
    return "" if _JWT.match(value) else value


def _has_our_shape(value: str, keys: KeyPolicy) -> bool:
    """Even with a character wrong."""
    is_prefixed = value.startswith(f"{keys.prefix}_")
    return bool(_SHAPE.fullmatch(value)) if is_prefixed else is_well_formed(value)


def _checksum(text: str) -> str:
    number, base = zlib.crc32(text.encode()), len(_ALPHABET)
    return "".join(_ALPHABET[number // base**place % base] for place in range(_CHECKSUM))
