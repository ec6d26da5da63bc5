"""What Stripe's objects have in common."""

from typing import Any

from tierline.payments import SECOND, Account, Policy, Rejected, as_object, field, id_in, user_id

_MAX_SECONDS = 10**11


def subject_of(event: dict[str, Any]) -> dict[str, Any]:
    return as_object(as_object(event.get("data"), "data").get("object"), "data.object")


def metadata_of(holder: object) -> dict[str, Any]:
    return metadata if isinstance(metadata := field(holder, "metadata"), dict) else {}


def account_in(metadata: dict[str, Any], policy: Policy) -> Account | None:
    if policy.organisations and (org := user_id(metadata.get("org_id"))):
        return Account("org", org)
    return Account("user", user) if (user := user_id(metadata.get("user_id"))) else None


def needed_id(subject: object, name: str) -> str:
    if not (value := id_in(subject, name)):
        raise Rejected(f"data.object.{name} is not one of Stripe's ids.")
    return value


def customer_of(subject: object) -> str:
    return f"stripe:{customer}" if (customer := id_in(subject, "customer")) else ""


def is_test(*holders: object) -> bool:
    return any(field(each, "livemode") is False for each in holders)


def time_in(holder: object, name: str) -> int | None:
    seconds = field(holder, name)
    return seconds * SECOND if type(seconds) is int and 0 < seconds < _MAX_SECONDS else None


def cents_in(holder: object, name: str) -> int:
    """0 if it is not known."""
    return cents if type(cents := field(holder, name)) is int and cents > 0 else 0
