"""Organisations, seats, limits of their own and billing dates, as the providers send them."""

from datetime import datetime

import pytest

from tests.support.deliveries import standard_event, stripe_event
from tierline.accounts.entitlements import MAX_SEATS

TEAM = {"quota": "100/month", "per_seat": True, "renews": "billing", "stripe_prices": ["p_team"]}
ORGS = {"org_claim": "org_id"}


@pytest.fixture
def store(memory):
    return memory


@pytest.fixture
def shop(open_shop):
    return open_shop(plans={"team": TEAM}, tokens=ORGS)


def seconds(moment):
    return int(datetime.fromisoformat(moment).timestamp())


def paying(shop):
    accounts = ("user:42", "user:43", "org:a", "org:b")
    return [name for name in accounts if shop.usage(name).plan == "pro"]


@pytest.mark.parametrize("provider", ["stripe", "standard"])
@pytest.mark.parametrize(("tokens", "account"), [(ORGS, "org:a"), ({}, "user:42")])
def test_the_policy_chooses_between_two_ids(open_shop, clock, provider, tokens, account):
    shop = open_shop(tokens=tokens)
    events = {
        "stripe": stripe_event(clock(), metadata={"user_id": "42", "org_id": "a"}),
        "standard": standard_event(clock(), org="a", plan="pro"),
    }
    shop.deliver(provider, events[provider])
    assert paying(shop) == [account]


def test_without_org_claim_only_a_standard_event_can_name_an_organisation(open_shop, clock):
    shop = open_shop()
    assert (
        "organisations"
        in shop.deliver("stripe", stripe_event(clock(), metadata={"org_id": "b"})).detail
    )
    shop.deliver("standard", standard_event(clock(), user=None, org="a", plan="pro"))
    assert paying(shop) == ["org:a"]


@pytest.mark.parametrize(
    ("first", "then", "holder"),
    [
        ({"user_id": "42"}, {"user_id": "42", "org_id": "a"}, "org:a"),
        ({"user_id": "42"}, {"org_id": "a"}, "org:a"),
        ({"user_id": "42", "org_id": "a"}, {"user_id": "42"}, "user:42"),
        ({"user_id": "42", "org_id": "a"}, {"user_id": "42", "org_id": "b"}, "org:b"),
        ({"user_id": "42", "org_id": "a"}, {"user_id": "43", "org_id": "a"}, "org:a"),
    ],
)
def test_a_subscription_that_moves_has_one_holder(shop, clock, first, then, holder):
    created, moved = (stripe_event(clock(), metadata=each) for each in (first, then))
    changed = {key: first.get(key) for key in first | then if first.get(key) != then.get(key)}
    moved["data"]["previous_attributes"] = {"metadata": changed}
    for event in (created, moved, created):
        shop.deliver("stripe", event)
    assert paying(shop) == [holder]


@pytest.mark.parametrize(
    ("quantity", "seats"), [(7, 7), (None, 1), (0, 1), ("7", 1), (10**12, MAX_SEATS)]
)
def test_seats_come_from_the_item_that_buys_the_plan(shop, clock, quantity, seats):
    items = [{"price": {"id": "p_storage"}, "quantity": 50}]
    items += [{"price": {"id": "p_team"}, "quantity": quantity}]
    shop.deliver("stripe", stripe_event(clock(), items={"data": items}))
    assert shop.usage().limit == 100 * seats


@pytest.mark.parametrize(
    ("data", "limit"), [({"seats": 3}, 300), ({"seats": 3, "limit": 7}, 7), ({"limit": 0}, 0)]
)
def test_a_standard_event_may_carry_seats_or_a_limit(shop, clock, data, limit):
    shop.deliver("standard", standard_event(clock(), plan="team", **data))
    assert shop.usage().limit == limit
    shop.deliver("standard", standard_event(clock() + 1, plan="team"))
    assert shop.usage().limit == 100


@pytest.mark.parametrize("provider", ["stripe", "standard"])
def test_the_month_ends_on_the_billing_date(shop, clock, provider):
    anchor = "2029-11-20T08:30:00Z"
    events = {
        "stripe": stripe_event(clock(), prices=["p_team"], billing_cycle_anchor=seconds(anchor)),
        "standard": standard_event(clock(), plan="team", anchor=anchor),
    }
    shop.deliver(provider, events[provider])
    assert shop.usage().reset == seconds("2030-01-20T08:30:00Z")


def test_usage_names_the_status_that_gives_no_plan(shop, clock):
    shop.deliver("stripe", stripe_event(clock(), status="unpaid"))
    assert "status is unpaid" in shop.usage().records[0].why
    shop.deliver("stripe", stripe_event(clock() + 1, status="past_due"))
    assert shop.usage().records[0].why == "It counts."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("limit", each) for each in (-1, "5", 1.5, True, 10**30)),
        *(("seats", each) for each in (0, "5", MAX_SEATS + 1)),
        *(("anchor", each) for each in ("the 5th", 1900000000)),
        *(("anchor", each) for each in ("0001-01-01T00:00+01:00", "9999-12-31T23:59-05:00")),
    ],
)
def test_a_wrong_figure_is_named_and_changes_nothing(shop, clock, name, value):
    reply = shop.deliver("standard", standard_event(clock(), plan="team", **{name: value}))
    assert (reply.status, f"data.{name}" in reply.detail, shop.plan()) == (400, True, "free")
