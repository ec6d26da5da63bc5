"""What the SQL stores share: sweeping, paging and names of any kind."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.stores.test_stores import NOW, slot, spend
from tests.support.builders import Clock, request
from tierline.runtime.clock import DAY, Expiry
from tierline.stores import Document, Record, Save
from tierline.stores.sql.store import PAGE, SWEPT_AT_ONCE

pytestmark = pytest.mark.parametrize("store", ["sqlite", "postgres"], indirect=True)


def names_in(store, prefix=""):
    return [record.name for page in store.records([prefix], NOW) for record in page]


@pytest.fixture
def sweep(store, monkeypatch):
    """Makes a write that sweeps, when the two clocks show these times."""

    def write(limiters, machines):
        monkeypatch.setattr("tierline.stores.sql.store.chance", lambda: 0)
        monkeypatch.setattr(time, "time", lambda: machines / 1000)
        store.write([Save.first("new", {}, Expiry.of(limiters + DAY, limiters))])

    return write


@pytest.mark.parametrize(
    ("limiters", "machines", "left"),
    [(2, 2, ["lasting"]), (2, 0, ["lasting", "old"]), (0, 2, ["lasting", "old"])],
)
def test_a_row_goes_once_both_clocks_have_passed_its_expiry(store, sweep, limiters, machines, left):
    store.restore([Record("old", Document({}, 1), NOW + DAY)], NOW)
    store.restore([Record("lasting", Document({}, 1), None)], NOW)
    sweep(NOW + limiters * DAY, NOW + machines * DAY)
    assert sorted(names_in(store)) == sorted([*left, "new"])


def test_one_request_sweeps_only_so_many(store, sweep):
    old = [Record(f"old#{n}", Document({}, 1), NOW) for n in range(SWEPT_AT_ONCE + 5)]
    store.restore(old, NOW)
    sweep(NOW + DAY, NOW + DAY)
    assert len(names_in(store, "old#")) == 5


def test_traffic_alone_removes_old_counters_and_no_plan(store, deploy, frozen, monkeypatch):
    monkeypatch.setattr("tierline.stores.sql.store.chance", random.Random(1).random)
    limiter = deploy()
    limiter.accounts.set_plan("user:42", "pro")
    limiter.decide(request(user="42"))
    frozen.advance(5 * 86400)
    assert {limiter.decide(request(user="42")).plan for _ in range(150)} == {"pro"}
    assert names_in(store, "quota#") == ["quota#2030-01-20#user:42"]


def test_a_row_whose_expiry_was_lifted_stays(store, sweep):
    store.write([Save.first("plan", {}, Expiry.of(NOW + DAY, NOW))])
    store.write([Save.over("plan", store.load("plan"), {"paid": True})])
    sweep(NOW + 2 * DAY, NOW + 2 * DAY)
    assert store.load("plan").body == {"paid": True}


def test_pages_hold_each_name_with_the_prefix_once(store):
    wanted = [f"b#{n:04}" for n in range(2 * PAGE)]
    store.restore([Record(name, Document({}, 1), None) for name in ["a#", "b$", *wanted]], NOW)
    assert names_in(store, "b#") == wanted


def test_names_and_values_stay_text(store):
    texts = ["'); DROP TABLE records; --", "a\0b", "a\0c", "%_\\", "é😀", "É😀", "$1 %s ?"]
    for text in texts:
        assert store.write([Save.first(f"doc#{text}", {text: text})]).applied
    assert [store.load(f"doc#{text}").body for text in texts] == [{t: t} for t in texts]
    assert sorted(names_in(store, "doc#")) == sorted(f"doc#{text}" for text in texts)
    assert names_in(store, "doc#%") == ["doc#%_\\"]


def test_writes_that_name_rows_in_any_order_all_land(store, monkeypatch):
    """The store's own errors are not retried here, so a deadlock would show. Each also sweeps."""
    monkeypatch.setattr("tierline.stores.sql.store.chance", lambda: 0.01)
    monkeypatch.setattr(time, "time", Clock("2100-01-01T00:00Z"))
    store.restore([Record(f"old#{n}", Document({}, 1), 1) for n in range(2000)], NOW)
    keys = [slot(name) for name in "abcd"]

    def write(seed):
        return store.write([spend(key, 999) for key in random.Random(seed).sample(keys, 4)])

    with ThreadPoolExecutor(8) as threads:
        assert all(written.applied for written in threads.map(write, range(120)))
    assert [store.read(key).used for key in keys] == [120] * 4
    assert names_in(store, "old#") == []
