"""What the client gives an app's own account screen, over the real routes."""

import pytest
from playwright.sync_api import expect

from tests.support.builders import bearer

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
