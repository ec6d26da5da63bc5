"""An operator at the console, in Chromium, over Redis and over DynamoDB."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from tests.support.accessibility import violations
from tests.support.console import POLICY, statuses
from tests.support.loopback import loopback
from tierline.accounts.callback import CallbackSource
from tierline.asgi import admin_app
from tierline.errors import StoreUnavailable
from tierline_cli.local.http import HttpResponse, listen, serving

on_both_stores = pytest.mark.parametrize("store", ["redis_store", "dynamodb"], indirect=True)
on_memory = pytest.mark.parametrize("store", ["memory"], indirect=True)


@pytest.fixture
def limiter(deploy, request):
    return deploy(**POLICY, **getattr(request, "param", {}))


@pytest.fixture
def console(limiter):
    app = Starlette(routes=[Mount("/admin", admin_app(limiter, authorize=lambda request: "ana"))])
    with serving(app, listen()) as url:
        yield f"{url}/admin"


def link(page, name):
    return page.get_by_role("link", name=name).first


def heading(page, name):
    return page.get_by_role("heading", name=name)


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")


@on_both_stores
def test_i_paid_and_still_get_429(new_page, console, limiter):
    assert statuses(limiter, 4, user="marina")[-1] == 429
    page = new_page()
    page.goto(console)
    link(page, "user:marina").click()
    expect(heading(page, "No payment for a plan is on record")).to_be_visible()
    assert violations(page) == []

    link(page, "Give a plan").click()
    page.get_by_label("Plan", exact=True).select_option("pro")
    page.get_by_label("A limit of its own").fill("lots")
    page.get_by_label("Reason").fill("Paid by bank transfer")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was changed")
    expect(page.get_by_label("A limit of its own")).to_be_focused()
    assert violations(page) == []

    page.get_by_label("A limit of its own").fill("")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("The plan is set.")
    assert statuses(limiter, user="marina") == [200]
    page.wait_for_url("**/caller?id=user:marina")
    page.reload()
    expect(page.get_by_role("status")).to_have_count(0)
    expect(page.locator("#changes li")).to_contain_text(["ana: set the plan pro"])


@on_both_stores
def test_a_key_is_made_once_copied_found_and_revoked(new_page, console, limiter):
    page = new_page(permissions=["clipboard-read", "clipboard-write"])
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(f"{console}/caller?id=org:acme")
    link(page, "Create a key").click()
    page.get_by_label("Name").fill("ci")
    page.get_by_label("Reason").fill("ticket 7")
    page.get_by_role("button", name="Create a key").dblclick()
    page.get_by_role("button", name="Copy the key").click()
    expect(page.get_by_role("status")).to_have_text("Copied.")
    key = page.evaluate("navigator.clipboard.readText()")
    assert violations(page) == []

    page.reload()
    expect(heading(page, "API keys")).to_be_visible()
    assert (len(limiter.accounts.keys("org:acme")), key in page.content()) == (1, False)

    page.goto(f"{console}/blocks")
    search(page, key)
    expect(page.get_by_role("status")).to_contain_text("That key is live. It is ci")
    link(page, "Revoke ci").click()
    page.get_by_label("Reason").fill("It leaked")
    page.get_by_role("checkbox").check()
    page.get_by_role("button", name="Revoke the key").click()
    expect(page.get_by_role("status")).to_have_text("The key is revoked.")
    assert statuses(limiter, headers={"X-API-Key": key}) == [401]
    search(page, key)
    expect(page.get_by_role("status")).to_contain_text("That key was revoked")
    assert [url for url in urls if key in url] == []


@on_memory
def test_a_form_whose_write_failed_is_sent_again(new_page, console, limiter, store, monkeypatch):
    def fail(_steps):
        raise StoreUnavailable("timed out")

    page = new_page()
    page.goto(f"{console}/change?action=add-credits&id=user:42")
    page.get_by_label("Credits").fill("500")
    page.get_by_label("Reason").fill("ticket 7")
    with monkeypatch.context() as outage:
        outage.setattr(store, "write", fail)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("Send this form again")
    assert violations(page) == []

    page.get_by_role("button", name="Add credits").click()
    expect(page.get_by_role("status")).to_have_text("The credits are added.")
    assert limiter.accounts.usage("user:42").credits == 500


@on_memory
def test_a_date_is_extended_and_the_limit_stays(new_page, console, limiter):
    limiter.accounts.set_plan("user:42", "pro", datetime(2030, 2, 1, 8, 30, 5, tzinfo=UTC), 12000)
    page = new_page()
    page.goto(f"{console}/caller?id=user:42")
    link(page, "Give a plan").click()
    expect(page.get_by_label("Until")).to_have_value("2030-02-01T08:30:05")
    page.get_by_label("Until").fill("2030-03-01T00:00")
    page.get_by_label("Reason").fill("Paid for another month")
    page.keyboard.press("Enter")

    expect(page.get_by_role("status")).to_have_text("The plan is set.")
    usage = limiter.accounts.usage("user:42")
    assert (usage.limit, usage.until) == (12000, datetime(2030, 3, 1, tzinfo=UTC).timestamp())


@on_memory
@pytest.mark.parametrize("limiter", [{"source": CallbackSource(lambda _: None)}], indirect=True)
def test_today_leads_to_a_long_id_and_to_a_block_that_refuses_it(new_page, console, limiter):
    page = new_page()
    page.goto(console)
    expect(page.get_by_text("No use has been counted")).to_be_visible()
    statuses(limiter, 3, user="x" * 100)
    statuses(limiter)
    search(page, "203.0.113.0/24")
    page.get_by_role("link", name="Block", exact=True).click()
    expect(page.get_by_text("also those of customers who are signed in")).to_be_visible()
    page.get_by_label("Reason").fill("A scraper")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("The block is in place.")

    link(page, "Today").click()
    expect(page.get_by_role("rowheader", name="ip:203.0.113.7 blocked")).to_be_visible()
    link(page, "user:xxx").click()
    expect(heading(page, "Your app's plan_for gives it no paid plan")).to_be_visible()
    expect(heading(page, "A blocked address refuses customers too")).to_be_visible()
    assert violations(page) == []


@on_memory
def test_the_books_are_filtered_paged_and_downloaded(new_page, console, limiter):
    def downloaded():
        with page.expect_download() as download:
            link(page, "Download as CSV").click()
        return download.value.path().read_text("utf-8-sig").splitlines()

    for number in range(60):
        statuses(limiter, 3 if number < 55 else 1, user=f"{number:02}")
    page = new_page()
    page.goto(console)
    link(page, "Accounts").click()
    page.get_by_label("% used, at least").fill("80")
    page.keyboard.press("Enter")
    expect(heading(page, "Accounts 1 to 50 of 55")).to_be_visible()
    link(page, "Next").click()
    expect(heading(page, "Accounts 51 to 55 of 55")).to_be_visible()
    assert (len(downloaded()), violations(page)) == (56, [])

    link(page, "user:54").click()
    link(page, "See the history").click()
    assert downloaded()[1].endswith('"/api/search","","54","",3,3')
    link(page, "Statements").click()
    assert len(downloaded()) == 61


@on_memory
@pytest.mark.parametrize(("width", "scheme"), [(320, "dark"), (1200, "light")])
def test_every_screen_fits_and_is_accessible(new_page, console, limiter, width, scheme):
    long_id = "W" * 70
    key = limiter.accounts.create_key(f"user:{long_id}", "W" * 100).key
    statuses(limiter, 4, headers={"X-API-Key": key})
    limiter.accounts.add_credits(f"user:{long_id}", 10**12)
    limiter.accounts.block(f"user:{long_id}", reason="W" * 500)
    limiter.accounts.block("ip:2001:db8::/32")
    page = new_page(viewport={"width": width, "height": 700}, color_scheme=scheme)
    callers = (f"/caller?id={name}" for name in (f"user:{long_id}", "ip:2001:db8::/48"))
    forms = (f"/change?action={action}&id=user:{long_id}" for action in ("block", "forget"))

    books = ("/accounts", "/statements", f"/history?id=user:{long_id}")

    for path in ("/", "/blocks", "/nothing", *books, *callers, *forms):
        page.goto(console + path)
        assert (path, violations(page)) == (path, [])
        assert (path, page.evaluate("document.documentElement.scrollWidth")) == (path, width)


@on_memory
def test_another_site_can_neither_send_a_form_nor_frame_a_page(new_page, console, limiter, faults):
    other = f"""
        <iframe src="{console}/"></iframe>
        <form method="post" action="{console}/change?action=block&id=user:42">
        <input name="serial" value="1"><input name="reason" value="for fun"><button>Go</button>
        </form>"""
    page = new_page()
    with loopback(
        lambda _: HttpResponse(200, {"Content-Type": "text/html"}, other.encode())
    ) as url:
        page.goto(url)
        assert "tierline" not in page.frames[1].title()
        page.get_by_role("button").click()

    expect(heading(page, "This form was refused")).to_be_visible()
    assert not limiter.accounts.usage("user:42").blocked
    faults.clear()  # the browser's word that it refused the frame
