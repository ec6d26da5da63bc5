"""Reading a token's claims, and holding them against the policy."""

import json
import math
from collections.abc import Mapping
from typing import Any

from tierline.identity.callers import MAX_USER_ID, user_id
from tierline.policy.model import TokenPolicy
from tierline.policy.section import shown
from tierline.runtime.clock import SECOND

Claims = Mapping[str, Any]

LEEWAY_SECONDS = 30
UNCHECKED = "unchecked"  # the cause of a refusal that says nothing against the token


class Refused(Exception):
    """The message names the fix. It quotes nothing of a token but claims that were verified."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def read_claim(claims: Claims, name: str) -> Any:
    """The name is tried as written, then as a dotted path. None if there is no such claim."""
    if name in claims:
        return claims[name]
    value: Any = claims
    for step in name.split("."):
        value = value.get(step) if isinstance(value, Mapping) else None
    return value


def forwarded_claims(claims: Claims, policy: TokenPolicy) -> dict[str, str]:
    found = ((name, read_claim(claims, name)) for name in policy.forward_claims)
    return {name: _as_text(value) for name, value in found if value is not None}


def organisation_in(claim: object) -> str | None:
    """An id; or as Keycloak writes it, a list of one id or a map from one id to its attributes."""
    match claim:
        case [only]:
            return user_id(only)
        case {**entries} if len(entries) == 1:
            ((name, attributes),) = entries.items()
            return user_id(name) if isinstance(attributes, Mapping) else None
    return user_id(claim)


def accepted_user(claims: Claims, policy: TokenPolicy, now: int) -> str:
    """Raises Refused. Times come last, so a token that has expired is otherwise good."""
    _check_among("issuer", policy.issuer, [claims.get("iss")])
    # Cognito's access tokens have no `aud`, and name the app in `client_id`.
    meant_for = claims.get("aud", claims.get("client_id"))
    _check_among("audience", policy.audience, meant_for if type(meant_for) is list else [meant_for])
    if (user := user_id(read_claim(claims, policy.user_claim))) is None:
        raise Refused(
            "user",
            f"It has no user's id in {shown(policy.user_claim)}. Set tokens.user_claim to a claim "
            f"that holds a whole number, or text of up to {MAX_USER_ID:,} characters. "
            f"Its claims are {', '.join(map(shown, list(claims)[:30])) or 'none'}.",
        )
    if claims.get("sts") == "pending":  # Clerk's, which its own servers take for signed out
        raise Refused("pending", "Its session is pending. The user has to finish signing in.")
    _check_times(claims, now / SECOND)
    return user


def _check_among(key: str, accepted: tuple[str, ...], found: list[Any]) -> None:
    if not accepted or any(value in accepted for value in found):
        return
    has = " or ".join(shown(value) for value in found[:5] if value is not None)
    fix = "Make them equal, to the last character." if has else "Have the issuer add one."
    raise Refused(
        key,
        f"Its {key} is {has or 'missing'}, but tokens.{key} is "
        f"{' or '.join(map(shown, accepted))}. {fix}",
    )


def _check_times(claims: Claims, now: float) -> None:
    """Done here because PyJWT would read a clock of its own."""
    times = {name: _seconds(name, claims[name]) for name in ("exp", "nbf", "iat") if name in claims}
    if (early := max(times.get("nbf", 0), times.get("iat", 0)) - now) > LEEWAY_SECONDS:
        raise Refused(
            "early",
            f"Its nbf or iat is {early:,.0f} s in the future. Check the issuer's clock, and that "
            "it writes seconds, not milliseconds.",
        )
    if (late := now - times.get("exp", math.inf)) >= LEEWAY_SECONDS:
        raise Refused(
            "expired",
            f"It expired {late:,.0f} s ago, and is otherwise good. The client has to renew it.",
        )


def _seconds(name: str, value: Any) -> float:
    try:
        seconds = float(value)
    except (TypeError, ValueError, OverflowError):
        seconds = math.nan
    if not math.isfinite(seconds):
        raise Refused("time", f"Its {name} is no time. Have the issuer write seconds since 1970.")
    return seconds


def _as_text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()
