"""The account page in Chromium."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.shop import PHONE_IN_THE_DARK, assert_is_sound, button, token
from tests.support import builders


@pytest.mark.parametrize("settings", [{}, PHONE_IN_THE_DARK], ids=["desktop", "phone"])
def test_it_shows_the_plan_each_quota_credits_packs_and_keys(shop, settings):
    shop.use("/api/search", 17)
    shop.use("/api/export", 5)
    shop.accounts.add_credits("user:ana", 1500)
    shop.accounts.create_key("user:ana", "<img src=x onerror=alert(1)>" + "w" * 70)
    page = shop.open(token("ana"), "?return_to=/app", **settings)

    requests, exports = page.locator(".quotas li").all()
    facts = ["Left 30", "Renews Tue, Jan 15, 9:00 PM GMT-3"]
    expect(requests.locator("dl div")).to_have_text(facts)
    expect(requests.get_by_role("progressbar")).to_have_js_property("position", 170 / 200)
    expect(exports).to_contain_text("Exports Used up 5 of 5 used")
    expect(page.locator("#credits .figure")).to_have_text("1,500 requests in credit")
    expect(page.locator(".plan")).to_contain_text("Pro 5,000 requests a day · $9/month")
    expect(page.locator(".key strong")).to_contain_text("<img src=x")
    links = [page.get_by_role("link", name=name) for name in ("Upgrade to Pro", "Buy 1,000")]
    assert [link.get_attribute("href") for link in links] == [
        "/checkout?plan=pro&return_to=%2Fapp",
        "/checkout?pack=small&return_to=%2Fapp",
    ]
    assert_is_sound(page)


def test_a_new_key_is_shown_once_and_copied(shop):
    page = shop.open(token("ana"), permissions=["clipboard-read", "clipboard-write"])
    page.get_by_label("Name for a new key").fill("ci")
    page.evaluate("const f = document.forms[0]; f.requestSubmit(); f.requestSubmit()")

    button(page, "Copy").click()
    expect(page.get_by_text("Copied.")).to_be_visible()
    key = page.evaluate("navigator.clipboard.readText()")
    assert shop.status_with(key) == 200
    assert_is_sound(page)

    button(page, "Done").click()
    expect(page.locator(".key strong")).to_have_text(["ci"])
    expect(page.get_by_role("heading", name="API keys")).to_be_focused()
    assert key not in page.content()
    assert len(shop.accounts.keys("user:ana")) == 1


def test_without_a_clipboard_the_key_is_selected(shop):
    page = shop.open(token("ana"))
    page.evaluate("delete Navigator.prototype.clipboard")
    button(page, "Create key").click()
    button(page, "Copy").click()

    expect(page.get_by_text("The key is selected")).to_be_visible()
    assert shop.status_with(page.evaluate("getSelection().toString()")) == 200


def test_revoking_asks_first_and_survives_an_outage(shop, outage):
    key = shop.accounts.create_key("user:ana", "ci").key
    page = shop.open(token("ana"), **PHONE_IN_THE_DARK)
    button(page, "Revoke ci").click()
    page.keyboard.press("Enter")  # the safe choice has the focus
    expect(button(page, "Revoke ci")).to_be_focused()
    assert shop.status_with(key) == 200

    end = outage()
    button(page, "Revoke ci").click()
    button(page, "Revoke").click()
    expect(page.get_by_role("dialog").get_by_text("the key may still work")).to_be_visible()
    assert_is_sound(page)

    end()
    button(page, "Revoke").click()
    expect(page.get_by_text("The key “ci” was revoked.")).to_be_visible()
    expect(page.get_by_text("There are no keys yet.")).to_be_visible()
    assert shop.status_with(key) == 401


def test_a_key_that_could_not_be_made_keeps_its_name_for_the_next_try(shop):
    page = shop.open(token("ana"))
    page.route("**/keys?*", lambda route: route.abort(), times=1)
    page.get_by_label("Name for a new key").fill("ci")
    page.keyboard.press("Enter")
    expect(page.locator("#messages").get_by_text("new key could not be confirmed")).to_be_visible()

    page.keyboard.press("Enter")
    expect(page.locator(".key strong")).to_have_text(["ci"])


def test_a_sign_in_that_ends_while_the_page_is_open(shop, clock):
    page = shop.open(token("ana", exp=clock() + 60))
    clock.advance(3600)
    button(page, "Create key").click()

    expect(page.locator("#messages").get_by_text("nothing was changed. Sign in")).to_be_visible()
    expect(page.locator(".lead")).to_contain_text("no longer valid")
    expect(page.get_by_role("main").get_by_role("link", name="Sign in")).to_be_visible()


def test_a_guest_sees_their_use_and_the_way_in(shop):
    page = shop.open(**PHONE_IN_THE_DARK)

    expect(page.get_by_role("link", name="Sign in")).to_have_attribute("href", "/signin")
    expect(page.locator(".quotas li")).to_contain_text(["0 of 50 used"])
    expect(page.locator("form, .packs")).to_have_count(0)
    assert_is_sound(page)


def test_only_a_manager_sees_an_organisations_keys(shop):
    shop.accounts.create_key("org:acme", "billing-robot")

    member = shop.open(token("bia", org_id="acme"))
    expect(member.get_by_text("Only a manager")).to_be_visible()
    assert "billing-robot" not in member.content()
    manager = shop.open(token("ana", org_id="acme", org_role="admin"))
    expect(manager.locator(".key")).to_contain_text("billing-robot")


def test_a_blocked_account_is_sold_nothing_and_not_told_why(shop, clock):
    shop.accounts.create_key("user:ana", "ci")
    shop.accounts.block("user:ana", builders.moment(clock.now) + timedelta(days=1), "scraping")
    page = shop.open(token("ana"))

    expect(page.locator(".hero .notice")).to_contain_text(
        "The suspension ends Wed, Jan 16, 9:00 AM"
    )
    expect(page.locator("main a:not([download]), form")).to_have_count(0)
    expect(button(page, "Revoke ci")).to_be_visible()
    assert "scraping" not in page.content()
    assert_is_sound(page)


def test_a_site_without_the_cookie_passes_the_token_in_the_fragment(shop):
    page = shop.open(rest=f"#token={token('ana', name='Ana Lima')}")
    expect(page.locator(".lead")).to_have_text("You are signed in as Ana Lima.")
    assert page.url == f"{shop.url}/tierline/account"

    page.get_by_role("link", name="Português").click()
    page.get_by_role("link", name="Assinar o Pro").click()
    shop.accounts.set_plan("user:ana", "pro")
    page.go_back()
    expect(page.locator(".quotas li").first).to_contain_text("0 de 5.000 utilizados")
    expect(page.locator(".packs")).to_contain_text("R$19")
    button(page, "Criar chave").click()
    expect(page.locator(".key")).to_contain_text("Criada em 15 de jan. de 2030")


def test_a_link_cannot_take_a_customer_out_of_their_own_account(shop):
    page = shop.open(token("ana"), f"#token={token('mallory')}")
    button(page, "Create key").click()
    expect(page.locator(".key")).to_have_count(1)

    assert [len(shop.accounts.keys(f"user:{who}")) for who in ("ana", "mallory")] == [1, 0]


@pytest.mark.parametrize("is_by_cookie", [True, False])
def test_a_store_that_is_down_gives_a_page_that_says_so(shop, outage, is_by_cookie):
    end = outage()
    page = shop.open(token("ana")) if is_by_cookie else shop.open(rest=f"#token={token('ana')}")
    expect(page.locator("h1")).to_have_text("Your account could not be loaded")
    assert "redis.internal" not in page.content()
    assert_is_sound(page)

    end()
    button(page, "Try again").click()
    expect(page.locator("h1")).to_have_text("Your account")
