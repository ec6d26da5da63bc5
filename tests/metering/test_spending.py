"""`limiter.spend`, and callbacks that are coroutine functions."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from tests.support.builders import NO_WAITING, bearer, make_policy, request
from tierline import InputError, Limiter
from tierline.asgi import QuotaMiddleware
from tierline.errors import StoreUnavailable

on_one_store = pytest.mark.parametrize("store", ["memory"], indirect=True)


def used(limiter, caller="user:42"):
    return limiter.accounts.usage(caller).used


def test_an_id_counts_once_on_any_instance_until_it_is_refunded(deploy, clock):
    one, other = deploy(), deploy()
    first = one.spend("user:42", 150, id="job")
    repeat = other.spend("user:42", 170, id="job")
    assert [(each.allowed, each.remaining) for each in (first, repeat)] == [(True, 50)] * 2
    assert other.spend("user:7", 1, id="job").remaining == 199
    assert one.spend("user:42", 51, id="next").reason == "quota"
    assert other.refund(repeat).remaining == 200
    again = one.spend("user:42", 100, id="job")
    one.refund(first)
    assert other.settle(other.spend("user:42", 1, id="job"), 120).remaining == 80
    one.refund(again)
    assert one.spend("user:42", 51, id="next").remaining == 29
    clock.advance(24 * 3600)
    assert one.spend("user:42", 100, id="job").remaining == 200


@pytest.mark.parametrize("units", [10, 205])
def test_twins_that_race_pay_once(watched, deploy, units):
    (limiter, store), other = watched(), deploy()
    other.accounts.add_credits("user:42", 500)
    limiter.spend("user:42", 1)
    store.once("before", "write", lambda: other.spend("user:42", units, id="job"))
    assert limiter.spend("user:42", units, id="job").allowed
    usage = other.accounts.usage("user:42")
    assert usage.used + 500 - usage.credits == 1 + units


@pytest.mark.parametrize("store", ["memory", "sqlite", "redis_store"], indirect=True)
def test_parallel_repeats_are_all_allowed(deploy):
    limiter = deploy()
    with ThreadPoolExecutor(8) as pool:
        decisions = list(pool.map(lambda _: limiter.spend("user:42", 150, id="job"), range(16)))
    assert (all(each.allowed for each in decisions), used(limiter)) == (True, 150)


def test_repeats_in_an_outage_count_once(watched, deploy):
    limiter, store = watched(history={})
    deploy(history={}).spend("user:42", 1, id="earlier")
    store.fail_from(0, StoreUnavailable)
    jobs = [limiter.spend("user:42", 10, id=id) for id in ("earlier", "new", "new")]
    assert all(each.allowed and each.degraded for each in jobs)
    limiter.settle(jobs[1], 20)
    store.mend()
    limiter.flush()
    assert limiter.spend("user:42", 10, id="new").remaining == 200 - 21
    assert [(row.requests, row.units) for row in limiter.accounts.history("user:42")] == [(2, 21)]


def test_work_that_was_refused_for_a_fault_leaves_its_id_free(watched):
    limiter, store = watched(on_store_error="deny")
    limiter.spend("user:42", 1)

    def go_down():
        store.fail_from(0, StoreUnavailable)
        raise StoreUnavailable

    store.once("after", "write", go_down)
    assert limiter.spend("user:42", 10, id="job").status == 503
    store.mend()
    limiter.flush()
    assert used(limiter) == 1
    assert limiter.spend("user:42", 10, id="job").remaining == 189


@on_one_store
def test_a_decision_gives_its_account_member_and_key_while_that_is_live(deploy):
    limiter = deploy(history={}, keys={"prefix": "acme"}, tokens={"org_claim": "org"})
    key = limiter.accounts.create_key("org:acme")
    by_key = limiter.decide(request(headers={"X-API-Key": key.key}))
    member = limiter.decide(request(headers={"Authorization": bearer("7", org="acme")}))
    for decision in (by_key, by_key, member):
        limiter.spend(decision, 5, name="socket")
    rows = limiter.accounts.history("org:acme")
    assert [(r.user, r.key_id, r.units) for r in rows if r.route == "socket"] == [
        (None, key.id, 10),
        ("7", None, 5),
    ]
    limiter.accounts.revoke_key("org:acme", key.id)
    assert limiter.spend(by_key, 1).status == 401
    assert limiter.spend(limiter.decide(request()), 50).reason == "quota"


@on_one_store
def test_notices_go_by_what_is_used_and_not_by_the_size_of_the_work(watched):
    notices = []
    limiter, _ = watched(on_notice=notices.append, notify_at=[50, 100])
    for units in (150, 150):
        limiter.spend("user:42", units)
    assert [each["percent"] for each in notices] == [50]
    limiter.spend("user:42", 50)
    assert [each["percent"] for each in notices] == [50, 100]


@on_one_store
@pytest.mark.parametrize(
    "wrong",
    [{"units": 0}, {"units": 1.5}, {"quota": "x"}, {"id": ""}, {"name": 7}, {"caller": "42"}],
)
def test_wrong_arguments_count_nothing(watched, wrong):
    limiter, store = watched()
    with pytest.raises(InputError):
        limiter.spend(**{"caller": "user:42", "units": 1} | wrong)
    assert store.calls == []


def with_coroutines(memory, heard):
    async def hear(news):
        await asyncio.sleep(0)
        heard.append(asyncio.get_running_loop())
        if isinstance(news, dict):
            raise ConnectionError

    return Limiter(make_policy(notify_at=[50]), memory, None, None, NO_WAITING, hear, hear)


def test_coroutines_run_with_or_without_a_loop_and_their_errors_are_logged(memory, frozen, caplog):
    limiter = with_coroutines(memory, heard := [])
    limiter.spend("user:42", 100)

    async def on_a_loop():
        limiter.spend("user:7", 100)
        limiter.flush()
        return len(heard)

    assert asyncio.run(on_a_loop()) == 4
    assert caplog.text.count("on_notice failed") == 2


def test_under_asgi_they_run_on_the_apps_loop(memory, frozen):
    limiter, app, loops = with_coroutines(memory, heard := []), FastAPI(), []
    app.add_middleware(QuotaMiddleware, limiter=limiter)

    @app.get("/api/search")
    async def search():
        loops.append(asyncio.get_running_loop())
        await asyncio.to_thread(limiter.spend, "user:42", 100)

    with TestClient(app) as client:
        client.get("/api/search")
        limiter.flush()
        assert heard == loops * 3
