"""An operator at the console, in Chromium, over Redis and over DynamoDB."""

import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from tests.support.accessibility import violations
from tests.support.console import POLICY, statuses
from tests.support.loopback import loopback
from tierline.asgi import admin_app
from tierline_cli.local.http import HttpResponse, listen, serving

on_both_stores = pytest.mark.parametrize("store", ["redis_store", "dynamodb"], indirect=True)
on_memory = pytest.mark.parametrize("store", ["memory"], indirect=True)


@pytest.fixture
def limiter(deploy):
    return deploy(**POLICY)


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
    link(page, "Revoke ci").click()
    page.get_by_label("Reason").fill("It leaked")
    page.get_by_role("checkbox").check()
    page.get_by_role("button", name="Revoke the key").click()
    expect(page.get_by_role("status")).to_have_text("The key is revoked.")
    assert statuses(limiter, headers={"X-API-Key": key}) == [401]
    assert [url for url in urls if key in url] == []


@on_memory
@pytest.mark.parametrize(("width", "scheme"), [(320, "dark"), (1200, "light")])
def test_every_screen_fits_and_is_accessible(new_page, console, limiter, width, scheme):
    long_id = "W" * 70
    statuses(limiter, 4, user=long_id)
    limiter.accounts.create_key(f"user:{long_id}", "W" * 100)
    limiter.accounts.add_credits(f"user:{long_id}", 10**12)
    limiter.accounts.block(f"user:{long_id}", reason="W" * 500)
    limiter.accounts.block("ip:2001:db8::/32")
    page = new_page(viewport={"width": width, "height": 700}, color_scheme=scheme)
    callers = (f"/caller?id={name}" for name in (f"user:{long_id}", "ip:2001:db8::/48"))
    forms = (f"/change?action={action}&id=user:{long_id}" for action in ("block", "forget"))

    for path in ("/", "/blocks", "/nothing", *callers, *forms):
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
