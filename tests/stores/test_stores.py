"""What every store must do."""

import random
from collections import Counter as Tally

import boto3
import pytest

from tests.support.dynalite import dynalite
from tierline.counting.counter import Allowance, Counter, CounterKey
from tierline.counting.recent import RecentSpec
from tierline.counting.terms import Terms
from tierline.counting.writes import Adjust, Renewal, Replace, Spend, new_write_id
from tierline.errors import SettingsError
from tierline.policy.rates import Rate
from tierline.runtime.clock import Expiry
from tierline.stores import Document, Save, open_store, update_document
from tierline.stores.memory import MemoryStore

NOW = 1_900_000_000_000
LARGE = Rate(61, 10_000)
PLANS = {
    "small": Allowance(12, Rate(3, 2000)),
    "large": Allowance(None, LARGE),
    "huge": Allowance(10**12, None),
}
SPEC = RecentSpec.for_rates(each.sliding for each in PLANS.values() if each.sliding)
ADJUSTMENTS = [
    {"grant": 4},
    {"units": -2, "requests": -1},
    {"units": -40},
    {"units": 3},
    {"requests": -1},
    {"clear_use": True},
    {"clear_use": True, "grant": 1},
    {"drop_terms": True},
    {"drop_terms": True, "shows": Terms("small", limit=3)},
    {"units": 2, "within": 12},
    {"units": 1, "amends": True},
    {"seal": True},
    {"drawn": 2, "pending": 1},
    {"drawn": 1, "units": 1, "within": 12},
    {"drawn": 1, "within": 2},
    {"drawn": -2, "units": -1},
    {"drawn": -1, "pending": -1},
    {"serial": 2, "voids": True},
    {"serial": 2, "units": 1},
]


def slot(key="quota#day#user:é 1*"):
    return CounterKey(key, Expiry.of(NOW + 86_400_000, NOW), origin=NOW + 3_600_000)


def spend(where, quota=2):
    allowances = {"plan": Allowance(quota, None)}
    return Spend(where, new_write_id(), NOW, 1, "plan", allowances, RecentSpec())


def random_write(chance, counter, at):
    write_id = chance.choice([f"{chance.getrandbits(24):x}"] * 9 + list(counter.write_ids[-1:]))
    terms = Terms(
        chance.choice(["large", "large", *PLANS]), at + 3000, keys=chance.choice([None, "k"])
    )
    plan, cost, roll = chance.choice([None, terms.plan]), chance.randint(1, 3), chance.random()
    spec = SPEC if chance.random() < 0.95 else SPEC._replace(label="another")
    request = Spend(slot(), write_id, at, cost, plan, PLANS, spec, roll < 0.05)
    extras = chance.choice([counter.extras] * 8 + ["", "kk"])
    request = request._replace(seen=counter.recent, extras=extras, pending=chance.choice([0, cost]))
    request = request._replace(serial=chance.choice([0] * 9 + [2, 3]), lead=chance.choice([0, 9]))
    if request.plan_in(counter) == "small" and counter.revision and chance.random() < 0.5:
        left, small = PLANS["small"].remaining(counter), {"small": PLANS["small"]}
        request = request._replace(allowances=small, drawn=1, cost=chance.choice([0, 1, left]))
    if roll < 0.6:
        return request
    if roll < 0.7:
        renewal = Renewal(terms, counter.terms_until + (roll < 0.62))
        whole = request._replace(cost=cost, allowances=PLANS, drawn=0)
        return whole._replace(plan=terms.plan, renewal=renewal)
    if roll < 0.85:
        recent = counter.recent.fitted_to(SPEC, at)
        while recent.has_room_from(LARGE) <= at and chance.random() < 0.97:
            recent = recent.with_request(at, SPEC)  # to fill the large limit in few calls
        renewed = terms.cached(counter)._replace(recent=recent, carried=roll < 0.8, sealed=False)
        return Replace(slot(), renewed._replace(revision=renewed.revision + 1 + (roll < 0.72)))
    return Adjust(slot(), write_id, **chance.choice(ADJUSTMENTS))


