import itertools
import random
from dataclasses import replace

import pytest

from tests.support.deliveries import PERIOD, stripe_event
from tierline import Limiter
from tierline.payments.receiver import Receiver
from tierline.stores import Document, Save

DAY = 86400


@pytest.fixture
def store(memory):
    return memory


@pytest.mark.parametrize(
    ("fields", "plan"),
    [
        *(({"status": status}, "pro") for status in ("active", "trialing", "past_due")),
        *(
            ({"status": status}, "free")
            for status in ("incomplete", "unpaid", "paused", "canceled")
        ),
        ({"pause_collection": {"behavior": "void"}}, "pro"),
        ({"cancel_at_period_end": True}, "pro"),
        ({"action": "deleted"}, "free"),
        ({"prices": ["price_addon", "price_team", "price_pro"]}, "pro"),
        ({"prices": ["price_of_another_product"]}, "free"),
        ({"items": None}, "free"),
        ({"items": {"data": [{"plan": {"id": "price_pro"}}]}}, "pro"),
    ],
)
def test_the_latest_state_of_a_subscription_gives_the_plan(shop, clock, fields, plan):
    shop.deliver("stripe", stripe_event(clock() - 60, prices=["price_team"]))
    assert shop.plan() == "team"
    assert shop.deliver("stripe", stripe_event(clock(), **fields)).status == 200
    assert shop.plan() == plan


@pytest.mark.parametrize(
    ("fields", "lasts"),
    [
        (lambda now: {}, PERIOD + 14 * DAY),
        (lambda now: {"cancel_at_period_end": True}, PERIOD),
        (lambda now: {"cancel_at": now + DAY}, DAY),
        (lambda now: {"cancel_at": now + 9 * PERIOD}, PERIOD + 14 * DAY),
        (  # before API version 2025-03-31
            lambda now: {
                "current_period_end": now + DAY,
                "items": {"data": [{"price": {"id": "price_pro"}}]},
            },
            15 * DAY,
        ),
    ],
)
def test_a_subscription_that_is_never_heard_of_again_ends(shop, clock, fields, lasts):
    shop.deliver("stripe", stripe_event(clock(), **fields(int(clock()))))
    clock.advance(lasts - 1)
    assert shop.plan() == "pro"
    clock.advance(1)
    assert shop.plan() == "free"


def test_of_several_subscriptions_the_largest_live_one_counts(shop, clock):
    shop.deliver("stripe", stripe_event(clock(), id="sub_A"))
    shop.deliver("stripe", stripe_event(clock(), id="sub_B", prices=["price_team"]))
    assert shop.plan() == "pro"
    shop.deliver("stripe", stripe_event(clock(), "deleted", id="sub_A", status="canceled"))
    assert shop.plan() == "team"


@pytest.mark.parametrize(
    ("history", "plan"),
    [
        ([(0, "created", "incomplete"), (0, "updated", "active")], "pro"),
        ([(0, "updated", "incomplete"), (0, "updated", "active")], "pro"),
        ([(0, "created", "active"), (0, "paused", "paused")], "free"),
        ([(0, "created", "active"), (5, "updated", "active"), (5, "deleted", "canceled")], "free"),
        ([(0, "created", "active"), (5, "updated", "unpaid"), (6, "updated", "active")], "pro"),
        ([(0, "deleted", "canceled"), (5, "updated", "active")], "free"),
    ],
)
def test_every_order_of_delivery_gives_the_right_plan(shop, clock, history, plan):
    for user, order in enumerate(itertools.permutations(history)):
        for offset, action, status in order:
            event = stripe_event(clock() - 9 + offset, action, user=f"u{user}", status=status)
            event["data"]["object"]["id"] = f"sub_{user}"
            shop.deliver("stripe", event)
        assert shop.plan(f"u{user}") == plan, order


@pytest.mark.parametrize("seed", range(25))
def test_order_and_repetition_never_change_the_outcome(shop, clock, seed):
    chance = random.Random(seed)
    history = [
        {
            "created": clock() - chance.randint(0, 2),
            "action": chance.choice(["created", "updated", "updated", "updated", "deleted"]),
            "id": chance.choice(["sub_A", "sub_B"]),
            "status": chance.choice(["incomplete", "active", "active", "past_due", "unpaid"]),
            "prices": [chance.choice(["price_pro", "price_team", "price_other"])],
            "cancel_at_period_end": chance.random() < 0.3,
        }
        for _ in range(6)
    ]
    users = [f"u{number}" for number in range(8)]
    for user in users:
        deliveries = history + chance.choices(history, k=4)
        for fields in chance.sample(deliveries, len(deliveries)):
            shop.deliver("stripe", stripe_event(user=user, **fields | {"id": user + fields["id"]}))
            shop.plan(user)
    assert len({shop.plan(user) for user in users}) == 1
    records = [shop.usage(f"user:{user}").records for user in users]
    assert len({tuple(replace(r, source="", why="") for r in each) for each in records}) == 1


