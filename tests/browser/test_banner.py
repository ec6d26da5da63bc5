"""The warning before the limit, and the hooks for an app's own interface."""

import subprocess
from pathlib import Path

import playwright
from playwright.sync_api import expect

from tests.browser.site import MIDNIGHT, query_of, quota, refusal
from tests.support.builders import bearer
from tests.support.servers import ROOT

DAY = 86_400


def test_the_banner_appears_at_five_and_is_read_out(site):
    site.deploy(plans={"anon": {"quota": "7/day"}})
    page = site.open_app()
    status = page.get_by_role("status")

    site.call()
    expect(site.banner).to_be_hidden()
    expect(status).to_have_text("")  # the live region is there before it speaks

    site.call()
    expect(page.get_by_role("region", name="Request quota")).to_contain_text("5 requests left")
    expect(status).to_have_text("5 requests left. Your quota renews in 12 hours.")
    assert page.evaluate("document.activeElement.tagName") == "BODY"
    site.call(times=4)
    expect(site.banner).to_contain_text("1 request left")
    site.call()
    expect(site.banner).to_contain_text("No requests left")


def test_the_threshold_and_the_link_to_the_plans_are_options(site):
    page = site.open_app("warnAt: 49, upgradeUrl: '/limite'")
    site.call()
    page.get_by_role("link", name="See plans").click()

    expect(page.get_by_role("heading", level=1)).to_have_text("Plans and limits")
    assert query_of(page.url)["plan"] == "anon"


def test_a_dismissed_warning_returns_only_when_nothing_is_left(site):
    page = site.open_app()
    site.script(quota(3))
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Dismiss")).to_be_focused()
    page.keyboard.press("Escape")

    site.script(quota(2))
    expect(site.banner).to_be_hidden()
    site.script(quota(0))
    expect(site.banner).to_be_visible()


def test_uncounted_replies_change_nothing_and_an_unlimited_plan_clears_the_banner(site):
    site.deploy(plans={"anon": {"quota": "3/day"}, "free": {"quota": "unlimited"}})
    site.open_app()
    site.call()
    site.call("/api/health")
    expect(site.banner).to_contain_text("2 requests left")

    site.call(token=bearer("ana"))
    unlimited = {"plan": "free", "limit": None, "remaining": None, "reset": None}
    assert site.state == {"quota": unlimited, "notice": None}
    expect(site.banner).to_be_hidden()


