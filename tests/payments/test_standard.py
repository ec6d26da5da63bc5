import itertools

import pytest

from tests.support.deliveries import iso, standard_event, stripe_event


@pytest.fixture
def store(memory):
    return memory


def test_a_plan_ends_at_its_time(shop, clock):
    shop.deliver(
        "standard", standard_event(clock(), plan="pro", expires_at="2030-01-15T09:01-03:00")
    )
    clock.advance(59)
    assert shop.plan() == "pro"
    clock.advance(1)
    assert shop.plan() == "free"


@pytest.mark.parametrize("last", ["team", None])
def test_the_latest_timestamp_wins_to_the_microsecond(shop, clock, last):
    history = [(-60, None), (0.0001, "pro"), (0.0002, last)]
    for user, order in enumerate(itertools.permutations(history)):
        for offset, plan in order:
            shop.deliver("standard", standard_event(clock() + offset, user=user, plan=plan))
        assert shop.plan(str(user)) == (last or "free")


def test_without_a_plan_the_event_changes_no_entitlement(shop, clock):
    shop.deliver("standard", standard_event(clock(), plan="pro"))
    assert shop.deliver("standard", standard_event(clock() + 1)).status == 200
    assert shop.plan() == "pro"


@pytest.mark.parametrize(
    ("data", "named"),
    [
        ({"plan": "platinum"}, "free, pro, team"),
        ({"plan": "anon"}, "data.plan"),
        ({"plan": ["pro"]}, "data.plan"),
        ({"plan": "pro", "expires_at": "tomorrow"}, "data.expires_at"),
        ({"plan": "pro", "expires_at": 1900000000}, "data.expires_at"),
    ],
)
def test_the_owner_is_told_what_is_wrong(shop, clock, data, named):
    receipt = shop.deliver("standard", standard_event(clock(), **data))
    assert (receipt.status, shop.plan()) == (400, "free")
    assert named in receipt.detail


def test_an_event_with_no_user_is_acknowledged_with_a_warning(shop, clock, caplog):
    assert shop.deliver("standard", standard_event(clock(), user=None, plan="pro")).status == 200
    assert "data.user" in caplog.text


def test_a_plan_by_hand_outranks_payments_and_they_return_after_it(shop, clock):
    shop.deliver("standard", standard_event(clock(), plan="team", expires_at=iso(clock() + 999)))
    shop.deliver("stripe", stripe_event(clock()))
    support = shop.limiter.accounts
    support.set_plan("user:42", "free")
    assert shop.plan() == "free"
    support.clear_plan("user:42")
    assert shop.plan() == "pro"


@pytest.mark.parametrize("user", ["auth0|ação#1", "a b/../{c}", "x" * 1024])
def test_an_id_stays_text(shop, clock, user):
    shop.deliver("standard", standard_event(clock(), user=user, plan="pro"))
    assert (shop.plan(user), shop.plan(user[:-1])) == ("pro", "free")
