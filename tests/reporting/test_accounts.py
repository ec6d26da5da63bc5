"""Organisations, keys, limits of their own, seats, blocks, billing months, quotas and credits."""

import json
from datetime import date

import pytest

from tests.support.builders import request
from tierline.reporting.figures import CreditFigures, TopCaller
from tierline.reporting.report import RECENT, recent_report
from tierline.stores import Save

in_memory = pytest.mark.parametrize("store", ["memory"], indirect=True)


def test_each_account_is_held_against_its_own_terms_and_the_summary_keeps_all(busy):
    today = busy.roll_up()[-1]

    assert today.top_users == (
        TopCaller("org:acme", "team", 5, 400),
        TopCaller("user:big", "team", 3, 3),
        TopCaller("user:paid", "free", 2, 2),
        TopCaller("user:scraper", "free", 1, 2, blocked=True),
    )
    team, free, exports = today.plans["team"], today.plans["free"], today.quotas["exports"]
    assert (team.callers, team.organisations, team.seats, team.own_limits) == (2, 1, 5, 1)
    assert (team.at_limit, team.distribution, team.billing_months) == (1, (1, 0, 1), True)
    assert (free.requests, free.used, free.blocked, free.seats) == (6, 3, 1, None)
    assert {plan: each[:6] for plan, each in exports.items()} == {
        "free": ("month", 3, 1, 3, 3, 1),
        "team": ("day", 20, 1, 2, 2, 0),
    }
    assert today.credits == {"": CreditFigures(1, 7, 0, 3), "exports": CreditFigures(debt=4)}
    assert busy.stored(today.day) == today


@in_memory
def test_the_terminal_and_json_show_them(busy, run, shared_store):
    shown = {" ".join(line.split()) for line in run("report").stdout.splitlines()}
    figures = json.loads(run("report", "--json").stdout)

    assert shown >= {
        "team 100/billing month a seat the month so far 2 8 8 1",
        "team 1 organisation, 5 seats, 1 with a limit of its own",
        "free 3/month the month so far 1 3 3 1",
        "(main) 1 7 3 0",
        "org:acme team the month so far 5 400",
        "user:big team the month so far 3 3 at limit",
        "user:scraper free the day 1 2 blocked",
        "2030-01-02 to 01-11 not known",
    }
    assert any(row.startswith("Units (searches) are") for row in shown)
    assert figures["quotas"]["exports"]["team"]["used"] == 2
    assert figures["credits"][0] == {"quota": None} | CreditFigures(1, 7, 0, 3)._asdict()


@pytest.mark.parametrize(
    ("plan", "top"),
    [
        ("pro", TopCaller("user:42", "pro", 2, 5000)),
        ("team", TopCaller("user:42", "free", 2, 2, moved=True)),  # its period is another
    ],
)
def test_a_change_of_plan_shows_at_once_and_so_does_the_way_back(site, plan, top):
    def standing():
        today = site.today()
        assert sum(each.requests for each in today.plans.values()) == 2
        return today.top_users, sum(each.at_limit for each in today.plans.values())

    site.visit(3, user="42")

    site.accounts.set_plan("user:42", plan)
    assert standing() == ((top,), 0)
    site.accounts.clear_plan("user:42")
    assert standing() == ((TopCaller("user:42", "free", 2, 2),), 1)


def test_a_reset_keeps_the_requests_that_were_served(site):
    site.visit(2, user="42")
    site.accounts.reset("user:42")

    free = site.today().plans["free"]

    assert (free.callers, free.requests, free.used, free.at_limit) == (1, 2, 0, 0)


@in_memory
def test_a_billing_month_is_shown_as_it_stands_at_the_days_end(site, clock):
    clock.set("2029-12-31T15:00Z")
    site.accounts.set_plan("user:noon", "team")
    clock.set("2030-01-01T00:02Z")
    site.accounts.set_plan("user:midnight", "team")
    for moment, visits in (("2030-01-31T14:00Z", 7), ("2030-01-31T16:00Z", 2)):
        clock.set(moment)
        site.visit(visits, user="noon")
        site.visit(visits, user="midnight")
    assert [top.used for top in site.today().top_users] == [9, 2]

    for moment in ("2030-02-01T00:05Z", "2030-02-02T12:00Z"):
        clock.set(moment)
        site.visit(user="midnight")
        site.roll_up()

    assert [top.used for top in site.stored(date(2030, 1, 31)).top_users] == [9, 2]
    assert [top.used for top in site.today().top_users] == [2, 2]


@in_memory
def test_a_months_last_day_is_not_closed_late_with_billing_months(site, clock):
    site.accounts.set_plan("user:42", "team")
    clock.set("2030-02-02T12:00Z")
    site.visit(user="42")

    site.roll_up()

    assert "team" not in site.stored(date(2030, 1, 31)).plans


def test_forgetting_takes_a_name_out_of_every_summary(busy, store):
    busy.roll_up()

    keys = ("summary#2030-01-15#callers", "summary#2030-01-15#full#callers")
    store.write([Save.first(keys[0], store.load(keys[1]).body)])  # as earlier releases also did

    busy.accounts.forget("org:acme")

    for body in (str(store.load(key).body) for key in keys):
        assert "user:big" in body
        assert "acme" not in body


@in_memory
def test_a_page_that_is_opened_often_seldom_scans(site, store, clock, monkeypatch):
    def used(**how):
        report = recent_report(site.limiter.policy, store, clock.now, **how)
        return report.summary.plans["anon"].used

    site.visit()
    assert used() == 1
    site.visit()
    clock.advance(RECENT / 1000)
    with monkeypatch.context() as patch:
        patch.setattr(store, "scan", None)
        assert used() == 1
    clock.advance(1)
    assert used() == 2
    site.limiter.decide(request())
    assert used(max_age=0) == 3


def test_the_rollup_command_gives_a_store_its_history(site, run, shared_store, clock):
    site.visit(3)

    assert run("rollup").stdout.endswith("2030-01-14, 2030-01-15.\n")
    assert json.loads(run("rollup", "--json").stdout) == {"complete": True, "days": ["2030-01-15"]}

    clock.set("2030-03-01T12:00Z")
    figures = json.loads(run("report", "--day", "2030-01-15", "--json").stdout)
    assert figures["plans"]["anon"]["used"] == 3
