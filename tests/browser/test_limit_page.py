"""The limit page, as a visitor sees it."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.browser.site import MIDNIGHT, query_of
from tests.support.builders import make_policy
from tests.support.servers import ROOT
from tierline.pages import limit_page
from tierline.policy import load_policy

MARKUP = "</title></script><img src=x onerror=alert(1)> {plan} \"&amp;'"
PLANS = {
    "max": {"quota": "unlimited", "price": "R$199/mês"},
    "pro": {"price": "R$39/mês", "burst": "20/10s"},
    "staff": {"quota": "90000/day"},
}


def heading(page):
    return page.get_by_role("heading", level=1)


def next_step(page):
    return page.locator("#summary").get_by_role("link")


def test_it_shows_the_policys_plans_and_the_right_next_step(site):
    site.deploy(plans=PLANS, message="Out of searches")
    page = site.open("/limite?plan=anon")
    expect(page.get_by_text("Out of searches")).to_be_visible()
    expect(page.get_by_role("heading", level=3)).to_have_text(["Guest", "Free", "Pro", "Max"])
    pro = page.get_by_role("listitem").nth(2)
    for fact in ("5,000 requests a day", "Up to 20 in 10 s", "R$39/mês"):
        expect(pro).to_contain_text(fact)

    for plan, label, url in [
        ("anon", "Create an account", "/?step=signup"),
        ("free", "Upgrade to Pro", "/?step=checkout&plan=pro"),
        ("pro", "Upgrade to Max", "/?step=checkout&plan=max"),
        ("staff", "Upgrade to Max", "/?step=checkout&plan=max"),
    ]:
        page.goto(f"{site.url}/limite?plan={plan}")
        expect(next_step(page)).to_have_text(label)
        expect(next_step(page)).to_have_attribute("href", url)


def test_the_largest_plan_is_offered_nothing(site):
    page = site.open("/limite?plan=pro")
    expect(page.get_by_text("There is no larger plan on offer.")).to_be_visible()
    expect(page.get_by_role("main").get_by_role("link")).to_have_count(0)


def test_a_quota_of_zero_is_neither_offered_nor_said_to_renew(site):
    site.deploy(plans={"anon": {"quota": "0/day"}, "free": {"quota": "0/day"}})
    page = site.open("/limite?plan=anon")
    expect(heading(page)).to_have_text("This needs another plan")
    expect(next_step(page)).to_have_text("Upgrade to Pro")
    expect(page.get_by_role("timer")).to_have_count(0)


def test_the_buttons_lead_to_the_owners_pages_with_the_way_back(site):
    site.deploy(signup_url="https://app.example/join?from=limit#form", checkout_url="/pay")
    page = site.open("/limite?" + urlencode({"return_to": "/s?q=a&b"}))
    back = "return_to=%2Fs%3Fq%3Da%26b"
    expect(next_step(page)).to_have_attribute(
        "href", f"https://app.example/join?from=limit&{back}#form"
    )
    upgrade = page.get_by_role("link", name="Upgrade to Pro")
    expect(upgrade).to_have_attribute("href", f"/pay?plan=pro&{back}")


@pytest.mark.parametrize(
    ("urls", "expected"),
    [
        ({}, "/?step=signin&lang=en"),
        ({"signup_url": "/join"}, "/join?lang=en"),
        ({"signup_url": "/join", "signin_url": "/login"}, "/login?lang=en"),
    ],
)
def test_a_guest_is_offered_sign_in_and_a_user_is_not(site, urls, expected):
    site.deploy(**urls)
    page = site.open("/limite?plan=anon&lang=en")
    expect(page.get_by_role("link", name="Sign in")).to_have_attribute("href", expected)
    page.goto(f"{site.url}/limite?plan=free")
    expect(page.get_by_role("link", name="Sign in")).to_have_count(0)


def test_the_shipped_policy_speaks_english_on_the_english_page():
    policy = load_policy(ROOT / "layers/policy/tierline.toml")
    english, portuguese = (limit_page(policy, {"plan": "anon"}, tag).body for tag in ("en", "pt"))
    for text in ("Limite de consultas atingido", "R$39/mês"):
        assert (text in english, text in portuguese) == (False, True)


def test_the_reset_is_in_the_visitors_time_and_counts_down_whatever_their_clock_says(site):
    path = f"/limite?plan=free&reset={MIDNIGHT}"
    page = site.open(path, locale="pt-BR", timezone_id="America/Sao_Paulo", skew=5 * 86_400)
    expect(heading(page)).to_have_text("Você chegou ao limite de hoje")
    expect(page.locator("time")).to_contain_text("15 de jan., 21:00")
    expect(page.get_by_role("timer")).to_have_text("12 h 0 min")

    site.wait(12 * 3600 - 61)
    expect(page.get_by_role("timer")).to_have_text("1 min 1 s")
    site.wait(61)
    expect(heading(page)).to_have_text("Sua cota foi renovada")
    page.reload()
    expect(heading(page)).to_have_text("Sua cota foi renovada")


def test_without_scripts_a_month_ends_in_the_owners_zone(site):
    site.deploy(timezone="Asia/Tokyo", plans={"anon": {"quota": "1/month"}})
    page = site.open("/limite?plan=anon", java_script_enabled=False)
    expect(heading(page)).to_have_text("You have reached this month's limit")
    expect(page.locator("time")).to_have_text("2030-02-01 00:00 JST")
    expect(page.get_by_role("listitem").first).to_contain_text("1 request a month")


def test_changing_language_keeps_the_visit_and_the_way_back(site):
    page = site.open("/app")
    page.goto(f"{site.url}/limite?plan=free")
    page.get_by_role("link", name="Português").click()
    expect(next_step(page)).to_have_text("Assinar o Pro")
    assert query_of(page.url) == {"plan": "free", "lang": "pt-BR"}

    page.get_by_role("button", name="Voltar").click()
    expect(page).to_have_url(f"{site.url}/app")


def test_policy_text_stays_text_and_fits_a_phone(site):
    site.deploy(message=MARKUP + "x" * 400, plans={"pro": {"price": MARKUP}})
    page = site.open("/limite", viewport={"width": 320, "height": 640})
    expect(page.get_by_text(MARKUP)).to_have_count(2)
    expect(page.locator("img")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("plan", value) for value in (MARKUP, "", "PRO")),
        *(("reset", value) for value in ("-1", "0", "9" * 5000, "\u0661" * 10, "NaN")),
        *(("lang", value) for value in (MARKUP, "de")),
        *((name, MARKUP) for name in ("view", "quota", "limit", "ends", "fixed")),
        ("view", "renewed"),
        *(
            ("return_to", value)
            for value in (
                *("https://evil.example", "//evil.example", "/\\evil.example", "/\t/evil.example"),
                *("/.//evil.example", "javascript:alert(1)", "/\ud800", "/" + "x" * 2000),
            )
        ),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_forged_parameter_is_ignored(clock, name, value):
    policy = make_policy()
    assert limit_page(policy, {name: value}, now=clock()) == limit_page(policy, now=clock())


def test_a_forged_reset_does_not_move_the_renewal(clock):
    page = limit_page(make_policy(), {"plan": "free", "reset": "9999999999"}, now=clock())
    assert 'datetime="2030-01-16T00:00:00+00:00"' in page.body


@pytest.mark.parametrize(
    ("asked", "accepted", "language"),
    [
        ("", "", "en"),
        ("", "pt-BR,pt;q=0.9,en;q=0.8", "pt-BR"),
        ("", "de, en;q=0.5, PT-pt; q=0.7", "pt-BR"),
        ("", "en-GB,pt", "en"),
        ("", "pt;q=0", "en"),
        ("", "pt;q=high,;;,*", "en"),
        ("en", "pt-BR", "en"),
        ("de", "pt-BR", "pt-BR"),
    ],
)
def test_the_language_is_the_one_asked_for_or_else_the_browsers(asked, accepted, language):
    page = limit_page(make_policy(), {"lang": asked}, accepted)
    assert page.headers["Content-Language"] == language
    assert f'<html lang="{language}">' in page.body


def test_a_language_that_is_chosen_here_goes_back_with_the_visitor(site):
    page = site.open("/limite?" + urlencode({"lang": "en", "return_to": "/app?q=a%20b&lang=en#x"}))
    page.get_by_role("link", name="Português").click()
    page.get_by_role("link", name="Voltar").click()
    expect(page).to_have_url(f"{site.url}/app?q=a%20b&lang=pt-BR#x")