@pytest.mark.parametrize("earlier", [0, 5])
def test_a_subscription_that_moves_to_another_user_leaves_the_first(shop, clock, earlier):
    first = stripe_event(clock() - earlier)
    moved = stripe_event(clock(), user="43")
    moved["data"]["previous_attributes"] = {"metadata": {"user_id": "42"}}
    for event in (first, moved, first):
        shop.deliver("stripe", event)
    assert (shop.plan("42"), shop.plan("43")) == ("free", "pro")


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"user": None}, "metadata.user_id"),
        ({"prices": ["price_new"]}, "stripe_prices"),
        ({"prices": []}, "no price in items.data"),
        ({"items": {"data": [{"price": "price_pro"}]}}, "no price in items.data"),
        ({"status": "suspended"}, "unknown status 'suspended'"),
    ],
)
def test_someone_who_paid_and_got_nothing_is_a_warning(shop, clock, caplog, fields, advice):
    receipt = shop.deliver("stripe", stripe_event(clock(), **fields))
    assert (receipt.status, receipt.needs_attention) == (200, True)
    (record,) = caplog.records
    assert record.levelname == "WARNING"
    assert "sub_A" in record.message
    assert advice in record.message


@pytest.mark.parametrize(
    "fields", [{}, {"action": "deleted"}, {"status": "incomplete"}, {"status": "past_due"}]
)
def test_an_ordinary_event_is_no_warning(shop, clock, fields):
    assert shop.deliver("stripe", stripe_event(clock(), **fields)).detail == "Accepted."


@pytest.mark.parametrize(
    ("kind", "rings"),
    [
        ("v1.customer.subscription.created", True),
        ("v1.checkout.session.completed", True),
        ("v2.core.event_destination.ping", False),
    ],
)
def test_a_thin_event_asks_for_the_snapshot_style(shop, caplog, kind, rings):
    receipt = shop.deliver("stripe", {"object": "v2.core.event", "type": kind})
    assert (receipt.status, receipt.needs_attention) == (200, rings)
    assert ("Snapshot" in caplog.text) == rings


@pytest.mark.parametrize(
    ("status", "before", "rings"),
    [
        ("past_due", lambda now: {"items": {"data": [{"current_period_end": now}]}}, True),
        ("past_due", lambda now: {"current_period_end": now}, True),
        ("past_due", lambda now: {"current_period_end": now, "status": "active"}, False),
        (
            "past_due",
            lambda now: {"current_period_end": now + PERIOD},
            False,
        ),
        ("active", lambda now: {"current_period_end": now}, False),
    ],
)
def test_a_renewal_while_still_past_due_is_a_warning(shop, clock, status, before, rings):
    event = stripe_event(clock(), status=status)
    event["data"]["previous_attributes"] = before(int(clock()))
    receipt = shop.deliver("stripe", event)
    assert (receipt.needs_attention, "still past_due" in receipt.detail) == (rings, rings)
    assert shop.plan() == "pro"


def test_adding_the_price_to_the_policy_is_enough(shop, open_shop, clock):
    shop.deliver("stripe", stripe_event(clock(), prices=["price_new"]))
    assert open_shop(plans={"pro": {"stripe_prices": ["price_new"]}}).plan() == "pro"


def test_long_ended_subscriptions_are_forgotten(shop, clock):
    shop.deliver("stripe", stripe_event(clock(), "deleted", id="sub_old"))
    clock.advance(91 * DAY)
    shop.deliver("stripe", stripe_event(clock(), id="sub_new"))
    assert [record.source for record in shop.usage().records] == ["stripe:sub_new"]


def test_a_record_holds_the_subscriptions_that_matter_most(shop, store, clock):
    ended = {"since": 1, "plan": None, "prices": [], "until": clock.now - 1, "order": [1]}
    live = ended | {"prices": ["price_team"], "until": clock.now + 9000}
    crowd = {f"stripe:sub_{number}": ended for number in range(2933)} | {"stripe:sub_live": live}
    store.write([Save("plan#user:42", Document(crowd, 1))])
    for action, plan in (("created", "pro"), ("deleted", "team")):
        assert shop.deliver("stripe", stripe_event(clock(), action)).status == 200
        assert (shop.plan(), len(shop.usage().records)) == (plan, 500)


def test_under_plan_for_a_price_need_not_be_listed(shop, clock, policy_file):
    shop.receiver = Receiver(
        Limiter.from_file(policy_file(), plan_for=lambda _: "pro", clock=clock)
    )
    reply = shop.deliver("stripe", stripe_event(clock(), prices=["price_unlisted"]))
    assert (reply.detail, reply.needs_attention) == ("Accepted.", False)
