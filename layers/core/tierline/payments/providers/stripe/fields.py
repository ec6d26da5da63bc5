"""What Stripe's objects have in common."""

from typing import Any

from tierline.identity.callers import Account, user_id
from tierline.payments.delivery import as_object
from tierline.policy import Policy


def subject_of(event: dict[str, Any]) -> dict[str, Any]:
    return as_object(as_object(event.get("data"), "data").get("object"), "data.object")


def metadata_of(holder: object) -> dict[str, Any]:
    return metadata if isinstance(metadata := field(holder, "metadata"), dict) else {}


def account_in(metadata: dict[str, Any], policy: Policy) -> Account | None:
    if policy.organisations and (org := user_id(metadata.get("org_id"))):
        return Account("org", org)
    return Account("user", user) if (user := user_id(metadata.get("user_id"))) else None


def field(value: object, *path: str) -> object:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
