"""What the client gives an app's own account screen, over the real routes."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.site import query_of
from tests.support.builders import bearer, moment

FAILURE = ".then(() => 'no error', (error) => [error.name, error.status, error.message])"


@pytest.fixture
def page(site):
    plans = {"free": {"quota": "3/day", "quotas": {"exports": "2/month"}}}
    site.deploy(account="/tierline", keys={"prefix": "acme"}, plans=plans)
    return site.open_app()


def test_usage_costs_nothing_and_brings_the_banner_up_to_date(site, page):
    site.sign_in("ana")
    for _ in range(2):
        usage = page.evaluate("client.usage()")
    assert (usage["caller"], usage["used"]) == ("user:ana", 0)
    assert site.state["quotas"]["exports"]["remaining"] == 2
    expect(site.banner).to_contain_text("3 requests left")

    site.limiter.accounts.add_credits("user:ana", 40)
    page.evaluate("client.usage()")
    assert (site.state["quota"]["credits"], site.state["notice"]) == (40, None)

    site.limiter.accounts.block("user:ana")
    page.evaluate("client.usage()")
    assert site.state["notice"] == {"kind": "blocked"}


def test_the_banner_promises_a_renewal_only_of_a_plan_that_goes_on(site, page):
    accounts, ends = site.limiter.accounts, moment(site.clock.now) + timedelta(hours=2)
    site.start_client("upgradeUrl: '/limite'")
    site.sign_in("ana")
    accounts.set_plan("user:ana", "pro", limit=4)
    site.call()
    expect(site.banner).to_contain_text("This period ends in 12 hours.")
    page.evaluate("client.usage()")
    expect(site.banner).to_contain_text("Your quota renews in 12 hours.")

    accounts.set_plan("user:ana", "pro", ends, limit=4)
    page.evaluate("client.usage()")
    site.call()
    expect(site.banner).to_contain_text("Your plan ends in 2 hours.")
    assert query_of(site.state["notice"]["url"])["ends"] == str(int(ends.timestamp()))

    site.wait(7200)
    assert site.state == {"quota": None, "notice": None}


def test_a_key_is_made_listed_used_and_revoked(site, page):
    page.evaluate(
        "(Authorization) => { window.init = { headers: { Authorization } } }", bearer("7")
    )
    made = page.evaluate("client.createKey('<ci> ção', init)")
    [listed] = page.evaluate("client.keys(init)")
    assert (listed["id"], listed["name"]) == (made["id"], "<ci> ção")
    assert site.call(token=f"Bearer {made['key']}") == 200

    page.evaluate("(id) => client.revokeKey(id, init)", made["id"])
    assert page.evaluate("client.keys(init)") == []
    assert site.call(token=f"Bearer {made['key']}") == 401


def test_a_refusal_is_an_error_that_names_its_cause(site, page):
    refused = page.evaluate("client.keys()" + FAILURE)
    assert refused == ["AccountError", 401, "A valid token is required"]
    site.sign_in("ana")
    assert page.evaluate("client.revokeKey('a/b?')" + FAILURE)[:2] == ["AccountError", 404]

    site.start_client("account: '/not-there/'")  # the app answers with a page
    assert "no usable answer" in page.evaluate("client.usage()" + FAILURE)[2]
