"""Who is sent to the limit page, who waits, and who is asked to sign in."""

import pytest
from playwright.sync_api import expect

from tests.browser.site import MIDNIGHT, query_of, quota, refusal
from tests.support.builders import bearer

EXPIRED = bearer("ana", exp=1)


def test_a_quota_429_leads_to_the_limit_page_and_back(site):
    site.deploy(plans={"anon": {"quota": "1/day"}})
    page = site.open_app(path="/app?q=p%C3%A3o&page=2#secret")
    site.call()
    page.evaluate("() => { client.fetch('/api/search') }")

    expect(page.get_by_role("heading", level=1)).to_have_text("You have reached today's limit")
    assert query_of(page.url) == {
        "plan": "anon",
        "reset": str(MIDNIGHT),
        "lang": "en",
        "return_to": "/app?q=p%C3%A3o&page=2",
    }
    page.get_by_role("link", name="Go back").click()
    expect(page).to_have_url(f"{site.url}/app?q=p%C3%A3o&page=2")


def test_another_site_keeps_its_own_parameters_and_is_not_told_the_search(site):
    site.open_app("navigate: record", path="/app?q=private")
    site.script(refusal("https://pay.example/buy?plan=pro"))
    assert site.calls == [f"https://pay.example/buy?plan=pro&reset={MIDNIGHT}&lang=en"]


def test_with_no_usable_url_the_banner_explains(site):
    page = site.open_app("navigate: record")
    for url in ("", None, 7, "javascript:alert(1)", " Java\nScript:alert(1)", "data:,x", "http://"):
        site.script(refusal(url))
        expect(site.banner).to_contain_text("You have reached your limit")
        expect(page.get_by_role("link")).to_have_count(0)
    assert site.calls == []


def test_the_limit_page_is_not_left_for_itself(site):
    site.open_app("navigate: record", path="/pricing/?plan=free")
    site.script(refusal("/pricing"))
    assert site.calls == []

    site.script(refusal("/pricing#/limit"))
    assert len(site.calls) == 1


def test_a_visitor_who_comes_back_is_not_sent_away_until_they_act(site):
    page = site.open_app("navigate: record")
    site.script("send", "send", (0, refusal()), (1, refusal()))
    assert len(site.calls) == 1

    page.reload()
    site.start_client("navigate: record")
    site.script(refusal())
    assert site.calls == []
    expect(page.get_by_role("link", name="See plans")).to_be_visible()

    page.get_by_role("heading").click()
    site.script(refusal())
    assert len(site.calls) == 1


@pytest.mark.parametrize("way", ["Back", "Go back"])
def test_the_way_back_from_see_plans_does_not_bounce(site, way):
    options = "navigate: record, upgradeUrl: '/limite'"
    page = site.open_app(options)
    site.script(quota(0))
    page.get_by_role("link", name="See plans").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Plans and limits")
    if way == "Back":
        page.go_back()
    else:
        page.get_by_role("link", name=way).click()
    page.wait_for_url(f"{site.url}/app")

    site.start_client(options)
    site.script(refusal())  # the app calls its API as it loads
    assert site.calls == []
    page.get_by_role("heading").click()
    site.script(refusal())
    assert len(site.calls) == 1


def test_someone_who_is_blocked_is_told_so_and_offered_nothing(site):
    site.deploy(plans={"free": {"quota": "3/day"}})
    page = site.open_app("navigate: record, upgradeUrl: '/limite'")
    site.call(token=bearer("ana"))
    site.limiter.accounts.block("user:ana")
    assert site.call(token=bearer("ana")) == 429
    expect(site.banner).to_contain_text("Your access is suspended")
    expect(page.get_by_role("link")).to_have_count(0)
    assert site.calls == []

    site.limiter.accounts.unblock("user:ana")
    site.call(token=bearer("ana"))
    expect(site.banner).to_contain_text("1 request left")


def test_a_path_that_is_refused_is_neither_an_offer_nor_a_wait(site):
    routes = [{"paths": ["/api"]}, {"paths": ["/api/export"], "quota": "exports"}]
    site.deploy(plans={"pro": {"quotas": {"exports": "5/day"}}}, routes=routes)
    page = site.open_app("navigate: record, upgradeUrl: '/limite'")
    read = "client.fetch('/api/export/..%2Fsearch').then((response) => response.json())"
    assert page.evaluate(read)["reason"] == "path"
    assert (site.state["notice"], site.calls) == (None, [])


def test_with_storage_blocked_only_an_action_leads_away(site):
    page = site.open("/app")
    page.evaluate("""() => {
        Object.defineProperty(window, "sessionStorage", { get() { throw new Error("blocked") } });
    }""")
    site.start_client("navigate: record")
    site.script(refusal())
    assert site.calls == []

    page.keyboard.press("Enter")
    site.script(refusal())
    assert len(site.calls) == 1


@pytest.mark.parametrize(("path", "reason"), [("/api/auth", "rate"), ("/api/search", "burst")])
def test_going_too_fast_shows_a_countdown_and_no_offer(site, path, reason):
    site.deploy(plans={"anon": {"burst": "10/minute"}})
    page = site.open_app("navigate: record, upgradeUrl: '/limite'")
    assert site.call(path, times=11) == 429
    assert site.state["notice"]["reason"] == reason
    expect(site.banner).to_contain_text("Try again in 60 seconds.")
    expect(page.get_by_role("link")).to_have_count(0)

    site.wait(59)
    expect(site.banner).to_contain_text("Try again in 1 second.")
    expect(page.get_by_role("status")).to_contain_text("in 60 seconds")  # read out once
    site.wait(1)
    expect(site.banner).to_be_hidden()
    assert (site.call(path), site.calls) == (200, [])


def test_another_partys_429_is_never_an_offer(site):
    site.open_app("navigate: record, upgradeUrl: '/limite'")
    for body in ('{"message": "Too Many Requests"}', "<html>", "null", '{"upgrade_url": "/x"}'):
        site.script({"status": 429, "body": body})
        assert site.state["notice"] is None

    site.script({"status": 429, "headers": {"Retry-After": "Tue, 15 Jan 2030 12:05:00 GMT"}})
    expect(site.banner).to_contain_text("Try again in 5 minutes.")
    assert site.calls == []


def test_an_expired_token_asks_for_sign_in_and_never_for_payment(site):
    site.deploy(plans={"anon": {"quota": "1/day"}})
    page = site.open_app("navigate: record, signIn: () => record('sign in')")
    for status in (200, 429):
        assert site.call(token=EXPIRED) == status
        expect(site.banner).to_contain_text("Your session has expired")
    page.get_by_role("button", name="Sign in").click()
    assert site.calls == ["sign in"]

    site.call(token=bearer("ana"))
    expect(site.banner).to_be_hidden()


def test_an_invalid_token_asks_for_sign_in_too(site):
    site.deploy(plans={"anon": {"quota": "0/day"}})
    site.open_app("navigate: record")
    assert site.call(token="Bearer signed.with.an-old-key") == 429
    assert (site.state["notice"], site.calls) == ({"kind": "signIn", "reason": "invalid"}, [])


def test_only_tierlines_401_asks_for_sign_in(site):
    site.deploy(routes=[{"paths": ["/api/search"]}, {"paths": ["/api/me"], "token_required": True}])
    site.open_app()
    site.script({"status": 401, "body": '{"detail": "Wrong password"}'})
    expect(site.banner).to_be_hidden()

    assert (site.call("/api/me"), site.call()) == (401, 200)
    expect(site.banner).to_contain_text("You are not signed in")
    site.script(quota(100))
    expect(site.banner).to_be_hidden()
