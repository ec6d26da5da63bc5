"""What a payment provider's module is given, and what it has to do."""

import hmac
import json
from collections.abc import Iterable, Mapping
from datetime import UTC, tzinfo
from decimal import Decimal
from typing import Any, Literal, NamedTuple, Protocol

from tierline.accounts.entitlements import Entitlement
from tierline.accounts.news import Billing, PaymentNews, SubscriptionNews
from tierline.identity.callers import Account
from tierline.policy import Policy
from tierline.request import Headers
from tierline.runtime.clock import MINUTE, SECOND, millis, parse_time

TOLERANCE = 5 * MINUTE
MAX_ID = 255


class Rejected(Exception):
    """The delivery gets 400 with this message, and changes nothing."""


class Delivery(NamedTuple):
    headers: Headers
    body: bytes
    query: Mapping[str, str] = {}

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
    transfers: tuple[Transfer, ...] = ()
    subscriptions: tuple[SubscriptionNews | Billing, ...] = ()


class Provider(Protocol):
    """A module, or any object, with these functions. It may also have:

    - `explain_mismatch(delivery, secret)`: the owner's mistake, or "".
    - `API`, an ApiSpec, if it calls the provider.
    - `fetch(delivery, api, on_record)`, in place of `read`: the Reading of what a notice hints at.
    - `listing(api, policy)`, for `sync`: a Reading for each subscription that the provider has.
    - `fetch_again(kept, api, on_record)`, for `sync`: the Reading of something that is on record.
    """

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


def field(value: object, *path: str) -> Any:
    """What lies at the end of a path through nested objects, or None."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def id_in(holder: object, *path: str) -> str:
    """One of the provider's ids, as text; "" if there is none."""
    value = field(holder, *path)
    text = str(value) if type(value) is int else value or ""
    if not (isinstance(text, str) and len(text) <= MAX_ID and text.isprintable()):
        raise Rejected(f"{'.'.join(path)} is not an id.")
    return text


def amount_in(holder: object, name: str) -> Decimal:
    """Of an object that `Api` fetched; 0 if there is none."""
    value = field(holder, name) or 0
    if type(value) not in (int, Decimal) or not 0 <= value < 10**15:
        raise Rejected(f"{name} is not an amount.")
    return round(Decimal(value), 6)


def moment_in(holder: object, name: str, zone: tzinfo = UTC) -> int:
    """An ISO 8601 time or date, to the second; 0 if there is none."""
    if not (value := field(holder, name)):
        return 0
    try:
        return millis(parse_time(value, zone).replace(microsecond=0).timestamp())
    except (TypeError, ValueError, OverflowError):
        raise Rejected(f"{name} is not a time.") from None


def check_timestamp(seconds: str, now: int) -> None:
    if not (seconds.isascii() and seconds.isdigit() and len(seconds) < 15):
        raise Rejected("The signature or its timestamp is missing.")
    if abs(int(seconds) - now // SECOND) * SECOND > TOLERANCE:
        raise Rejected("The signature's timestamp is more than 5 minutes off.")


def any_matches(expected: bytes, signatures: Iterable[str]) -> bool:
    return any(hmac.compare_digest(expected, each.encode(errors="replace")) for each in signatures)
