"""A plan given by hand keeps the month and the seats, and no name is lost in silence."""

import pytest

from tests.support.builders import request
from tests.support.deliveries import stripe_event
from tierline import InputError

DAY = 86400
PLANS = {
    "free": {"quota": "5/month"},
    "pro": {"quota": "10/month", "renews": "billing"},
    "contract": {"quota": "50/month"},
    "team": {"quota": "100/month", "per_seat": True, "stripe_prices": ["base", "seat", "metered"]},
}
in_memory = pytest.mark.parametrize("store", ["memory"], indirect=True)


@pytest.fixture
def shop(open_shop):
    return open_shop(plans=PLANS)


def ask(shop):
    decision = shop.limiter.decide(request(user="42"))
    return decision.limit - decision.remaining, decision.reset


def with_items(clock, **quantities):
    items = [{"price": {"id": price}, "quantity": count} for price, count in quantities.items()]
    return stripe_event(clock(), items={"data": items})


@pytest.mark.parametrize("subscribes", [False, True])
def test_the_month_and_its_use_stay_through_every_plan(shop, clock, subscribes):
    if subscribes:
        shop.deliver("stripe", stripe_event(clock(), billing_cycle_anchor=int(clock()) - 5 * DAY))
    _, reset = ask(shop)
    for used, plan in enumerate(["pro", "contract", "team", "pro"], 1):
        clock.advance(60)
        shop.accounts.set_plan("user:42", plan, limit=20)
        assert [ask(shop), ask(shop)] == [(2 * used, reset), (2 * used + 1, reset)]


@in_memory
def test_with_no_month_in_force_a_billing_month_starts_now(open_shop, clock):
    shop = open_shop(plans=PLANS | {"free": {"quota": "5/day"}})
    shop.accounts.set_plan("user:42", "pro")
    assert ask(shop) == (1, clock() + 31 * DAY)


@in_memory
@pytest.mark.parametrize(
    ("quantities", "seats"),
    [
        ({"base": 1, "seat": 4, "support": 9}, 5),
        ({"base": 1, "seat": 0}, 1),
        ({"base": 3, "metered": None}, 3),
        ({"base": 0, "seat": 0}, 1),
    ],
)
def test_seats_add_up_and_stay_unless_they_are_named(shop, clock, quantities, seats):
    shop.deliver("stripe", with_items(clock, **quantities))
    assert shop.usage().seats == seats
    for named, expected in ((None, seats), (8, 8), (None, 8), (1, 1)):
        shop.accounts.set_plan("user:42", "team", seats=named)
        assert shop.usage().limit == 100 * expected
    with pytest.raises(InputError, match="per_seat"):
        shop.accounts.set_plan("user:42", "pro", seats=2)


@in_memory
def test_a_renamed_plan_or_quota_is_an_error_in_the_log(open_shop, clock, caplog):
    before = open_shop(plans={"old": {"quota": "9/day", "quotas": {"a": "1/day", "b": "1/day"}}})
    before.accounts.set_plan("user:42", "old")
    before.accounts.add_credits("user:42", 7, quota="a")
    before.accounts.add_credits("user:42", 0, quota="b")
    assert (before.plan(), caplog.records) == ("old", [])
    after = open_shop()
    assert after.plan() == "free"
    plan, quota = ((each.levelname, each.message) for each in caplog.records)
    assert (plan[0], "plan old" in plan[1], "user:42" in plan[1]) == ("ERROR", True, True)
    assert (quota[0], "quota a" in quota[1], "7 credits" in quota[1]) == ("ERROR", True, True)
    assert list(after.accounts.all()[0].lacking) == after.usage().lacking != []
