"""Stripe: subscriptions give plans, and one-time payments buy packs."""

import hmac
from collections.abc import Iterator
from typing import Any

from tierline.payments import (
    Api,
    ApiSpec,
    Delivery,
    Policy,
    Reading,
    Rejected,
    any_matches,
    check_timestamp,
    id_in,
    type_of,
)
from tierline.payments.providers.stripe import packs, subscriptions

API = ApiSpec("https://api.stripe.com")

_THIN = (
    "Stripe sent a thin event, which holds no subscription or payment, so nothing changed. Add the "
    "endpoint again with the payload style Snapshot, and store its new signing secret."
)


def is_signed(delivery: Delivery, secret: str, now: int) -> bool:
    header = ",".join(delivery.headers.all("stripe-signature"))
    fields = [field.strip().partition("=") for field in header.split(",")]
    timestamp = next((value for name, _, value in fields if name == "t"), "")
    check_timestamp(timestamp, now)
    signed = f"{timestamp}.".encode() + delivery.body
    expected = hmac.digest(secret.encode(), signed, "sha256").hex().encode()
    return any_matches(expected, (value for name, _, value in fields if name == "v1"))


def explain_mismatch(delivery: Delivery, secret: str) -> str:
    if secret.startswith("whsec_"):
        return ""
    return (
        "TIERLINE_STRIPE_SECRET must be the endpoint's signing secret, which starts with whsec_, "
        "with no quotes or JSON round it."
    )


def read(event: dict[str, Any], policy: Policy) -> Reading:
    kind = type_of(event)
    if kind.startswith("v1."):
        return Reading(warning=_THIN)
    if kind.startswith(subscriptions.PREFIX):
        return subscriptions.read(event, policy)
    return subscriptions.read_payment(event) or packs.read(event, policy)


def listing(api: Api, policy: Policy) -> Iterator[Reading]:
    cursor: dict[str, str] = {}
    while True:
        page = api.get("v1", "subscriptions", status="all", limit=100, **cursor)
        if not (page and isinstance(listed := page.get("data"), list)):
            raise Rejected(f"{api.url} lists no subscriptions. Check TIERLINE_STRIPE_URL.")
        for subscription in listed:
            yield subscriptions.read_listed(subscription, page.at, policy)
        if not page.get("has_more"):
            return
        following = {"starting_after": id_in(listed[-1], "id")} if listed else cursor
        if following == cursor:
            raise Rejected("Stripe has more subscriptions, but its pages do not lead to them.")
        cursor = following
