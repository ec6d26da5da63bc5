"""What every store must do."""

import random

import pytest

from tierline.counting import stored_keys
from tierline.counting.counter import Allowance, Amend, Counter, Slot, Spend, Swap
from tierline.counting.history import HistorySpec
from tierline.errors import SettingsError
from tierline.policy.rates import Rate
from tierline.runtime.clock import Expiry
from tierline.stores import Document, open_store, update_document
from tierline.stores.memory import MemoryStore

NOW = 1_900_000_000_000
PLANS = {
    "small": Allowance(12, Rate(3, 2000)),
    "large": Allowance(None, Rate(61, 1000)),
    "huge": Allowance(10**12, None),
}
RECALL = HistorySpec.for_rates(each.sliding for each in PLANS.values() if each.sliding)


def slot(key="quota#day#user:é 1*"):
    return Slot(key, Expiry.of(NOW + 86_400_000, NOW), origin=NOW + 3_600_000)


def spend(where, quota=2, token=None):
    allowances = {"plan": Allowance(quota, None)}
    return Spend(where, token or stored_keys.new_token(), NOW, 1, "plan", allowances, HistorySpec())


def random_write(chance, counter, at):
    token = chance.choice([stored_keys.new_token()] * 9 + list(counter.tokens[-1:]))
    plan = chance.choice([None, None, *PLANS])
    request = Spend(
        slot(), token, at, chance.randint(1, 3), plan, PLANS, RECALL, chance.random() < 0.1
    )
    roll = chance.random()
    if roll < 0.7:
        return request
    if roll < 0.85:
        renewed = counter._replace(
            plan=chance.choice(list(PLANS)), plan_until=at + 3000, carried=roll < 0.8, sealed=False
        )
        renewed = request._replace(at=max(at, counter.history.not_before(RECALL))).counted_in(
            renewed
        )
        return Swap(slot(), renewed._replace(revision=renewed.revision + (roll < 0.72)))
    changes = [
        {"grant": 4},
        {"refund": 2},
        {"clear_use": True},
        {"drop_plan": True},
        {"seal": True},
    ]
    return Amend(slot(), token, **chance.choice(changes))


@pytest.mark.parametrize("seed", range(2))
def test_a_store_does_exactly_what_apply_says(store, seed):
    chance, counter, at = random.Random(seed), Counter(), NOW
    outcomes = set()
    for step in range(150):
        at += chance.choice([0, 30, 100, 700, 1100, -150])
        write = random_write(chance, counter, at)
        after = write.apply(counter)
        if isinstance(write, Amend):
            assert store.amend(write) == counter, step
        else:
            assert store.write([write]) == (bool(after), {slot().key: after or counter}), step
        outcomes.add((type(write), bool(after)))
        counter = after or counter
    assert store.read(slot()) == counter
    assert outcomes >= {(Spend, True), (Spend, False), (Swap, True), (Amend, True)}


def test_several_writes_land_together_or_not_at_all(store):
    roomy, tight = slot("roomy"), slot("tight")
    results = [store.write([spend(roomy, 9), spend(tight, 2)]).applied for _ in range(3)]
    assert results == [True, True, False]
    assert not store.write([Swap(roomy, Counter(used=7, revision=3)), spend(tight, 2)]).applied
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
            assert store.save("doc", Document({"theirs": [], "é": None}, 1))
        return {**body, "ours": 1.5}

    update_document(store, "doc", add_ours)
    assert store.load("doc") == Document({"theirs": [], "é": None, "ours": 1.5}, 2)
    assert not store.save("doc", Document({}, 2))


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
        "redis://127.0.0.1?timeout=2",
    ],
)
def test_a_wrong_url_is_refused_without_repeating_it(url):
    with pytest.raises(SettingsError) as raised:
        open_store(url, 1)
    assert "hunter2" not in str(raised.value)
