import threading
import uuid

import boto3
import pytest

from tests.support.deliveries import standard_event, stripe_event
from tests.support.service import serving
from tierline.accounts import sources


@pytest.fixture
def store(memory):
    return memory


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr(sources, "TIMEOUT", 30)


@pytest.fixture
def source():
    with serving(lambda _: (200, {"plan": "pro"})) as service:
        yield service


@pytest.fixture
def shops(open_shop, source, monkeypatch):
    monkeypatch.setenv("TIERLINE_PLAN_SOURCE_SECRET", "s3cret\n")
    settings = {"kind": "http", "url": source.url + "/plans/{user}"}
    return [open_shop(plan_source=settings, plans={"free": {"quota": "0/day"}}) for _ in range(2)]


def plans(shops, user="42"):
    return {shop.plan(user) for shop in shops * 2}


def test_one_lookup_in_five_minutes_serves_all_instances(shops, source, clock):
    assert plans(shops) == {"pro"}
    source.reply = lambda _: (200, {"plan": None})
    clock.advance(299)
    assert plans(shops) == {"pro"}
    clock.advance(1)
    assert plans(shops) == {"free"}  # and denied, which must not undo the caching
    assert [each.header("Authorization") for each in source.requests] == ["Bearer s3cret"] * 2


def test_a_webhook_only_drops_the_cached_plan(shops, source, clock):
    assert plans(shops) == {"pro"}
    source.reply = lambda _: (200, {"plan": "no-such-plan"})
    shops[0].deliver("stripe", stripe_event(clock()))
    assert plans(shops) == {"free"}


def test_a_plan_by_hand_outranks_the_source(shops, source, clock):
    shops[0].limiter.accounts.set_plan("user:42", "free")
    assert (plans(shops), source.requests) == ({"free"}, [])


@pytest.mark.parametrize(
    "down", [(503, {}), (404, {"plan": None}), (302, {}), (200, {}), (200, {"plan": 1}), (200, [])]
)
def test_the_last_known_plan_holds_while_it_is_down(shops, source, clock, down):
    assert plans(shops) == {"pro"}
    source.reply = lambda _: down
    clock.advance(20 * 86400)
    assert plans(shops) == {"pro"}
    assert len(source.requests) == 2

    source.reply = lambda _: (200, {"plan": None})
    clock.advance(30)
    assert plans(shops) == {"free"}
    source.reply = lambda _: down
    shops[0].deliver("standard", standard_event(clock()))
    assert plans(shops) == {"free"}


def test_a_source_that_is_down_is_not_asked_for_every_user(shops, source):
    source.reply = lambda _: (500, {})
    assert {shops[0].plan(f"user-{number}") for number in range(20)} == {"free"}
    assert len(source.requests) == 3


def test_unknown_users_do_not_delay_a_payment(shops, source):
    source.reply = lambda asked: (200, {"plan": "pro"}) if "42" in asked.path else (404, {})
    assert [shops[0].plan(user) for user in ("a", "b", "c", "d", "42")] == ["free"] * 4 + ["pro"]


def test_a_hanging_source_is_given_up_on(shops, source, clock, monkeypatch):
    assert plans(shops) == {"pro"}
    monkeypatch.setattr(sources, "TIMEOUT", 0.01)
    released = threading.Event()
    source.reply = lambda _: released.wait() and (200, {"plan": None})
    clock.advance(300)
    assert plans(shops) == {"pro"}
    released.set()


def test_an_id_stays_text_in_the_url(shops, source):
    for user in ("a/../b?c#d é", ".."):
        shops[0].plan(user)
    assert [each.path for each in source.requests] == ["/plans/a%2F..%2Fb%3Fc%23d%20%C3%A9"]


def test_usage_names_the_source_and_asks_it_only_when_the_cache_is_stale(shops, source, clock):
    support, user = shops[0].limiter.accounts, "user:42"
    assert support.usage(user, explain=False).source == "http"
    shops[0].plan()
    assert support.usage(user, explain=False).source == "http"
    assert len(source.requests) == 2


@pytest.mark.parametrize("key_type", ["S", "N"])
def test_the_owners_own_table(open_shop, aws, key_type, caplog):
    client, table = boto3.client("dynamodb"), f"users-{uuid.uuid4().hex}"
    client.create_table(
        TableName=table,
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": key_type}],
        BillingMode="PAY_PER_REQUEST",
    )
    for user, plan in (("1", {"plan": {"S": "pro"}}), ("2", {"plan": {"NULL": True}}), ("3", {})):
        client.put_item(TableName=table, Item={"id": {key_type: user}, **plan})
    settings = {"kind": "dynamodb", "table": table, "key": "id", "attribute": "plan"}
    shop = open_shop(plan_source=settings)
    users = ["1", "2", "3", "4", "01", "text"]
    assert [shop.plan(user) for user in users] == ["pro"] + ["free"] * 5
    assert "is down" not in caplog.text

    shop.clock.advance(300)
    assert open_shop(plan_source=settings | {"key": "misspelt"}).plan("1") == "pro"
    assert "plan_source.key must name" in caplog.text
