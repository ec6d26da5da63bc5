"""Today's page: its figures, and how seldom it scans for them."""

import threading

import pytest

from tests.support.console import OWN_PAGE, POLICY, statuses, words
from tierline import Limiter
from tierline.console import today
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
    statuses(limiter, user="x" * 100)
    page = open_console(limiter).get("/")

    assert "Quota used up 2" in words(page)
    assert "user:42 at limit free 3 3" in words(page)
    assert page.text.count('href="/admin/caller?id=') == 1, "a shortened id finds nobody"


def test_it_scans_only_when_its_figures_are_old_or_on_request(ana, limiter, clock, scans):
    ana.get("/")
    scans.clear()
    statuses(limiter, user="first")
    clock.advance(RECENT / 1000 - 1)
    assert ("user:first" in words(ana.get("/")), scans) == (False, [])

    clock.advance(2)
    assert "user:first" in words(ana.get("/"))

    statuses(limiter, user="second")
    assert "user:second" in words(ana.client.post("/admin/refresh", headers=OWN_PAGE))


def test_a_long_scan_holds_up_neither_the_page_nor_a_search(ana, limiter, store, monkeypatch):
    statuses(limiter, user="42")
    finish, scan = threading.Event(), store.scan
    monkeypatch.setattr(store, "scan", lambda *args: finish.wait() and scan(*args))
    with monkeypatch.context() as impatient:
        impatient.setattr(today, "PATIENCE", 0)
        waiting, found = ana.get("/"), ana.find("42")
    finish.set()

    assert "still being counted" in words(waiting)
    assert "1 of 3" in words(found)
    assert "user:42" in words(ana.get("/"))


def test_a_long_scan_that_fails_says_so_at_the_next_visit(ana, store, monkeypatch):
    finish = threading.Event()

    def scan(*_segment):
        finish.wait()
        raise StoreError("no right to scan")

    monkeypatch.setattr(store, "scan", scan)
    with monkeypatch.context() as impatient:
        impatient.setattr(today, "PATIENCE", 0)
        ana.get("/")
    finish.set()

    assert "no right to scan" in words(ana.get("/"))
