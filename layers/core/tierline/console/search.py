"""From whatever the operator has pasted to a caller's name."""

import re
from contextlib import suppress
from ipaddress import ip_network
from typing import NamedTuple

from tierline.accounts.arguments import name_of
from tierline.accounts.usage import Usage
from tierline.counting.stored_keys import Shortened, is_shortened
from tierline.errors import InputError, NotFoundError
from tierline.identity.api_keys import digest_of, is_well_formed
from tierline.identity.callers import ADDRESS, ORG, USER, key_id_of
from tierline.limiter import Limiter
from tierline.policy import Policy

_WORD = re.compile(r"\w+", re.ASCII)
_SECRET = re.compile(r"_[0-9A-Za-z]{33}|eyJ[\w-]{8,}\.eyJ")  # most of a key, or a token


class Found(NamedTuple):
    caller: str
    key_id: str | None = None  # of the key that was pasted


def find(limiter: Limiter, text: str) -> Found:
    """No error repeats the text of a key, and no key is taken for an id, which goes in a URL."""
    if not (text := text.strip()):
        raise InputError("Enter a user's id, an address or an API key.")
    ours = next(filter(is_well_formed, _WORD.findall(text)), None)
    key = ours or text.split()[-1]  # an imported key has any shape
    if owner := limiter.accounts.owner_of_key(key):
        return Found(owner, key_id_of(digest_of(key)))
    if ours:
        raise NotFoundError(
            "No account has that key, so it does not work. It belongs to another store, or it "
            "ended long ago, or its account was forgotten."
        )
    return Found(_caller_in(limiter, text))


def _caller_in(limiter: Limiter, text: str) -> str:
    policy = limiter.policy
    if text.startswith((USER, ORG, ADDRESS)):
        return caller_named(text, policy)
    if may_be_secret(text, policy):
        raise InputError(
            "That looks like a token, or like a key with a character wrong or missing. Paste the "
            "whole key. If it is an id, put user: before it."
        )
    with suppress(ValueError):
        ip_network(text, strict=False)
        text = ADDRESS + text
    if text.startswith(ADDRESS):
        return name_of(text, policy)
    if not policy.organisations:
        return name_of(USER + text, policy)
    names = [name_of(kind + text, policy) for kind in (USER, ORG)]
    return next((name for name in names if is_known(limiter.accounts.usage(name))), names[0])


def caller_named(text: str, policy: Policy) -> str:
    """It may be a range, or a long id as the reports shorten it."""
    return name_of(Shortened(text) if is_shortened(text) else text, policy)


def may_be_secret(text: str, policy: Policy) -> bool:
    has_prefix = policy.keys is not None and f"{policy.keys.prefix}_" in text
    return has_prefix or bool(_SECRET.search(text))


def is_known(usage: Usage) -> bool:
    counted = any(quota.used for quota in (usage, *usage.quotas.values()))
    return bool(counted or usage.changes or usage.records or usage.blocked)
