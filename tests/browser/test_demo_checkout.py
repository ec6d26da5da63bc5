"""The demo sells only what is of use, once, and says what is happening."""

import os
import shlex

import pytest
from playwright.sync_api import expect

from tests.browser.demo import POLICY, heading, press, search, usage, use_up_the_quota
from tests.browser.shop import come_back, token
from tests.support.accessibility import violations
from tests.support.builders import make_policy
from tierline import Limiter
from tierline.stores import open_store


@pytest.fixture
def page(customer):
    return customer


@pytest.fixture
def accounts(dev, clock, monkeypatch):
    for line in dev.settings_file.read_text().splitlines():
        monkeypatch.setenv(*shlex.split(line)[1].split("=", 1))
    store = open_store(os.environ["TIERLINE_STORE"], timeout=30)
    return Limiter(make_policy(**POLICY), store, clock=clock).accounts


@pytest.fixture
def buy(dev, page):
    return lambda **order: page.request.post(f"{dev.url}/api/checkout", data=order).status


def set_token(page, value):
    page.context.add_cookies([{"name": "token", "value": value, "url": page.url}])


def packs(page):
    return page.locator("#packs button")


def test_a_plan_given_by_hand_is_sold_credits_but_no_plan(dev, page, accounts, buy):
    accounts.set_plan(usage(page)["caller"], "free", limit=1)
    page.goto(f"{dev.url}/?step=checkout&plan=pro")

    expect(page.locator("#news")).to_contain_text("Your plan was set up for you")
    expect(packs(page)).to_have_text(["Buy 100 requests · R$9"])
    assert [buy(plan="pro"), buy(pack="week"), buy(pack="small")] == [409, 409, 200]


def test_someone_who_is_blocked_is_sold_nothing(page, accounts, buy):
    press(page, "Buy 100 requests · R$9")
    accounts.block(usage(page)["caller"])
    press(page, "Pay and carry on")

    expect(page.locator("#news")).to_contain_text("so you cannot buy anything now")
    expect(packs(page)).to_have_count(0)
    assert (buy(plan="pro"), usage(page)["credits"]) == (409, 0)


def test_a_plan_that_is_not_for_sale_cannot_be_bought(dev, page, buy):
    page.goto(f"{dev.url}/?step=checkout&plan=old")
    expect(page.locator("#news")).to_have_text("That plan is not for sale.")
    assert (buy(plan="old"), buy(), usage(page)["plan"]) == (400, 200, "max")


def test_a_member_buys_for_the_team(page, accounts):
    set_token(page, token("member", org_id="bakers"))
    come_back(page)
    expect(page.locator("#user")).to_have_text("bakers")
    press(page, "Buy 100 requests · R$9")
    press(page, "Pay and carry on")

    expect(page.locator("#news")).to_have_text("Your payment went through.")
    expect(page.locator("#keys")).to_be_hidden()
    expect(page.locator("#problem")).to_be_empty()
    assert [accounts.usage(name).credits for name in ("org:bakers", "user:member")] == [100, 0]


def test_an_order_is_not_paid_for_whoever_signed_in_meanwhile(page):
    press(page, "Buy 100 requests · R$9")
    set_token(page, token("newcomer"))
    press(page, "Pay and carry on")

    expect(page.locator("#user")).to_have_text("newcomer")
    expect(page.locator("#problem")).to_contain_text("so nothing was done")
    assert usage(page)["credits"] == 0


def test_time_on_a_plan_is_bought_and_extended(page, clock):
    for _ in range(2):
        press(page, "Buy 7 days of Pro")
        press(page, "Pay and carry on")
        expect(page.locator("#news")).to_have_text("Your payment went through.")

    expect(page.locator("#plan")).to_have_text("Pro")
    assert round((usage(page)["until"] - clock()) / 86_400) == 14


def test_a_lost_answer_and_a_reload_buy_one_pack(page):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route("**/api/checkout", lose_the_answer, times=1)
    press(page, "Buy 100 requests · R$9")
    press(page, "Pay and carry on")
    expect(page.get_by_text("you will not be charged twice")).to_be_visible()
    page.reload()
    expect(page.get_by_text("you will not be charged twice")).to_be_visible()
    assert violations(page) == []
    press(page, "Pay and carry on")

    expect(page.locator("#news")).to_have_text("Your payment went through.")
    assert usage(page)["credits"] == 100


def test_a_slow_payment_shows_progress_and_no_way_out(page):
    held = []
    page.route("**/api/checkout", lambda route: held.append(route))
    press(page, "Buy 100 requests · R$9")
    with page.expect_request("**/api/checkout"):
        press(page, "Pay and carry on")
    expect(page.locator("#checkout button:visible")).to_have_text(["Paying…"])

    held[0].fulfill(status=503, json={"detail": "In English"})
    expect(page.locator("#checkout button:visible")).to_have_text(["Pay and carry on", "Not now"])
    expect(page.locator("#problem")).to_have_text("That did not work. Try again in a moment.")


def test_the_banners_sign_in_opens_the_form_after_a_session_has_expired(page):
    set_token(page, token("ana", exp=1))
    search(page, "Recife")
    expect(page.locator("#results li")).to_have_count(5)
    expect(page.locator("#user")).to_be_hidden()

    page.locator("[part~=banner]").get_by_role("button", name="Sign in").click()
    expect(page.get_by_label("User name")).to_be_focused()


def test_the_waiting_search_and_the_language_last_through_see_plans(page):
    use_up_the_quota(page)
    page.get_by_role("searchbox").fill("padaria")
    page.get_by_role("link", name="See plans").click()
    page.get_by_role("link", name="Português").click()
    page.get_by_role("link", name="Assinar o Pro").first.click()
    press(page, "Pagar e continuar")

    expect(page.locator("#found")).to_have_text("5 empresas para “padaria”")


def test_portuguese_chosen_on_the_limit_page_lasts_through_voltar(page):
    page.get_by_role("link", name="See plans").click()
    page.get_by_role("link", name="Português").click()
    page.get_by_role("link", name="Voltar").click()
    expect(heading(page)).to_have_text("Ache qualquer empresa em segundos")


def test_on_the_smallest_phone_the_count_and_the_buttons_are_in_sight(page):
    page.set_viewport_size({"width": 320, "height": 568})
    search(page, "Recife")
    expect(page.locator("#in-brief")).to_have_text("2 of 3 left")
    expect(page.locator("#in-brief")).to_be_in_viewport(ratio=1)
    count, banner = (page.locator(each).bounding_box() for each in ("#in-brief", "[part~=banner]"))
    assert count["y"] + count["height"] < banner["y"]

    press(page, "Buy 100 requests · R$9")
    expect(page.locator("[part~=banner]")).to_be_hidden()


def test_a_search_in_another_script_matches_only_what_has_it(page):
    for query, count in (("東京", 0), ("Москва", 0), ("FARMACIA", 5)):
        search(page, query)
        expect(page.locator("#found")).to_have_text(f"{count} companies for “{query}”")