def test_the_warning_ends_with_the_period_even_a_long_one(site):
    site.open_app()
    site.script(quota(2, reset=MIDNIGHT + 30 * DAY))
    site.wait(15 * DAY)
    site.wait(15 * DAY)
    expect(site.banner).to_contain_text("renews in 12 hours")

    site.wait(DAY // 2)
    expect(site.banner).to_be_hidden()
    assert site.state == {"quota": None, "notice": None}


def test_the_banner_and_the_limit_page_give_the_same_time(site):
    site.clock.set("2030-01-15T15:57:30Z")
    page = site.open_app("upgradeUrl: '/limite'")
    site.script(quota(2))
    expect(site.banner).to_contain_text("Your quota renews in 8 hours and 2 minutes.")
    site.wait(40)
    expect(site.banner).to_contain_text("in 8 hours and 1 minute.")
    page.get_by_role("link", name="See plans").click()
    expect(page.get_by_role("timer")).to_have_text("8 h 1 min")


def test_a_customer_with_credits_is_warned_only_when_those_are_gone(site):
    site.deploy(plans={"free": {"quota": "1/day"}})
    site.limiter.accounts.add_credits("user:ana", 2)
    site.open_app()
    site.call(token=bearer("ana"), times=2)
    assert (site.state["quota"]["credits"], site.state["notice"]) == (1, None)
    site.call(token=bearer("ana"))
    expect(site.banner).to_contain_text("No requests left")


def test_between_overlapping_requests_the_lower_balance_wins(site):
    site.open_app()
    site.script("send", "send", (1, quota(0, credits=7)), (0, quota(0, credits=8)))
    assert site.state["quota"]["credits"] == 7


def test_it_speaks_of_the_owners_unit(site):
    page = site.open_app("unit: { en: 'tokens', pt: 'fichas' }, warnAt: 2000")
    site.script(quota(1500, limit=9000))
    expect(site.banner).to_contain_text("1,500 tokens left")
    page.evaluate("document.documentElement.lang = 'pt-BR'")
    site.script(quota(0, limit=9000))
    expect(site.banner).to_contain_text("Não restam fichas")


def test_a_named_quota_is_counted_apart_and_named(site):
    routes = [{"paths": ["/api/search"]}, {"paths": ["/api/export"], "quota": "exports"}]
    site.deploy(plans={"anon": {"quotas": {"exports": "3/month"}}}, routes=routes)
    site.open_app("navigate: record")
    site.call()
    site.call("/api/export")
    expect(site.banner).to_contain_text("2 exports left")
    assert site.state["quota"]["remaining"] == 49

    site.wait(DAY)  # the main quota's period ends, and the other's does not
    expect(site.banner).to_contain_text("renews in 15 days and 12 hours")
    assert (site.state["quota"], site.state["quotas"]["exports"]["remaining"]) == (None, 2)
    site.call("/api/export", times=3)
    assert query_of(site.calls[0])["quota"] == "exports"
    site.call()
    expect(site.banner).to_be_hidden()


def test_a_visitor_whose_clock_is_ahead_is_still_warned(site):
    site.open_app(skew=2 * DAY)
    site.script(quota(2))
    expect(site.page.get_by_role("status")).to_have_text("2 requests left.")


def test_the_words_follow_the_page_and_can_be_replaced(site):
    page = site.open_app("words: { last: '<b>A última!</b>' }")
    page.evaluate("document.documentElement.lang = 'pt_BR'")
    site.script(quota(2))
    expect(page.get_by_role("status")).to_have_text(
        "Restam 2 consultas. Sua cota será renovada em 12 horas."
    )
    site.script(quota(1))
    expect(site.banner).to_contain_text("<b>A última!</b>")

    page.reload()
    site.start_client("language: 'de'")
    site.script(quota(2))
    expect(site.banner).to_contain_text("Your quota renews in 12 hours.")


def test_it_is_styled_under_a_strict_policy_and_the_app_can_restyle_it(site):
    site.css = """
        p { display: none }
        tierline-banner { --tierline-background: rgb(1, 2, 3) }
        tierline-banner::part(low) { color: rgb(4, 5, 6) }
    """
    page = site.open_app()
    site.script(quota(2))

    expect(page.locator("tierline-banner")).to_have_css("position", "fixed")
    expect(site.banner).to_have_css("background-color", "rgb(1, 2, 3)")
    expect(site.banner).to_have_css("color", "rgb(4, 5, 6)")
    expect(site.banner.get_by_text("2 requests left")).to_be_visible()


def test_an_app_can_draw_everything_itself(site):
    page = site.open_app("banner: false")
    page.evaluate("() => { window.unsubscribe = client.subscribe((state) => calls.push(state)) }")
    site.script(quota(6), quota(6), quota(5))
    page.evaluate("unsubscribe()")
    site.script(quota(4))

    figures = {"plan": "free", "limit": 200, "reset": MIDNIGHT * 1000}
    assert site.calls == [
        {"quota": figures | {"remaining": 6}, "notice": None},
        {"quota": figures | {"remaining": 5}, "notice": {"kind": "low", "url": None}},
    ]
    expect(page.locator("tierline-banner")).to_have_count(0)


def test_a_failing_hook_is_reported_and_costs_nothing_else(site, faults):
    page = site.open_app("navigate() { throw new Error('in navigate') }")
    page.evaluate("() => { client.subscribe(() => { throw new Error('in listener') }) }")

    assert site.script(refusal()) == [0]
    expect(site.banner).to_be_visible()
    assert faults == ["in listener", "in navigate"]
    faults.clear()


def test_it_answers_and_fails_as_fetch_does(site):
    site.deploy(plans={"anon": {"quota": "0/day"}})
    page = site.open_app("fetch: undefined, navigate: record")

    read = "client.fetch(new Request('/api/search')).then((response) => response.json())"
    assert page.evaluate(read)["reason"] == "quota"
    abort = "client.fetch('/api/search', { signal: AbortSignal.abort() }).catch((e) => e.name)"
    assert page.evaluate(abort) == "AbortError"


def test_it_works_with_no_dom(site):
    site.deploy(plans={"anon": {"quota": "0/day"}})
    node = next(Path(playwright.__file__).with_name("driver").glob("node*"))
    script = f"""
        import {{ createClient }} from "{(ROOT / "web/tierline.js").as_uri()}";
        const client = createClient({{ upgradeUrl: "/limite" }});
        const {{ status }} = await client.fetch("{site.url}/api/search");
        console.log(typeof document, status, client.getState().notice.kind);
    """
    # A timer left running would keep the process alive.
    command = [node, "--input-type=module", "--eval", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("undefined 429 exhausted\n", "")


def test_a_named_quota_is_called_by_its_label(site):
    site.open_app("language: 'pt-BR', quotaLabels: { csv: { en: 'exports', pt: 'exportações' } }")
    site.script(quota(2, quota="csv"))
    expect(site.banner).to_contain_text("Restam 2 exportações")


def test_see_plans_leads_back_to_where_the_visitor_is_when_they_follow_it(site):
    page = site.open_app("upgradeUrl: '/limite'")
    site.script(quota(2))
    page.evaluate("history.replaceState(null, '', '/app?q=later')")
    page.get_by_role("link", name="See plans").click()
    expect(page.get_by_role("link", name="Go back")).to_have_attribute("href", "/app?q=later")
