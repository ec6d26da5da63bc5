"""Steps through the demo, for the fixtures `dev`, `guest` and `customer`."""

from playwright.sync_api import expect

POLICY = {
    "upgrade_url": "/limite",
    "plans": {
        "free": {"quota": "3/day"},
        "max": {"quota": "9000/day", "price": "R$99"},
        "old": {"quota": "9999/day", "for_sale": False},
    },
    "routes": [{"paths": ["/api/search"]}],
    "packs": {"small": {"units": 100, "price": "R$9"}, "week": {"plan": "pro", "days": 7}},
    "tokens": {"org_claim": "org_id"},
    "keys": {"prefix": "lupa"},
}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def sign_in(page, user):
    press(page, "Sign in")
    page.get_by_label("User name").fill(user)
    press(page, "Continue")
    expect(page.locator("#count")).to_have_text("3 of 3 left")


def search(page, query):
    page.get_by_role("searchbox").fill(query)
    page.keyboard.press("Enter")


def use_up_the_quota(page):
    for left in (2, 1, 0):
        search(page, "Recife")
        expect(page.locator("#count")).to_have_text(f"{left} of 3 left")


def usage(page):
    return page.evaluate("fetch('/tierline/usage').then((answer) => answer.json())")


def heading(page):
    return page.get_by_role("heading", level=1)
