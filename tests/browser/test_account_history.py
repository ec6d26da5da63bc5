"""The account page's history: a chart, two tables and a file."""

import csv

import pytest
from playwright.sync_api import expect

from tests.browser.shop import PHONE_IN_THE_DARK, assert_is_sound, button, token
from tests.support.builders import bearer, request


def rows(page, title):
    return page.get_by_role("table", name=title).first.get_by_role("row")


@pytest.fixture
def used(shop, clock):
    """Ana's searches: 4 the day before yesterday, and today 1 by each of two keys."""
    shop.use("/api/search", 4)
    clock.advance(2 * 86_400)
    live, former = (shop.accounts.create_key("user:ana", name) for name in ("<b>ci</b>", "old"))
    for key in (live, former):
        shop.status_with(key.key)
    shop.accounts.revoke_key("user:ana", former.id)
    shop.use("/api/export", 3)
    return former.id


@pytest.mark.parametrize("settings", [{}, PHONE_IN_THE_DARK], ids=["desktop", "phone"])
def test_it_shows_use_by_day_by_key_and_by_route(shop, used, settings):
    page = shop.open(token("ana"), **settings)

    expect(page.locator("#history h3")).to_have_text(["Requests 60 in all", "Exports 3 in all"])
    heights = "bars => bars.slice(-3).map(bar => bar.getAttribute('height'))"
    bars = page.get_by_role("img", name="Requests by day").locator("rect")
    assert bars.evaluate_all(heights) == ["100.0%", "0.0%", "50.0%"]
    page.get_by_text("As a table").first.click()
    expect(rows(page, "By day").filter(has_text="Jan 15")).to_have_text("Jan 15 40")
    expect(rows(page, "By route")).to_have_text(["/api/search 60"])
    for line in ("Without a key 40", "<b>ci</b> 10", f"Former key {used} 10"):
        expect(rows(page, "By key").filter(has_text=line)).to_have_count(1)
    expect(page.locator("#history")).to_contain_text("recorded since Jan 15")
    assert_is_sound(page)


@pytest.mark.parametrize("is_by_cookie", [True, False])
def test_the_file_has_the_same_days(shop, used, is_by_cookie):
    page = shop.open(token("ana")) if is_by_cookie else shop.open(rest=f"#token={token('ana')}")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as CSV").click()

    lines = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert sum(int(line["units"]) for line in lines) == 63
    assert download.value.suggested_filename == "history-2029-12-19-to-2030-01-17.csv"


def test_a_member_sees_their_own_use_and_a_manager_all(shop):
    for member in ("ana", "bia", "bia"):
        shop.limiter.decide(request(headers={"Authorization": bearer(member, org_id="acme")}))

    member = shop.open(token("bia", org_id="acme"))
    expect(member.locator("#history h3")).to_have_text("Requests 20 in all")
    expect(member.locator("#history")).to_contain_text("only your own use")
    manager = shop.open(token("ana", org_id="acme", org_role="admin"))
    expect(manager.locator("#history h3")).to_have_text("Requests 30 in all")


def test_a_history_that_fails_is_not_shown_as_empty(shop, used, outage):
    page = shop.open(token("ana"))
    end = outage("history")
    page.get_by_role("link", name="Download as CSV").click()

    expect(page.get_by_text("The file could not be downloaded")).to_be_visible()
    expect(page.locator("#history")).to_contain_text("Your history could not be loaded")
    expect(page.locator(".quotas li").first).to_contain_text("20 of 200 used")
    assert_is_sound(page)
    end()
    button(page, "Try again").click()
    expect(page.locator("#history h3")).to_have_count(2)
