"""Today's page: its figures, and how seldom it scans for them."""

import html
import re
from datetime import UTC, datetime

import pytest

from tests.support.console import OWN_PAGE, POLICY, statuses, words
from tierline import Limiter
from tierline.accounts.sources import PlanSource
from tierline.console import background
from tierline.errors import StoreError
from tierline.reporting.report import RECENT


@pytest.fixture
def scans(store, monkeypatch):
    """One entry for each segment that is scanned."""
    seen, scan = [], store.scan
    monkeypatch.setattr(store, "scan", lambda *args: seen.append(args) or scan(*args))
    return seen


def test_it_shows_use_429s_and_links_to_the_top_callers(open_console, policy_file, clock):
    limiter = Limiter.from_file(policy_file(**POLICY), clock=clock)
    assert statuses(limiter, 5, user="42").count(429) == 2
    page = open_console(limiter).get("/")

    assert "Quota used up 2" in words(page)
    assert "user:42 at limit free 3 3" in words(page)
    assert page.text.count('href="/admin/caller?id=user:42"') == 1


def test_it_scans_only_when_its_figures_are_old_or_on_request(ana, limiter, clock, scans):
    statuses(limiter, user="early")
    ana.get("/")
    scans.clear()
    statuses(limiter, user="first")
    clock.advance(RECENT / 1000 - 1)
    assert ("user:first" in words(ana.get("/")), scans) == (False, [])

    clock.advance(2)
    assert "user:first" in words(ana.get("/"))

    statuses(limiter, user="second")
    assert "user:second" in words(ana.client.post("/admin/refresh", headers=OWN_PAGE))


def test_a_long_scan_holds_up_neither_the_page_nor_a_search(
    ana, limiter, store, monkeypatch, finish
):
    statuses(limiter, user="42")
    scan = store.scan
    monkeypatch.setattr(store, "scan", lambda *args: finish.wait() and scan(*args))
    with monkeypatch.context() as impatient:
        impatient.setattr(background, "PATIENCE", 0)
        waiting, found = ana.get("/"), ana.find("42")
    finish.set()

    assert "still being counted" in words(waiting)
    assert "1 of 3" in words(found)
    assert "user:42" in words(ana.get("/"))


def test_a_long_scan_that_fails_says_so_at_the_next_visit(ana, store, monkeypatch, finish):
    def scan(*_segment):
        finish.wait()
        raise StoreError("no right to scan")

    monkeypatch.setattr(store, "scan", scan)
    with monkeypatch.context() as impatient:
        impatient.setattr(background, "PATIENCE", 0)
        ana.get("/")
    finish.set()

    assert "no right to scan" in words(ana.get("/"))


def test_a_summary_of_no_use_is_not_believed(ana, limiter, clock):
    assert "No use has been counted" in words(ana.get("/"))
    clock.advance(10)
    statuses(limiter, 4, user="42")
    assert "No use has been counted" not in words(ana.get("/"))


def test_a_top_caller_who_was_just_upgraded_is_counted_again(ana, limiter, clock):
    statuses(limiter, 3, user="42")
    assert "user:42 at limit free" in words(ana.get("/"))
    clock.advance(10)
    limiter.accounts.set_plan("user:42", "pro")
    assert "user:42 pro 3 5,000" in words(ana.get("/"))


def test_a_top_caller_whose_plan_changed_elsewhere_is_not_at_its_limit(deploy, open_console):
    plans = {}
    limiter = deploy(source=PlanSource("plan_for", lambda user, _: plans.get(user)), **POLICY)
    ana = open_console(limiter)
    statuses(limiter, 3, user="42")
    ana.get("/")
    plans["42"] = "pro"
    limiter.invalidate_plan("42")
    statuses(limiter, user="42")
    assert "user:42 changed plan" in words(ana.get("/"))


def test_an_address_is_marked_for_as_long_as_a_range_blocks_it(ana, limiter, clock):
    statuses(limiter)
    ana.get("/")
    limiter.accounts.block("ip:203.0.113.0/24", datetime.fromtimestamp(clock() + 60, UTC))
    assert "ip:203.0.113.7 blocked" in words(ana.get("/"))
    clock.advance(61)
    assert "ip:203.0.113.7 anon" in words(ana.get("/"))


def test_a_part_of_a_day_does_not_pass_for_the_whole(ana, limiter, clock):
    for days in (5, 1):  # the counters of the first day are gone, and those of the second are not
        statuses(limiter, user="42")
        ana.get("/")
        statuses(limiter, user="42")
        clock.advance(days * 86400)
    page = words(ana.get("/"))

    assert "15 Jan (unfinished) 1 1 1" in page
    assert "A dashed column is only a part of its day" in page
    assert "20 Jan 1 2 2" in page


def test_a_top_caller_with_a_long_id_can_be_opened_and_blocked(deploy, open_console):
    asked, long_id = [], "x" * 100
    limiter = deploy(source=PlanSource("plan_for", lambda user, _: asked.append(user)), **POLICY)
    ana = open_console(limiter)
    statuses(limiter, 2, user=long_id)
    (link,) = re.findall(r'href="(/admin/caller[^"]*)"', ana.get("/").text)
    page = ana.client.get(html.unescape(link))
    shortened = page.url.params["id"]

    assert "2 of 3" in words(page)
    assert "Add credits" not in words(page)
    assert ana.get("/change", action="create-key", id=shortened).status_code == 404
    assert "Blocked" in words(ana.change("block", shortened))
    assert statuses(limiter, user=long_id) == [429]
    assert set(asked) == {long_id}
    assert statuses(limiter, user=shortened.removeprefix("user:")) == [200], "that is another user"


def test_429s_without_any_use_do_not_cast_doubt_on_the_store(open_console, policy_file, clock):
    limiter = Limiter.from_file(policy_file(**POLICY), clock=clock)
    limiter.accounts.block("user:42")
    assert statuses(limiter, user="42") == [429]
    assert "No request has used a quota. Some were refused" in words(open_console(limiter).get("/"))
