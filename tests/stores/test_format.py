"""Format 1, as it is on disk. Every later release has to read these, so never edit them."""

import json

import boto3
import pytest
import redis
from boto3.dynamodb.types import TypeSerializer

from tests.support.builders import request
from tierline import StoreError
from tierline.counting.counter import CounterKey

COUNTER, PLAN = "quota#2030-01-15#user:42", "plan#user:42"
RATE = "rate#/api/auth#sliding#ip:203.0.113.7"
NOON, BUCKET = 1894708800000, 315784800
ENTITLEMENTS = {
    "stripe:sub_1": {
        "since": 1894000000000,
        "plan": None,
        "prices": ["price_pro"],
        "until": 1897000000000,
        "order": [0, 1894000000000, 1, 1],
    }
}
FIGURES = {"fmt": 1, "rev": 9, "used": 200, "requests": 70, "granted": 5, "plan_until": 0}
DYNAMODB = {
    COUNTER: FIGURES
    | {"net": 195, "plan_name": "free", "expires": 1895011200, "t0": "0a1b2c3d4e", "t1": ""}
    | {"s0": 43200000, "s1": -(10**15)}
    | {"w60": BUCKET, "w60_live": {str(7200 + ahead): -1 for ahead in range(11)}}
    | {f"w60_{place}": 68 for place in range(11)},
    RATE: {"fmt": 1, "rev": 10, "expires": 1894708920} | {f"s{n}": NOON - 1000 for n in range(10)},
    PLAN: {"fmt": 1, "rev": 1, "body": json.dumps(ENTITLEMENTS)},
}
REDIS_COUNTER = FIGURES | {"carried": False, "sealed": False, "tokens": ["0a1b2c3d4e"]}
REDIS = {
    COUNTER: REDIS_COUNTER
    | {
        "plan": "free",
        "stamps": [NOON],
        "loads": {"60000": {"bucket": BUCKET, "counts": [69] * 11}},
    },
    RATE: REDIS_COUNTER | {"stamps": [NOON - 1000] * 10, "loads": {}},
    PLAN: {"fmt": 1, "rev": 1, "body": ENTITLEMENTS},
}


@pytest.fixture(params=["dynamodb", "redis_store"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def fill(store, request):
    def fill_dynamodb(changes):
        table = request.getfixturevalue("dynamodb_url").split("/")[-1]
        for key, item in DYNAMODB.items():
            item = TypeSerializer().serialize({"pk": key} | item | changes)["M"]
            boto3.client("dynamodb").put_item(TableName=table, Item=item)

    def fill_redis(changes):
        with redis.Redis.from_url(request.getfixturevalue("redis_url")) as client:
            client.mset({f"tierline:{key}": json.dumps(v | changes) for key, v in REDIS.items()})

    return fill_dynamodb if "DynamoDB" in type(store).__name__ else fill_redis


def test_format_1_opens_whole(fill, deploy):
    fill({})
    limiter = deploy(plans={"free": {"burst": "2/second"}, "pro": {"burst": "71/minute"}})
    answers = [limiter.decide(request(user="42")) for _ in range(3)]
    assert [(each.plan, each.remaining, each.reason) for each in answers] == [
        ("pro", 4804, None),
        ("pro", 4803, None),
        ("pro", 4803, "burst"),
    ]
    assert limiter.decide(request("/api/auth")).retry_after == 59


def test_a_later_format_is_refused_by_name(fill, deploy, clock):
    fill({"fmt": 2})
    limiter = deploy()
    assert limiter.decide(request(user="42")).degraded
    with pytest.raises(StoreError, match=r"holds format 2.*Upgrade tierline"):
        limiter.accounts.usage("user:42")


def test_what_a_later_release_added_is_kept(fill, deploy, store, clock, monkeypatch):
    later = {"stripe:sub_1": ENTITLEMENTS["stripe:sub_1"] | {"coupon": 5}, "gift": [1]}
    monkeypatch.setitem(DYNAMODB, PLAN, DYNAMODB[PLAN] | {"body": json.dumps(later)})
    monkeypatch.setitem(REDIS, PLAN, REDIS[PLAN] | {"body": later})
    fill({"colour": "red"})
    limiter = deploy()
    assert limiter.decide(request(user="42")).plan == "pro"
    limiter.accounts.set_plan("user:42", "free")
    assert limiter.decide(request(user="42")).plan == "free"
    record, counter = store.load(PLAN), store.read(CounterKey(COUNTER, None))
    assert later.items() < record.body.items()
    assert list(record.unknown) == list(counter.unknown) == ["colour"]
