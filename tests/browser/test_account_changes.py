"""The account page stays true in a second tab, after a delay and after a failure."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.shop import PHONE_IN_THE_DARK, assert_is_sound, button, come_back, token
from tests.support.builders import moment

ACME = token("ana", org_id="acme", org_role="admin")


def message(page):
    return page.locator("#messages p:visible")


@pytest.mark.parametrize("other", [token("bia"), ACME], ids=["user", "organisation"])
def test_a_tab_does_not_act_for_an_account_that_it_does_not_show(shop, other):
    key = shop.accounts.create_key("user:ana", "ci").key
    revoking, creating = shop.open(token("ana")), shop.open(token("ana"))
    for page in (revoking, creating):
        shop.sign_in(page, other)
    button(revoking, "Revoke ci").click()
    button(revoking, "Revoke").click()
    button(creating, "Create key").click()

    for page in (revoking, creating):
        expect(message(page)).to_contain_text("Nothing was changed, because you are no longer in")
        expect(page.get_by_text("There are no keys yet.")).to_be_visible()
        expect(page.get_by_role("dialog")).to_have_count(0)
    assert shop.status_with(key) == 200
    assert shop.accounts.keys("user:bia") == shop.accounts.keys("org:acme") == []
    assert_is_sound(revoking)


def test_a_new_key_outlasts_its_sign_in_but_is_not_shown_to_the_next_account(shop):
    page = shop.open(token("ana"))
    button(page, "Create key").click()
    expect(page.locator(".key")).to_have_count(1)
    page.context.clear_cookies()
    come_back(page)
    expect(page.locator("h1")).to_have_text("You are not signed in")
    expect(page.get_by_role("dialog")).to_contain_text("acme_")

    shop.sign_in(page, token("bia"))
    come_back(page)
    expect(page.locator("#new-key code")).to_be_empty()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_revocation_in_doubt_can_be_sent_again_though_the_key_has_left_the_list(shop):
    made, held = shop.accounts.create_key("user:ana", "ci"), []
    page = shop.open(token("ana"))
    page.route("**/keys/*", lambda route: held.append(route), times=1)
    button(page, "Revoke ci").click()
    button(page, "Revoke").click()
    button(page, "Cancel").click()
    shop.accounts.revoke_key("user:ana", made.id)
    held[0].fulfill(status=503)

    expect(page.get_by_role("dialog").get_by_text("the key may still work")).to_be_visible()
    button(page, "Revoke").click()
    expect(message(page)).to_have_text("The key “ci” was revoked.")


def test_an_id_with_any_characters_is_its_own_account(shop):
    page = shop.open(token("auth0|a+b c&d#é%41"))
    button(page, "Create key").click()
    expect(page.locator(".key")).to_have_count(1)


def test_a_404_is_not_taken_for_a_revoked_key_unless_the_key_is_gone(shop):
    made = shop.accounts.create_key("user:ana", "$& {name}")
    page = shop.open(token("ana"))
    page.route("**/keys/*", lambda route: route.fulfill(status=404), times=1)
    button(page, "Revoke $& {name}").click()
    button(page, "Revoke").click()
    expect(page.get_by_role("dialog").get_by_text("the key may still work")).to_be_visible()

    shop.accounts.revoke_key("user:ana", made.id)
    button(page, "Revoke").click()
    expect(message(page)).to_have_text("The key “$& {name}” was revoked.")


@pytest.mark.parametrize(("first", "second"), [("Revoke ci", "Revoke"), ("Create key", "Done")])
def test_the_second_tap_of_a_double_tap_lands_on_nothing(shop, clock, first, second):
    key = shop.accounts.create_key("user:ana", "ci").key
    page = shop.open(token("ana"), has_touch=True, **PHONE_IN_THE_DARK)
    page.clock.install(time=clock())
    page.clock.pause_at(clock() + 60)
    button(page, first).tap()
    button(page, second).tap(force=True)
    expect(page.get_by_role("dialog")).to_be_visible()
    assert page.locator("dialog [aria-disabled]").count() == 0
    assert shop.status_with(key) == 200

    page.clock.run_for(1000)
    button(page, second).tap()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_return_to_the_tab_brings_new_figures_and_loses_nothing(shop):
    page = shop.open(token("ana"))
    button(page, "Create key").click()
    secret = page.get_by_role("dialog").locator("code").inner_text()
    shop.status_with(secret)
    come_back(page)
    expect(page.locator(".quotas li").first).to_contain_text("10 of 200 used")
    expect(page.get_by_role("dialog")).to_contain_text(secret)

    button(page, "Done").click()
    page.get_by_label("Name for a new key").fill("half a na")
    shop.accounts.add_credits("user:ana", 5)
    shop.accounts.create_key("user:ana", "from elsewhere")
    come_back(page)
    expect(page.locator("#credits .figure")).to_have_text("5 requests in credit")
    expect(page.locator(".key")).to_have_count(2)
    expect(page.get_by_label("Name for a new key")).to_have_value("half a na")
    expect(page.get_by_label("Name for a new key")).to_be_focused()


def test_a_return_to_the_tab_shows_who_is_signed_in_now(shop):
    shop.accounts.create_key("user:ana", "ci")
    page = shop.open(token("ana"))
    shop.sign_in(page, token("bia", email="bia@example.com"))
    come_back(page)
    expect(message(page)).to_contain_text("The sign-in was changed in another tab")
    expect(page.locator(".lead")).to_have_text("You are signed in as bia@example.com.")
    expect(page.locator(".key")).to_have_count(0)

    page.context.clear_cookies()
    come_back(page)
    expect(page.get_by_role("main").get_by_role("link", name="Sign in")).to_be_visible()
    expect(message(page)).to_have_count(0)


def test_figures_that_cannot_be_renewed_are_said_to_be_old(shop, outage):
    page = shop.open(token("ana"), "?lang=pt", **PHONE_IN_THE_DARK)
    end = outage()
    come_back(page)
    expect(message(page)).to_contain_text("os dados podem estar antigos")
    expect(page.locator(".quotas h3")).to_have_text(["Consultas", "Exportações"])
    assert_is_sound(page)

    end()
    button(page, "Tentar de novo").click()
    expect(message(page)).to_have_count(0)


def test_an_open_page_notices_that_the_plan_has_ended(shop, clock):
    shop.accounts.set_plan("user:ana", "pro", moment(clock.now) + timedelta(hours=1))
    page = shop.open(token("ana"))
    page.clock.install(time=clock())
    page.reload()
    expect(page.locator(".plan .figure")).to_have_text("Pro")

    clock.advance(3602)
    page.clock.fast_forward(3_602_000)
    expect(page.locator(".plan .figure")).to_have_text("Free")


def test_a_refusal_is_explained_in_the_pages_language(shop):
    page = shop.open(token("ana"), "?lang=pt")
    for _ in range(25):
        shop.accounts.create_key("user:ana")
    button(page, "Criar chave").click()

    expect(message(page)).to_contain_text("Nenhuma chave foi criada")
    expect(page.get_by_text("Uma conta pode ter até 25 chaves")).to_be_visible()
