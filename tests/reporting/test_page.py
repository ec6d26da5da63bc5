"""The HTML report, in a real browser."""

import pytest

from tests.support.chromium import chromium
from tierline import Decision
from tierline.reporting.denial_counter import DenialCounter

HOSTILE = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "&lt;", "José 山田"]


@pytest.fixture
def store(memory):
    return memory


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 320, "height": 640}) as context:
        yield context.new_page()


@pytest.fixture
def open_report(run, shared_store, page, tmp_path):
    def open_it():
        file = tmp_path / "report.html"
        assert run("report", "--html", file).exit_code == 0
        page.goto(file.as_uri())

    return open_it


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, level=2))


def figures(scope):
    names, values = (scope.locator(part).all_inner_texts() for part in ("dt", "dd"))
    return dict(zip(names, values, strict=True))


def test_the_figures_and_their_charts(site_with, open_report, page, clock):
    site = site_with(plans={"free": {"quota": "100/month"}, "pro": {"quota": "unlimited"}})
    for visits in (40, 0, 10):
        clock.advance(86400)
        site.visit(visits)
    site.visit(2, path="/api/leads", user="42")

    open_report()

    anon = card(page, "anon")
    assert figures(anon) == {"Callers": "1", "Requests": "10", "Units": "10", "At limit": "0"}
    assert anon.locator(".spread .number").all_inner_texts() == ["0", "1", "0"]
    heights = "bars => bars.slice(-3).map(bar => bar.getBoundingClientRect().height)"
    first, second, today = anon.get_by_role("img").locator("rect").evaluate_all(heights)
    assert (second, today) == (0, pytest.approx(first / 4, abs=0.1))
    assert today > 10
    anon.get_by_text("As a table").press("Enter")
    assert anon.get_by_role("row", name="16 Jan 1 40 40 0").is_visible()
    headlines = figures(page.locator(".headline"))
    assert headlines["Units\non monthly plans, so far"] == "10"
    assert headlines["Requests\non daily plans"] == "10"
    assert card(page, "Top accounts").locator("rect").get_attribute("width") == "10.0%"
    assert page.get_by_text("No use has been counted").count() == 0
    assert "The month so far" in card(page, "Top accounts").inner_text()


def test_accounts_quotas_credits_and_429s(busy, open_report, page, store, clock):
    denials = DenialCounter(busy.limiter.policy.calendar, store, lambda: clock.now)
    for reason in ("quota", "quota", "blocked"):
        denials.count(Decision(caller="user:7", status=429, reason=reason))
    denials.flush()

    open_report()

    rows = {
        "Top accounts": "user:scraper blocked free 1 2",
        "exports": "team, 20/day a seat 1 2 2 0",
        "Credits": "(main) 1 7 3 0",
        "429s by reason": "Quota used up 2",
    }
    for title, row in rows.items():
        assert card(page, title).get_by_role("row", name=row).count() == 1, title
    assert figures(page.locator(".headline"))["429s on this day"] == "3"
    assert "1 organisation, 5 seats" in card(page, "team").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_ids_stay_text_and_the_page_fits_a_phone_and_loads_nothing(site_with, open_report, page):
    site = site_with()
    for user in (*HOSTILE, "\x1b\u202e", "W" * 70):
        site.visit(user=user)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    open_report()

    shown = {f"user:{user}" for user in (*HOSTILE, "\\x1b\\u202e", "W" * 70)}
    assert set(page.locator(".caller").all_inner_texts()) == shown
    assert page.locator("script, img").count() == 0
    assert (requests, complaints) == ([page.url], [])
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_an_empty_day_in_the_dark(site_with, open_report, page):
    site_with()
    open_report()
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")

    assert page.evaluate(background) != light
    assert set(figures(page.locator(".headline")).values()) == {"0"}
    assert "Nobody to show" in card(page, "Top addresses").inner_text()
    assert "No 429 is on record" in card(page, "429s by reason").inner_text()
    chart = card(page, "pro").get_by_role("img")
    assert chart.locator("text").all_text_contents() == ["not known"]
    assert chart.locator("title").first.text_content() == "2 Jan to 11 Jan: not known"
    assert chart.locator("> rect").count() == 4
    assert page.get_by_text("No use has been counted").is_visible()
    card(page, "pro").get_by_text("As a table").click()
    assert card(page, "pro").get_by_role("row", name="11 Jan not known").is_visible()
    assert card(page, "pro").get_by_role("row", name="12 Jan 0 0 0 0").is_visible()
