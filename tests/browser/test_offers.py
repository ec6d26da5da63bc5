"""What the limit page offers under a policy with units, named quotas, seats and packs."""

import pytest
from playwright.sync_api import expect

from tests.browser.site import MIDNIGHT
from tests.browser.test_limit_page import heading, next_step
from tests.support.accessibility import violations
from tests.support.builders import make_policy
from tierline.pages.offers import Holding, offers_for

METERED = {
    "unit": {"en": "tokens", "pt": "fichas"},
    "message": {"pt": "Acabou", "en": "All gone"},
    "plans": {
        "pro": {
            "quota": "50000/month",
            "renews": "billing",
            "price": {"pt": "R$39/mês", "en": "$9/month"},
        },
        "team": {
            "quota": "100000/month",
            "per_seat": True,
            "price": "$20",
            "quotas": {"exports": "20/day"},
        },
        "max": {"quota": "500000/month", "price": "$90"},
    },
    "packs": {
        "small": {"units": 10000, "price": {"pt": "R$19", "en": "$4"}},
        "files": {"units": 5, "quota": "exports"},
    },
}


def cards(page, section):
    return page.locator("section", has=page.get_by_role("heading", name=section)).locator("li")


def test_the_policys_texts_and_unit_follow_the_language(site):
    site.deploy(**METERED)
    main = site.open("/limite?plan=free").get_by_role("main")
    for text in ("All gone", "Free plan has 200 tokens a day", "$9/month", "Buy 10,000 tokens"):
        expect(main).to_contain_text(text)
    expect(cards(site.page, "Plans").nth(3)).to_contain_text("100,000 tokens a month per seat")
    expect(cards(site.page, "Plans").nth(3)).to_contain_text("20 exports a day per seat")
    expect(main).not_to_contain_text("request")

    site.page.get_by_role("link", name="Português").click()
    for text in ("Acabou", "200 fichas por dia", "R$39/mês", "R$19"):
        expect(main).to_contain_text(text)


def test_a_named_quota_is_answered_with_the_plans_and_packs_that_have_it(site):
    site.deploy(**METERED)
    page = site.open("/limite?plan=free&quota=exports")
    expect(heading(page)).to_have_text("This needs another plan")
    expect(page.locator("#summary")).to_contain_text("Team gives you 20 exports a day per seat")
    expect(page.get_by_role("link", name="Upgrade")).to_have_text(["Upgrade to Team"] * 2)
    expect(cards(page, "Buy credits").get_by_role("link")).to_have_text(["Buy 5 exports"])

    page.goto(f"{site.url}/limite?plan=team&quota=exports")
    expect(heading(page)).to_have_text("You have reached today's limit")  # not the main period
    expect(page.get_by_role("timer")).to_have_text("12 h 0 min")
    expect(next_step(page)).to_have_attribute("href", "/?step=checkout&pack=files")


def test_a_billing_month_ends_when_the_refusal_said(site):
    site.deploy(**METERED)
    page = site.open(f"/limite?plan=pro&reset={MIDNIGHT + 20 * 86_400}")
    expect(page.get_by_role("timer")).to_have_text("20 d 12 h")
    for unknown in ("", "&reset=9999999999"):
        page.goto(f"{site.url}/limite?plan=pro{unknown}")
        expect(page.get_by_text("Your quota renews on your billing date.")).to_be_visible()


@pytest.mark.parametrize(
    ("plan", "quota", "limit", "offered"),
    [
        ("free", None, None, ["pro", "team", "max"]),  # 200 a day is less than 50,000 a month
        ("team", None, None, ["max"]),
        ("team", None, 600_000, []),  # six seats
        ("pro", None, 200_000, ["max"]),
        ("anon", "exports", None, ["team"]),
        ("max", "exports", None, []),  # Team has them, and would be a step down
    ],
)
def test_only_a_plan_that_gives_more_is_offered(plan, quota, limit, offered):
    policy = make_policy(**METERED)
    offers = offers_for(policy, Holding(policy.plans[plan], quota, limit))
    assert [step.name for step in offers.plans] == offered


def test_labels_are_used_and_what_is_not_for_sale_is_not_offered(site):
    old = {"quota": "900/day", "price": "$1", "for_sale": False, "label": "Classic"}
    pro = {"label": {"en": "Plus", "pt": "Mais"}, "quotas": {"csv": "9/day"}}
    site.deploy(
        plans={"old": old, "pro": pro},
        quotas={"csv": {"label": {"en": "exports", "pt": "exportações"}}},
        packs={"old": {"plan": "old", "days": 7}, "csv": {"units": 5, "quota": "csv"}},
    )
    page = site.open("/limite?plan=free&quota=csv&lang=pt")
    expect(page.locator("#summary")).to_contain_text("Com o Mais, você tem 9 exportações por dia")
    expect(page.get_by_role("main")).to_contain_text("Comprar 5 exportações")
    assert "Classic" not in page.content()

    page.goto(f"{site.url}/limite?plan=old")
    expect(cards(page, "Plans").locator("h3")).to_have_text(["Guest", "Free", "Classic", "Plus"])


def test_a_plan_that_is_sold_only_by_time_is_the_next_step(site):
    packs = {"month": {"plan": "pro", "days": 30, "price": "R$39"}}
    site.deploy(plans={"pro": {"stripe_prices": []}}, packs=packs)
    page = site.open("/limite?plan=free")

    expect(page.locator("#summary")).to_contain_text("Pro gives you 5,000 requests a day")
    expect(next_step(page)).to_have_text("Buy 30 days of Pro")
    expect(next_step(page)).to_have_attribute("href", "/?step=checkout&pack=month")
    expect(page.locator("#credits")).to_have_count(0)
    page.goto(f"{site.url}/limite?plan=pro")  # more days would not lift this limit
    expect(page.get_by_role("main").get_by_role("link")).to_have_count(0)


@pytest.mark.parametrize(
    ("scheme", "language", "width"), [("light", "en", 1200), ("dark", "pt-BR", 320)]
)
def test_every_view_is_accessible_and_fits(site, new_page, scheme, language, width):
    site.deploy(**METERED | {"packs": METERED["packs"] | {"month": {"plan": "max", "days": 30}}})
    page = new_page(color_scheme=scheme, locale=language, viewport={"width": width, "height": 700})
    for query in ("plan=anon", "plan=pro&view=ready", "view=blocked", "reset=1000000000"):
        page.goto(f"{site.url}/limite?return_to=/app&{query}")
        assert violations(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") == width
