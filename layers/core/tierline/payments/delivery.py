"""What a payment provider's module is given, and what it has to do."""

import hmac
import json
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Protocol

from tierline.accounts.entitlements import Entitlement
from tierline.accounts.purchases import PaymentNews
from tierline.identity.callers import Account
from tierline.policy import Policy
from tierline.request import Headers
from tierline.runtime.clock import MINUTE, SECOND

TOLERANCE = 5 * MINUTE


class Rejected(Exception):
    """The delivery gets 400 with this message, and changes nothing."""


class Delivery(NamedTuple):
    headers: Headers
    body: bytes

    def json(self) -> dict[str, Any]:
        try:
            event = json.loads(self.body)
        except (ValueError, RecursionError):
            raise Rejected("The body is not JSON.") from None
        return as_object(event, "The body")


class Change(NamedTuple):
    user: str
    source: str  # the provider's name, then ":<id>" if a user can have several subscriptions
    word: Entitlement | None  # the source's latest; None only drops the cached plan
    kind: Literal["user", "org"] = "user"  # whose id `user` is


class Credits(NamedTuple):
    account: Account
    units: int  # below 0 to remove
    id: str  # it counts once
    quota: str | None = None


class TrueCost(NamedTuple):
    receipt: str
    units: int


Transfer = Credits | TrueCost | PaymentNews


class Reading(NamedTuple):
    changes: tuple[Change, ...] = ()
    warning: str = ""  # what the owner has to fix: someone may have paid and got nothing
    transfers: tuple[Transfer, ...] = ()  # of units, which no plan source has a say in


class Provider(Protocol):
    """It may also have `explain_mismatch(delivery, secret)`: the owner's mistake, or ""."""

    def is_signed(self, delivery: Delivery, secret: str, now: int) -> bool:
        """Whether `secret` signed it. Raises Rejected if it is stale or has no signature."""

    def read(self, event: dict[str, Any], policy: Policy) -> Reading:
        """What a verified event means. Raises Rejected or InputError if it is unreadable."""


def as_object(value: object, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Rejected(f"{name} is not a JSON object.")
    return value


def type_of(event: dict[str, Any]) -> str:
    if not isinstance(kind := event.get("type"), str):
        raise Rejected("The event has no type.")
    return kind


def check_timestamp(seconds: str, now: int) -> None:
    if not (seconds.isascii() and seconds.isdigit() and len(seconds) < 15):
        raise Rejected("The signature or its timestamp is missing.")
    if abs(int(seconds) - now // SECOND) * SECOND > TOLERANCE:
        raise Rejected("The signature's timestamp is more than 5 minutes off.")


def any_matches(expected: bytes, signatures: Iterable[str]) -> bool:
    return any(hmac.compare_digest(expected, each.encode(errors="replace")) for each in signatures)
