"""The limit page asks how the visitor really stands, since its address may be out of date."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.site import MIDNIGHT, query_of
from tests.browser.test_limit_page import heading, next_step
from tests.support.builders import bearer, moment

STOPPED = f"/limite?plan=free&reset={MIDNIGHT}"
READY = "You are no longer at your limit"
ANA = "user:ana"


@pytest.fixture
def at_the_limit(site):
    """Opens the app for Ana, who has her token in the cookie and has used up her quota."""

    def open_app(cookie=True, **changes):
        site.deploy(account="/tierline", **{"plans": {"free": {"quota": "1/day"}}} | changes)
        page = site.open_app("navigate: record")
        if cookie:
            site.sign_in("ana")
        assert site.call(token=bearer("ana"), times=2) == 429
        return page

    return open_app


def open_and_ask(site, path):
    """Returns when the page has acted on its answer."""
    site.page.goto(site.url + path)
    site.page.wait_for_load_state("networkidle")


def test_back_after_paying_shows_the_new_plan_and_does_not_sell_it_again(site, at_the_limit):
    page = at_the_limit(checkout_url="/pay")
    page.goto(site.url + STOPPED)
    next_step(page).click()
    expect(page).to_have_url(f"{site.url}/pay?plan=pro")
    site.limiter.accounts.set_plan(ANA, "pro")

    page.go_back()
    expect(heading(page)).to_have_text(READY)
    expect(page.get_by_role("listitem").filter(has_text="Your plan")).to_contain_text("Pro")
    expect(page.get_by_role("link", name="Upgrade")).to_have_count(0)
    page.go_back()
    expect(page).to_have_url(f"{site.url}/app")


def test_credits_bought_in_another_tab_show_on_return(site, at_the_limit):
    page = at_the_limit()
    open_and_ask(site, STOPPED)
    assert page.url == site.url + STOPPED  # it was right, so it was not loaded again

    site.limiter.accounts.add_credits(ANA, 10)
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(heading(page)).to_have_text(READY)


def test_what_is_left_but_cannot_pay_for_a_request_is_no_news(site, at_the_limit):
    routes = [{"paths": ["/api/search"], "cost": 10}]
    page = at_the_limit(plans={"free": {"quota": "13/day"}}, routes=routes)
    open_and_ask(site, STOPPED)
    expect(heading(page)).to_have_text("You have reached today's limit")


def test_a_customer_whose_token_does_not_come_along_is_not_taken_for_a_guest(site, at_the_limit):
    page = at_the_limit(cookie=False)
    open_and_ask(site, STOPPED)
    expect(heading(page)).to_have_text("You have reached today's limit")
    expect(next_step(page)).to_have_text("Upgrade to Pro")


def test_a_page_that_gets_no_answer_stands_as_it_is(site, at_the_limit):
    page = at_the_limit()
    site.account = "/elsewhere"
    open_and_ask(site, STOPPED)
    expect(next_step(page)).to_have_text("Upgrade to Pro")


@pytest.mark.parametrize("blocked", [ANA, "ip:127.0.0.1"])
def test_someone_who_is_blocked_is_offered_nothing(site, at_the_limit, blocked):
    page = at_the_limit(addresses={"blocks": True}, packs={"small": {"units": 100}})
    site.limiter.accounts.block(blocked)
    site.wait(31)
    page.goto(site.url + STOPPED)
    expect(heading(page)).to_have_text("Your access is suspended")
    expect(page.get_by_role("main").get_by_role("link")).to_have_count(0)


def test_a_429_for_load_is_not_taken_for_a_block(site, at_the_limit):
    page = at_the_limit()
    page.route("**/usage", lambda route: route.fulfill(status=429, json={"reason": "rate"}))
    open_and_ask(site, STOPPED)
    expect(heading(page)).to_have_text("You have reached today's limit")


def test_someone_who_is_only_looking_is_not_told_that_they_were_stopped(site, at_the_limit):
    page = at_the_limit(packs={"small": {"units": 100}})
    site.limiter.accounts.set_plan(ANA, "pro")
    page.goto(f"{site.url}/limite")
    expect(page.locator("#summary")).to_contain_text("carry on when your quota runs out.")


def test_it_learns_a_billing_month_and_a_limit_of_the_accounts_own(site, at_the_limit):
    plans = {"free": {"quota": "1/day"}, "team": {"quota": "1000/month", "renews": "billing"}}
    page = at_the_limit(plans=plans)
    site.limiter.accounts.set_plan(ANA, "team", limit=900_000)
    page.goto(f"{site.url}/limite")

    expect(page.locator("#summary")).to_contain_text(
        "On the Team plan you have 900,000 requests a month."
    )
    expect(page.get_by_role("timer")).to_have_text("31 d 0 h")
    expect(page.get_by_role("link", name="Upgrade")).to_have_count(0)  # Pro has 150,000
    assert query_of(page.url)["view"] == "plans"


def test_a_plan_given_by_hand_is_sold_no_plan_that_it_would_outrank(site, at_the_limit):
    packs = {"small": {"units": 100}, "month": {"plan": "pro", "days": 30}}
    page = at_the_limit(packs=packs)
    site.limiter.accounts.set_plan(ANA, "free", limit=1)
    page.goto(site.url + STOPPED)

    expect(page.get_by_role("main").get_by_role("link")).to_have_text(["Buy 100 requests"] * 2)
    expect(heading(page)).to_have_text("You have reached today's limit")


def test_a_plan_that_ends_first_is_not_said_to_renew(site, at_the_limit):
    page = at_the_limit()
    site.limiter.accounts.set_plan(ANA, "pro", moment(site.clock.now) + timedelta(hours=2), limit=1)
    page.goto(site.url + STOPPED)
    expect(page.locator(".renewal")).to_contain_text("Your plan ends in 2 h 0 min")

    site.wait(7200)
    expect(heading(page)).to_have_text("Your plan has ended")


def test_a_new_plan_that_still_cannot_pay_for_a_request_is_not_ready(site, at_the_limit):
    routes = [{"paths": ["/api/search"], "cost": 7}]
    page = at_the_limit(
        plans={"free": {"quota": "7/day"}, "pro": {"quota": "13/day"}}, routes=routes
    )
    site.limiter.accounts.set_plan(ANA, "pro")
    page.goto(site.url + STOPPED)

    expect(page.locator("#summary")).to_contain_text("The Pro plan has 13 requests a day.")
    expect(heading(page)).to_have_text("You have reached today's limit")


def test_back_after_signing_out_shows_nothing_of_the_last_customer(site, at_the_limit):
    page = at_the_limit()
    site.limiter.accounts.set_plan(ANA, "pro", limit=1)
    page.goto(site.url + STOPPED)
    expect(page.locator("#summary")).to_contain_text("On the Pro plan you have 1 request a day.")
    page.goto(f"{site.url}/app")
    page.context.clear_cookies()
    page.go_back()

    expect(page.locator("#summary")).to_contain_text("Without an account you have 50 requests")
    expect(heading(page)).to_have_text("Plans and limits")
