"""Once the webhook has answered, the next request sees the change, whatever raced with it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.builders import Clock, request
from tests.support.deliveries import stripe_event


def test_paying_and_cancelling_reach_every_instance(open_shop, clock):
    shops = [open_shop(plans={"free": {"quota": "2/day"}}) for _ in range(3)]

    def answers():
        decisions = (shop.limiter.decide(request(user="42")) for shop in shops)
        return [(each.status, each.remaining) for each in decisions]

    assert answers() + answers() == [(200, 1), (200, 0)] + [(429, 0)] * 4
    shops[0].deliver("stripe", stripe_event(clock(), "created"))
    assert answers() == [(200, 4997), (200, 4996), (200, 4995)]
    shops[0].deliver("stripe", stripe_event(clock(), "deleted"))
    assert answers() == [(429, 0)] * 3


@pytest.mark.parametrize(
    ("lookup_at", "webhook_at"),
    [
        ("2030-01-15T12:00:00Z", "2030-01-15T12:00:00Z"),
        ("2030-01-16T00:00:01Z", "2030-01-15T23:59:59Z"),
        ("2030-01-15T23:59:59Z", "2030-01-16T00:00:01Z"),
    ],
)
def test_a_lookup_that_began_earlier_cannot_undo_it(
    open_shop, store, monkeypatch, lookup_at, webhook_at
):
    authorizer, webhook = (open_shop(own_clock=Clock(at)) for at in (lookup_at, webhook_at))

    def load_and_then_pay(key):
        monkeypatch.undo()
        before = store.load(key)
        assert webhook.deliver("stripe", stripe_event(webhook.clock())).status == 200
        return before

    monkeypatch.setattr(store, "load", load_and_then_pay)
    assert [authorizer.plan() for _ in range(2)] == ["pro"] * 2


def test_simultaneous_webhooks_all_land(shop, clock):
    events = [stripe_event(clock(), id=f"sub_{number}") for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert {r.status for r in pool.map(lambda e: shop.deliver("stripe", e), events)} == {200}
    assert len(shop.usage().records) == 8


@pytest.mark.parametrize("store", ["dynamodb"], indirect=True)
@pytest.mark.parametrize("calls_before", range(3))
def test_a_failure_at_any_step_is_5xx_and_the_redelivery_works(shop, aws, clock, calls_before):
    assert shop.plan() == "free"
    aws.faults, aws.outage = [None] * calls_before, "error"
    assert shop.deliver("stripe", stripe_event(clock())).status == 503
    aws.outage = None
    assert shop.deliver("stripe", stripe_event(clock())).status == 200
    assert shop.plan() == "pro"
