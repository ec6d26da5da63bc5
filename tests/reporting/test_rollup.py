"""Summaries: closing a day, missed and repeated runs, and what outlives the counters."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

from tierline.errors import StoreUnavailable
from tierline.reporting.scan import SEGMENTS
from tierline.runtime.clock import DAY
from tierline.stores import Document, Save

JAN_15, JAN_16 = date(2030, 1, 15), date(2030, 1, 16)
MONTHLY = {"free": {"quota": "100/month"}, "pro": {"quota": "900/month"}}

in_memory = pytest.mark.parametrize("store", ["memory"], indirect=True)


def test_repeated_and_concurrent_runs_store_the_same_summary(site_with):
    site = site_with()
    site.visit(3)
    site.visit(2, user="josé")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: site.roll_up(), range(3)))
    stored = site.stored(JAN_15)
    again = site.roll_up()

    assert again == [stored] == [site.stored(JAN_15)]
    assert (stored.plans["anon"].used, stored.top_users[0].caller) == (3, "user:josé")


@pytest.mark.parametrize("store", ["dynamodb"], indirect=True)
def test_it_reads_every_page_of_every_segment(site_with, aws, monkeypatch):
    monkeypatch.setattr("tierline.stores.dynamodb.store._PAGE", 2)
    site = site_with()
    for host in range(20):
        site.visit(address=f"203.0.113.{host}")

    assert site.roll_up()[-1].plans["anon"].callers == 20
    scans = [body for body in aws.bodies if "Segment" in body]
    assert {scan["Segment"] for scan in scans} == set(range(SEGMENTS))
    assert any("ExclusiveStartKey" in scan for scan in scans)


@in_memory
def test_a_day_is_closed_after_the_policys_midnight_and_never_read_again(site_with, clock):
    site = site_with(timezone="America/Sao_Paulo")
    site.roll_up()
    timeline = [  # when, visits before the run, the days that it reads, units stored for the 15th
        ("2030-01-16T02:05:00Z", 1, [JAN_15], 1),
        ("2030-01-16T02:59:59Z", 2, [JAN_15], 3),
        ("2030-01-16T03:00:00Z", 4, [JAN_15, JAN_16], 3),  # a slow clock could still add to it
        ("2030-01-16T03:05:00Z", 0, [JAN_15, JAN_16], 3),
        ("2030-01-16T04:05:00Z", 0, [JAN_16], 3),
    ]
    for when, visits, days, used in timeline:
        clock.set(when)
        site.visit(visits)
        assert [summary.day for summary in site.roll_up()] == days, when
        assert site.stored(JAN_15).plans["anon"].used == used, when


@in_memory
def test_missed_runs_are_made_up_while_the_counters_last(site_with, clock):
    site = site_with()
    for visits in range(1, 6):
        site.visit(visits)
        clock.advance(86400)

    site.roll_up()

    summaries = [site.stored(date(2030, 1, day)) for day in range(15, 21)]
    used = [summary.plans["anon"].used if summary.readings else None for summary in summaries]
    assert used == [None, None, 3, 4, 5, 0]


@in_memory
@pytest.mark.parametrize("later", ["2030-01-18T23:59:00Z", "2030-01-19T00:05:00Z"])
def test_counters_that_expire_take_nothing_from_a_summary(
    site_with, store, clock, monkeypatch, later
):
    site = site_with()
    site.visit(3)
    site.roll_up()
    clock.set(later)
    monkeypatch.setattr(store, "scan", lambda *_: iter([]))

    site.roll_up()

    assert site.stored(JAN_15).plans["anon"].used == 3


@in_memory
def test_an_unfinished_scan_is_marked_and_never_replaces_a_finished_one(site_with, clock):
    site = site_with()
    site.visit(3)
    site.roll_up(has_time=lambda: False)
    assert not site.stored(JAN_15).complete

    site.roll_up()
    finished = site.stored(JAN_15)
    assert (finished.complete, finished.plans["anon"].used) == (True, 3)

    clock.set("2030-01-16T00:05:00Z")
    assert not any(summary.complete for summary in site.roll_up(has_time=lambda: False))
    assert site.stored(JAN_15) == finished
    assert [summary.day for summary in site.roll_up()] == [JAN_15, JAN_16]


@in_memory
def test_a_slow_run_does_not_overwrite_a_later_one(site_with, clock):
    site = site_with()
    site.visit()
    slow = site.today()
    clock.advance(3600)
    site.visit()
    site.roll_up()

    site.ledger.archive.save(slow, clock.now)

    assert site.stored(JAN_15).plans["anon"].used == 2


@in_memory
def test_a_segment_that_fails_half_way_counts_nobody_twice(site_with, store, monkeypatch):
    site = site_with()
    site.visit(3)
    scan, attempts = store.scan, []

    def flaky(prefixes, segment, segments):
        attempts.append(segment)
        yield from scan(prefixes, segment, segments)
        if attempts.count(segment) == 1:
            raise StoreUnavailable("the next page timed out")

    monkeypatch.setattr(store, "scan", flaky)

    assert site.roll_up()[-1].plans["anon"].used == 3
    assert sorted(attempts) == sorted([*range(SEGMENTS)] * 2)


@in_memory
def test_a_days_month_so_far_does_not_take_in_later_days(site_with, clock):
    site = site_with(plans=MONTHLY)
    site.visit(2, user="42")
    site.roll_up()
    clock.set("2030-01-17T12:00:00Z")
    site.visit(5, user="42")

    site.roll_up()

    assert site.stored(JAN_15).plans["free"].used == 2
    assert list(site.stored(JAN_16).plans) == ["anon"]
    assert site.stored(date(2030, 1, 17)).plans["free"].used == 7


@in_memory
def test_a_month_is_closed_even_days_late(site_with, clock):
    site = site_with(plans=MONTHLY)
    site.visit(2, user="42")
    clock.set("2030-02-03T12:00:00Z")
    site.visit(5, user="42")

    site.roll_up()

    assert site.stored(date(2030, 1, 31)).plans["free"].used == 2
    assert site.stored(date(2030, 2, 3)).plans["free"].used == 5


@pytest.mark.parametrize("store", ["dynamodb"], indirect=True)
def test_the_stored_format_names_callers_for_30_days_and_keeps_figures_for_400(
    site_with, store, aws, clock
):
    site = site_with()
    site.visit(3)
    site.roll_up()

    nobody = {"callers": 0, "requests": 0, "used": 0, "at_limit": 0, "distribution": [0, 0, 0]}
    one = {"callers": 1, "requests": 3, "used": 3, "at_limit": 0, "distribution": [1, 0, 0]}
    more = {"organisations": 0, "own_limits": 0, "blocked": 0, "seats": None}
    more |= {"billing_months": False, "period": "day"}
    plans = {"anon": one | {"quota": 50}, "free": nobody | {"quota": 200}}
    plans["pro"] = nobody | {"quota": 5000}
    reading = {
        "as_of": clock.now,
        "complete": True,
        "plans": {name: plan | more for name, plan in plans.items()},
        "top_addresses": [],
        "top_users": [],
        "quotas": {},
        "credits": {},
    }
    address = {"caller": "ip:203.0.113.7", "plan": "anon", "used": 3, "limit": 50}
    top = {"top_addresses": [address | {"blocked": False, "moved": False}]}
    assert store.load("summary#2030-01-15#full").body["day"] == reading
    assert store.load("summary#2030-01-15#full#callers").body["day"] == reading | top

    clock.set("2030-01-16T00:00:00Z")
    written = (body["Item"] for body in aws.bodies if "Item" in body)
    kept = {item["pk"]["S"]: (int(item["expires"]["N"]) * 1000 - clock.now) for item in written}
    assert kept["summary#2030-01-15#full"] == 400 * DAY
    assert kept["summary#2030-01-15#full#callers"] == 30 * DAY


def test_a_summary_keeps_what_a_later_release_added(site_with, store, clock):
    site, key = site_with(), "summary#2030-01-15#full#callers"
    site.visit()
    site.roll_up()
    body = store.load(key).body
    body["day"]["plans"]["anon"]["refunds"] = 2
    store.write([Save(key, Document(body | {"week": [1]}, 2))])
    assert site.stored(site.today().day).plans["anon"].used == 1
    clock.advance(60)
    site.roll_up()
    assert store.load(key).body["week"] == [1]