def play(seed, steps, check):
    chance, counter, at, seen = random.Random(seed), Counter(), NOW, Tally()
    for _ in range(steps):
        at += chance.choice([0, 30, 100, 700, 2100, -1150])
        write = random_write(chance, counter, at)
        after = write.apply(counter)
        check(write, bool(after), after or counter)
        seen[type(write), bool(after)] += 1
        if (
            isinstance(write, Spend)
            and write.plan_in(counter) == "large"
            and counter.recent.buckets
        ):
            is_late = write.stamp // 1000 < max(
                each.bucket for each in counter.recent.buckets.values()
            )
            is_full = counter.recent.has_room_from(LARGE) > write.stamp
            seen["late" if is_late else "on time", is_full] += is_full or bool(after)
        counter = after or counter
    assert len(+seen) == 10, seen  # each kind of write, applied and refused
    return counter


@pytest.mark.parametrize("seed", range(2))
def test_a_store_does_exactly_what_apply_says(store, seed):
    def check(write, applied, counter):
        assert store.write([write]) == (applied, {slot().name: counter})

    assert play(seed, 200, check) == store.read(slot())


def test_so_do_the_expressions_on_an_emulator_as_strict_as_dynamodb(monkeypatch):
    def check(write, applied, counter):  # dynalite shows no item with a refusal
        assert (store.write([write]).applied, store.read(slot())) == (applied, counter)

    with dynalite() as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL_DYNAMODB", url)
        boto3.client("dynamodb").create_table(
            TableName="strict",
            KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
        )
        store = open_store("dynamodb://strict", 30)
        play(2, 500, check)
        for spec in (RecentSpec(), RecentSpec.for_rates([Rate(60, 1000)])):
            first = spend(slot(f"first {spec.label}"))._replace(spec=spec)
            assert store.write([first]).counters == {first.key.name: first.apply(Counter())}


def test_several_writes_land_together_or_not_at_all(store):
    roomy, tight = slot("roomy"), slot("tight")
    results = [store.write([spend(roomy, 9), spend(tight, 2)]).applied for _ in range(3)]
    assert results == [True, True, False]
    assert not store.write([Replace(roomy, Counter(used=7, revision=3)), spend(tight, 2)]).applied
    assert (store.read(roomy).used, store.read(tight).used) == (2, 2)


def test_a_repeat_is_recognised_until_eight_other_writes_have_come(store):
    first = spend(slot(), 99)
    assert store.write([first]).applied
    for _ in range(8):
        assert not store.write([first]).applied
        store.write([spend(slot(), 99)])
    assert store.write([first]).applied


def test_segments_share_out_the_counters_with_a_prefix(store):
    wanted = [f"quota#{period}#ip:{n}" for period in ("2030-01", "2030-01-15") for n in range(9)]
    for key in [*wanted, "quota#2030-01-14#ip:1", "rate#/#sliding#ip:1"]:
        store.write([spend(slot(key))])
    prefixes = ["quota#2030-01#", "quota#2030-01-15#"]
    found = [entry for n in range(3) for page in store.scan(prefixes, n, 3) for entry in page]
    assert sorted(key for key, _ in found) == sorted(wanted)
    assert {(each.used, each.requests, each.plan) for _, each in found} == {(1, 1, "plan")}


def test_a_document_loses_no_concurrent_change(store):
    assert store.load("doc") == Document()

    def add_ours(body):
        if not body:
            assert store.write([Save("doc", Document({"theirs": [], "é": None}, 1))]).applied
        return {**body, "ours": 1.5}

    update_document(store, "doc", add_ours)
    assert store.load("doc") == Document({"theirs": [], "é": None, "ours": 1.5}, 2)
    assert not store.write([Save("doc", Document({}, 2))]).applied


def test_the_memory_store_is_bounded_and_warns(caplog):
    store = MemoryStore(capacity=2)
    for key in ("a", "b", "a", "c"):
        store.write([spend(slot(key))])
    assert [store.read(slot(key)).used for key in "abc"] == [2, 0, 1]
    open_store("memory://", 1)
    assert "each process counts alone" in caplog.text


@pytest.mark.parametrize(
    "url",
    [
        "table",
        "dynamodb://",
        "mysql://me:hunter2@db",
        "redis://:hunter2@db:x",
        "redis://127.0.0.1?patience=2",
    ],
)
def test_a_wrong_url_is_refused_without_repeating_it(url):
    with pytest.raises(SettingsError) as raised:
        open_store(url, 1)
    assert "hunter2" not in str(raised.value)
