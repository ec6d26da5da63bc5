"""What an API key looks like, and where a request carries one."""

import hashlib
import re
import secrets
import string
import zlib

from tierline.identity.tokens import bearer_token
from tierline.policy.model import KeyPolicy
from tierline.request import Headers

_ALPHABET = string.digits + string.ascii_letters
_RANDOM = 32  # characters, which is 190 bits
_CHECKSUM = 6
_SHAPE = re.compile(rf"\w{{1,64}}_[0-9A-Za-z]{{{_RANDOM + _CHECKSUM}}}", re.ASCII)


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


def split_off_key(headers: Headers, policy: KeyPolicy) -> tuple[str | None, Headers]:
    """What was sent as a key, and the headers in which a token may be looked for."""
    keys, others = [line.strip() for line in headers.all(policy.header)], []
    for line in headers.all("authorization"):
        bearer = bearer_token(line) or ""
        if bearer.startswith(f"{policy.prefix}_") or is_well_formed(bearer):
            keys.append(bearer)
        else:
            others.append(("authorization", line))
    cookies = (("cookie", line) for line in headers.all("cookie"))
    return next(filter(None, keys), None), Headers([*others, *cookies])


def _checksum(text: str) -> str:
    number, base = zlib.crc32(text.encode()), len(_ALPHABET)
    return "".join(_ALPHABET[number // base**place % base] for place in range(_CHECKSUM))
