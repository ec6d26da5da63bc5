"""Whom a request is counted against: an account, or an address that has none."""

from typing import Literal, NamedTuple

USER = "user:"
ORG = "org:"
ADDRESS = "ip:"
KEY = "key:"  # with its id, as a member of an account
MAX_USER_ID = 8192
KEY_ID_LENGTH = 16


class Account(NamedTuple):
    """Its terms are on record in the store, and have to be looked up."""

    kind: Literal["user", "org"]
    id: str

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.id}"


class Anonymous(NamedTuple):
    """An address, or an IPv6 prefix. The policy alone gives it its plan."""

    name: str
    plan: str


Caller = Account | Anonymous


def account_named(name: str) -> Account | None:
    """The account that has this name, or None if it is no account's."""
    kind, _, rest = name.partition(":")
    if kind not in ("user", "org") or user_id(rest) is None:
        return None
    return Account("org" if kind == "org" else "user", rest)


def key_id_of(digest: str) -> str:
    return digest[:KEY_ID_LENGTH]


def user_id(value: object) -> str | None:
    """The id in a claim or an event, or None if it is none. 42 and "42" are one user."""
    if type(value) is int or (type(value) is float and value.is_integer()):
        value = str(int(value))
    if not isinstance(value, str) or not value.strip() or len(value) > MAX_USER_ID:
        return None
    try:
        value.encode()
    except UnicodeEncodeError:  # JSON can spell half of a surrogate pair
        return None
    return value
