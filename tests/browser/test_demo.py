"""The demo page of `tierline dev`, over the real handlers."""

import pytest
from playwright.sync_api import expect

from tests.support.builders import bearer, make_policy, policy_text
from tests.support.servers import ROOT, dev_server
from tierline_cli.local.demo import demo_pages
from tierline_cli.template import Template

MARKUP = "<img src=x onerror=alert(1)>"
CLIENT = {"/tierline.js", *(f"/tierline-client/{f.name}" for f in ROOT.glob("web/*-client/*"))}


@pytest.fixture
def dev(tmp_path):
    policy = tmp_path / "tierline.toml"
    text = policy_text(
        upgrade_url="/limite",
        plans={"anon": {"quota": "7/day"}, "free": {"quota": "9/day"}, "pro": {"price": MARKUP}},
    )
    policy.write_text(text, encoding="utf-8")
    with dev_server("--policy", policy) as server:
        yield server


@pytest.fixture
def new_page(new_page, clock):
    def at_the_servers_time(**settings):
        page = new_page(**settings)
        page.clock.set_system_time(clock())
        return page

    return at_the_servers_time


def test_search_reach_the_limit_sign_in_pay_and_carry_on(dev, new_page):
    page = new_page()
    count, banner = page.locator("#count"), page.get_by_role("region", name="Request quota")

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    def search_past_the_limit(limit):
        for left in range(4, -1, -1):
            press("Search")
            expect(count).to_have_text(f"{left} of {limit} left")
        press("Search")
        expect(page.get_by_role("heading", level=1)).to_have_text("You have reached today's limit")

    page.goto(dev.url)
    page.get_by_role("searchbox").fill(MARKUP)
    press("Search")
    expect(page.locator("#found")).to_have_text(f"0 companies for “{MARKUP}”")
    expect(count).to_have_text("6 of 7 left")
    expect(banner).to_be_hidden()
    press("Recife")
    expect(banner).to_contain_text("5 requests left")
    search_past_the_limit(7)

    page.go_back()
    expect(banner).to_contain_text("No requests left")
    page.get_by_role("link", name="See plans").click()
    page.get_by_role("link", name="Create an account").first.click()
    page.get_by_label("User name").fill(MARKUP)
    press("Continue")
    expect(count).to_have_text("8 of 9 left")
    expect(page.locator("#user")).to_have_text(MARKUP)
    press("Skip ahead")
    expect(count).to_have_text("5 of 9 left")
    search_past_the_limit(9)

    page.get_by_role("link", name="Upgrade to Pro").first.click()
    expect(page.locator("#order-price")).to_have_text(MARKUP)
    press("Pay and carry on")
    expect(count).to_have_text("4,990 of 5,000 left")  # 9 before, and the one that was refused
    expect(page.locator("#found")).to_have_text("5 companies for “Recife”")
    expect(page.get_by_role("listitem").first).to_contain_text("Padaria Lua Quadrada")
    expect(banner).to_be_hidden()


def test_on_a_phone_in_portuguese_a_guest_can_go_straight_to_paying(dev, new_page):
    page = new_page(locale="pt-BR", viewport={"width": 320, "height": 640})
    page.goto(f"{dev.url}/limite?return_to=/?q=padaria")
    page.get_by_role("link", name="Assinar o Pro").click()
    page.get_by_label("Nome de usuário").fill("a" * 60)
    page.get_by_role("button", name="Continuar", exact=True).click()
    page.get_by_role("button", name="Pagar e continuar").click()

    expect(page.locator("#count")).to_have_text("4.999 de 5.000 restantes")
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_the_client_reads_the_gateways_answers_from_another_origin(dev, site):
    site.open_app("navigate: record")
    search = f"{dev.url}/api/search"

    assert site.call(search, token=bearer("ana", exp=1), times=7) == 200
    assert site.state["notice"] == {"kind": "signIn", "reason": "expired"}
    assert site.call(search) == 429
    assert (site.state["quota"]["limit"], site.state["quota"]["remaining"]) == (7, 0)
    assert [url.partition("?")[0] for url in site.calls] == [f"{site.url}/limite"]


def owners_pages(path):
    template = Template(ROOT / "template.yaml")
    resources = template.source["Resources"]
    resources["Orders"] = resources.pop("DemoApi")
    events = resources["Orders"]["Properties"]["Events"]
    events["Everything"]["Properties"]["Path"] = path
    del events["Root"]
    return demo_pages(make_policy(), template)


def test_a_project_without_the_demo_gets_a_list_of_its_routes():
    pages = owners_pages("/orders/{id}")
    assert set(pages) == {"/", *CLIENT}
    assert b"ANY /orders/{id}" in pages["/"](None).body


def test_an_owners_own_root_is_left_to_them():
    assert set(owners_pages("/")) == CLIENT
