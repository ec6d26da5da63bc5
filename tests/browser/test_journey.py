"""The ways back through the demo: Back, a reload, a new tab and a change of language."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser.demo import heading, press, search, sign_in, usage, use_up_the_quota
from tests.support.accessibility import violations
from tests.support.servers import ROOT
from tierline.policy import load_policy


@pytest.fixture
def page(customer):
    return customer


def test_back_after_paying_takes_no_second_payment(page):
    use_up_the_quota(page)
    search(page, "padaria")
    page.get_by_role("link", name="Upgrade to Max").click()
    press(page, "Pay and carry on")
    expect(page.locator("#found")).to_have_text("5 companies for “padaria”")
    expect(page.get_by_role("searchbox")).to_be_focused()

    page.go_back()
    expect(heading(page)).to_have_text("You are no longer at your limit")
    expect(page.get_by_role("link", name="Upgrade")).to_have_count(0)


def test_checkout_neither_sells_a_plan_twice_nor_downgrades(dev, page):
    def buy(plan):
        return page.request.post(f"{dev.url}/api/checkout", data={"plan": plan}).status

    assert [buy("max"), buy("max"), buy("pro")] == [200, 409, 409]
    page.goto(f"{dev.url}/?step=checkout&plan=pro")
    expect(page.locator("#news")).to_contain_text("You already have that plan or a larger one")
    expect(page.get_by_role("button", name="Pay")).to_be_hidden()
    assert usage(page)["plan"] == "max"


def test_portuguese_chosen_on_the_limit_page_lasts_through_sign_up(dev, guest):
    guest.goto(f"{dev.url}/limite?plan=anon")
    expect(heading(guest)).to_have_text("You are no longer at your limit")
    guest.get_by_role("link", name="Português").click()
    guest.get_by_role("link", name="Criar conta").click()
    expect(heading(guest)).to_have_text("Entre ou crie sua conta")

    press(guest, "English")
    expect(heading(guest)).to_have_text("Sign in or sign up")


def test_a_customer_is_signed_in_in_a_new_tab(dev, page):
    tab = page.context.new_page()
    tab.goto(dev.url)
    expect(tab.locator("#user")).to_have_text(page.locator("#user").inner_text())
    expect(tab.locator("#plan")).to_have_text("Free")


def test_a_guest_can_sign_in_from_the_limit_page(dev, guest):
    guest.goto(f"{dev.url}/limite?return_to=/?q=livraria")
    guest.get_by_role("link", name="Sign in").click()
    guest.get_by_label("User name").fill("returning")
    press(guest, "Continue")
    expect(guest.locator("#found")).to_have_text("5 companies for “livraria”")


def test_only_a_search_that_is_asked_for_is_spent(page):
    for nothing in ("", "  "):
        search(page, nothing)
    page.get_by_role("searchbox").fill("Recife")
    page.get_by_role("button", name="Search", exact=True).dblclick()
    expect(page.locator("#found")).to_have_text("5 companies for “Recife”")
    # The second click of a slower double click, after the first has been answered.
    page.get_by_role("button", name="Search", exact=True).dispatch_event("click", {"detail": 2})

    page.reload()
    expect(page.locator("#found")).to_have_text("5 companies for “Recife”")
    press(page, "Português")
    expect(page.locator("#found")).to_have_text("5 empresas para “Recife”")
    assert usage(page)["used"] == 1


def test_results_are_not_bought_again_by_another_tab_or_a_way_back(page):
    search(page, "Recife")
    expect(page.locator("#found")).to_have_text("5 companies for “Recife”")
    tab = page.context.new_page()
    tab.goto(page.url)
    expect(tab.locator("#found")).to_have_text("5 companies for “Recife”")

    page.get_by_role("link", name="Your account").click()
    page.get_by_role("link", name="Go back").click()
    expect(page.locator("#found")).to_have_text("5 companies for “Recife”")
    search(page, "padaria")
    expect(page.locator("#found")).to_have_text("5 companies for “padaria”")
    page.go_back()
    page.go_back()
    expect(page.locator("#found")).to_have_text("5 companies for “Recife”")
    assert usage(page)["used"] == 2


def test_signing_in_keeps_a_guests_results_and_spends_nothing(guest):
    search(guest, "Recife")
    expect(guest.locator("#found")).to_have_text("5 companies for “Recife”")
    sign_in(guest, "was a guest")
    expect(guest.get_by_role("searchbox")).to_be_focused()
    expect(guest.locator("#results li")).to_have_count(5)
    assert usage(guest)["used"] == 0


def test_a_change_of_language_at_the_limit_stays_on_the_page(page):
    use_up_the_quota(page)
    search(page, "padaria")
    expect(heading(page)).to_have_text("You have reached today's limit")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("padaria")
    with page.expect_response("**/tierline/keys?*"), page.expect_navigation():
        press(page, "Português")

    expect(page.locator("#count")).to_have_text("0 de 3 restantes")
    assert [url for url in requests if "/api/search" in url] == []


def test_a_checkout_that_was_paid_elsewhere_gives_way(dev, page):
    page.goto(f"{dev.url}/?step=checkout&plan=pro")
    expect(heading(page)).to_have_text("Upgrade your plan")
    assert page.request.post(f"{dev.url}/api/checkout", data={"plan": "pro"}).ok
    press(page, "Pay and carry on")

    expect(page.locator("#news")).to_contain_text("You already have that plan or a larger one")
    expect(page.get_by_role("button", name="Pay")).to_be_hidden()
    expect(page.locator("#problem")).to_be_empty()


def test_the_sign_in_form_is_in_the_history(guest):
    press(guest, "Sign in")
    guest.go_back()
    expect(heading(guest)).to_have_text("Find any company in seconds")
    guest.go_forward()
    expect(guest.get_by_label("User name")).to_be_focused()
    press(guest, "Not now")
    expect(guest.get_by_role("searchbox")).to_be_focused()


def test_focus_is_kept_and_nothing_of_a_user_stays_after_sign_out(page):
    expect(page.get_by_role("searchbox")).to_be_focused()
    search(page, "Recife")
    press(page, "Create key")
    expect(page.locator("#results li")).to_have_count(5)
    expect(page.locator("#key-list li")).to_have_count(1)

    press(page, "Sign out")
    expect(page.get_by_role("button", name="Sign in", exact=True)).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(page.locator("#results li, #key-list li")).to_have_count(0)
    assert "lupa_" not in page.content()
    assert usage(page)["plan"] == "anon"


def test_a_pack_lets_a_customer_carry_on_with_no_banner(page):
    use_up_the_quota(page)
    search(page, "padaria")
    page.get_by_role("link", name="Buy 100 requests").click()
    page.get_by_role("button", name="Pay and carry on").dblclick()

    expect(page.locator("#found")).to_have_text("5 companies for “padaria”")
    expect(page.locator("#credits")).to_have_text("Credits: 99")
    expect(page.locator("[part~=banner]")).to_be_hidden()


def test_a_key_works_until_it_is_revoked(dev, page):
    page.get_by_label("Name for a new key").fill("<b>ci</b>")
    press(page, "Create key")
    expect(page.locator("#new-key")).to_be_focused()
    _, header, _, url, _ = page.locator("#new-key code").inner_text().split("'")
    headers = dict([header.split(": ")])
    assert httpx.get(url, headers=headers, timeout=30).headers["X-RateLimit-Remaining"] == "2"

    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Revoke <b>ci</b>")
    expect(page.locator("#new-key")).to_be_hidden()
    assert httpx.get(url, headers=headers, timeout=30).status_code == 401


def test_the_account_page_is_a_link_away(page):
    page.get_by_role("link", name="Your account").click()
    expect(heading(page)).to_have_text("Your account")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_view_is_accessible(page, scheme):
    page.emulate_media(color_scheme=scheme)
    search(page, "Recife")
    press(page, "Create key")
    expect(page.locator("#key-list li")).to_have_count(1)
    expect(page.locator("#results")).to_be_visible()
    assert violations(page) == []
    page.get_by_role("button", name="Buy 100 requests").click()
    assert violations(page) == []
    press(page, "Sign out")
    press(page, "Sign in")
    assert violations(page) == []


def test_make_demo_adds_keys_and_a_pack_to_the_shipped_plans():
    demo, shipped = (
        load_policy(ROOT / f"{f}/tierline.toml") for f in ("web/demo", "layers/policy")
    )
    assert demo.plans == shipped.plans
    assert (bool(demo.keys), bool(demo.packs), shipped.keys, shipped.packs) == (
        True,
        True,
        None,
        {},
    )
