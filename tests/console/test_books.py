"""The list of accounts, an account's history, and the statements."""

import csv
import html
import re

import pytest

from tests.support.builders import bearer
from tests.support.console import POLICY, statuses, words
from tierline.console import background, listing

DAY = 86400


def listed(page):
    return re.findall(r'<a class="id"[^>]*>([^<]*)</a>', page.text)


def follow(ana, page, pattern):
    link = re.search(rf'href="([^"]*)"[^>]*>{pattern}', page.text)[1]
    return ana.client.get(html.unescape(link))


def table(download):
    assert download.headers["content-type"] == "text/csv; charset=utf-8"
    assert download.headers["cache-control"] == "no-store"
    return list(csv.reader(download.content.decode("utf-8-sig").splitlines()))


@pytest.fixture
def customers(limiter):
    statuses(limiter, 3, user="full")
    statuses(limiter, 1, user="light")
    limiter.accounts.set_plan("org:acme", "pro")
    limiter.accounts.block("user:banned")


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, ["org:acme", "user:banned", "user:full", "user:light"]),
        ({"plan": "pro"}, ["org:acme"]),
        ({"near": "80"}, ["user:full"]),
        ({"blocked": "on"}, ["user:banned"]),
        ({"plan": "free", "near": "30"}, ["user:full", "user:light"]),
    ],
)
@pytest.mark.usefixtures("customers")
def test_the_list_and_its_download_follow_the_filters(ana, filters, expected):
    page = ana.get("/accounts", **filters)
    assert listed(page) == expected
    assert [row[0] for row in table(follow(ana, page, "Download"))] == ["caller", *expected]


def test_an_empty_list_says_whether_the_filters_are_the_cause(ana):
    assert "There are no accounts yet" in words(ana.get("/accounts"))
    assert "No account matches" in words(ana.get("/accounts", near="0"))


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"plan": "gold"}, "'gold' is not a plan"),
        ({"near": "101"}, "from 0 to 100"),
        ({"page": "0"}, "The page must be a whole number"),
    ],
)
def test_a_wrong_filter_is_explained(ana, query, cause):
    page = ana.get("/accounts", **query)
    assert (page.status_code, cause in words(page)) == (400, True)


@pytest.mark.usefixtures("customers")
def test_pages_keep_their_filters_and_their_rows_until_the_list_is_opened_anew(
    ana, limiter, clock, monkeypatch
):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    first = ana.get("/accounts", plan="free")
    statuses(limiter, user="a-newcomer")
    second = follow(ana, first, "Next")

    assert listed(first) + listed(second) == ["user:banned", "user:full", "user:light"]
    assert "Accounts 3 to 3 of 3" in words(second)
    assert listed(ana.get("/accounts", plan="free", page="9")) == ["user:light"]
    clock.advance(301)
    assert "user:a-newcomer" in listed(follow(ana, second, "Previous"))
    limiter.accounts.block("user:a")
    assert "user:a" in listed(ana.get("/accounts", plan="free"))


@pytest.mark.usefixtures("customers")
def test_a_long_scan_is_waited_for_at_the_next_visit(ana, store, monkeypatch, finish):
    scan = store.scan
    monkeypatch.setattr(store, "scan", lambda *args: finish.wait() and scan(*args))
    with monkeypatch.context() as impatient:
        impatient.setattr(background, "PATIENCE", 0)
        waiting = ana.get("/accounts", plan="pro")
    finish.set()

    assert "still being read" in words(waiting)
    assert listed(follow(ana, waiting, "Look again")) == ["org:acme"]


def test_a_history_is_added_up_by_day_route_key_and_member(ana, limiter, clock):
    limiter.accounts.set_plan("org:acme", "pro")
    key = limiter.accounts.create_key("org:acme", "ci")
    statuses(limiter, 2, headers={"Authorization": bearer("<b>ana", org_id="acme")})
    clock.advance(DAY)
    statuses(limiter, 5, headers={"X-API-Key": key.key})
    statuses(limiter, 1, "/api/export", headers={"Authorization": bearer("bo", org_id="acme")})
    page = follow(ana, ana.get("/caller", id="org:acme"), "See the history")

    for part in (
        "The history on record begins during 2030-01-15",
        "Main quota 7 units 18 Dec to 14 Jan: not known",
        "Day Units 2030-01-16 5 2030-01-15 2 Route Units /api/search 7 Key Units ci (acme_",
        "No key 2 Member Units No member 5 <b>ana 2",
        "The quota exports 1 unit",
    ):
        assert part in words(page)
    assert [row[-1] for row in table(follow(ana, page, "Download"))] == ["units", "2", "1", "5"]


def test_a_span_is_chosen_and_days_to_come_are_not_drawn(ana, limiter, clock):
    statuses(limiter, 2, user="42")
    clock.advance(DAY)
    statuses(limiter, 1, user="42")
    page = words(ana.get("/history", id="user:42", to="2030-01-20", **{"from": "2030-01-16"}))

    assert ("Main quota 1 unit" in page, "17 Jan" in page) == (True, False)
    assert "No use is on record" in words(ana.get("/history", id="user:42", to="2030-01-14"))


@pytest.mark.parametrize(
    ("first", "cause"),
    [("2030-02-01", "after its end"), ("2020-01-01", "400 days"), ("soon", "Write a day")],
)
def test_a_wrong_span_is_explained_beside_the_form(ana, first, cause):
    page = ana.get("/history", id="user:42", **{"from": first})
    assert (page.status_code, cause in words(page)) == (400, True)
    assert f'value="{first}"' in page.text


def test_each_month_on_record_has_a_statement_with_its_caveats(ana, limiter, clock):
    assert "no account's use is on record" in words(ana.get("/statements"))
    limiter.accounts.add_credits("user:42", 10)
    statuses(limiter, 5, user="42")
    clock.advance(60 * DAY)
    page = words(ana.get("/statements"))
    download = ana.get("/statement.csv", month="2030-01")

    assert re.search(
        "March 2030 The month has not ended.* February 2030 Download as CSV "
        "January 2030 The history on record begins",
        page,
    )
    assert table(download)[1:] == [["user:42", "", "5", "5", "2"]]
    assert 'filename="statement-2030-01.csv"' in download.headers["content-disposition"]
    assert "is not a month" in words(ana.get("/statement.csv", month='"\r\n'))


def test_without_history_the_pages_say_how_to_keep_it(deploy, open_console):
    ana = open_console(deploy(**{name: POLICY[name] for name in POLICY.keys() - {"history"}}))
    assert "See the history" not in ana.reads("user:42")
    for path in ("/statements", "/statement.csv", "/history", "/history.csv"):
        assert "[history]" in words(ana.get(path, id="user:42", month="2030-01"))
