"""Checking what an app says of its own user."""

import json
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from tierline.errors import InputError
from tierline.identity.callers import MAX_USER_ID, Account, user_id
from tierline.identity.claims import forwarded_claims
from tierline.identity.tokens import SignIn
from tierline.policy import Policy
from tierline.user import Identified, User


def sign_in_of(named: Identified, policy: Policy) -> SignIn:
    """Raises InputError."""
    if not isinstance(named, User):
        name = own_id(named, "A user's id")
        return SignIn(name, account=Account("user", name))
    name, claims = own_id(named.id, "A user's id"), _checked(named.claims)
    if named.org is None:
        account = Account("user", name)
    elif policy.organisations:
        account = Account("org", own_id(named.org, "A user's org"))
    else:
        raise InputError("This user has an org, so the policy needs organisations = true.")
    return SignIn(name, forwarded_claims(claims, policy.tokens), verified=claims, account=account)


def own_id(value: object, what: str) -> str:
    """Its error quotes no value, since a mistaken one may be a whole session."""
    if isinstance(value, bool) or not isinstance(value, str | int | UUID):
        kind = type(value).__name__
        raise InputError(f"{what} must be text, a whole number or a UUID, not {kind}.")
    # `str` alone would give an enum's name.
    text = str.__str__(value) if isinstance(value, str) else _digits_of(value)
    if user_id(text) is None:
        raise InputError(f"{what} must be 1 to {MAX_USER_ID:,} valid characters, and not blank.")
    return text


def _digits_of(value: int | UUID) -> str:
    return str(value if isinstance(value, UUID) else int(value))


def _checked(claims: object) -> dict[str, Any]:
    """In a token's form, so that a tuple of roles is read as a list."""
    if not isinstance(claims, Mapping):
        raise InputError(f"A user's claims must be a dict, not {type(claims).__name__}.")
    try:
        return dict(json.loads(json.dumps(dict(claims))))
    except (TypeError, ValueError) as error:
        raise InputError(f"A user's claims must hold only what JSON can: {error}.") from None
