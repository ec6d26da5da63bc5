"""An app that serves the account page through the ASGI middleware, over a real limiter."""

from tests.support import builders
from tests.support.accessibility import violations

POLICY = {
    "checkout_url": "/checkout",
    "signin_url": "/signin",
    "plans": {
        "free": {"quotas": {"exports": "5/month"}},
        "pro": {
            "price": {"en": "$9/month", "pt": "R$29/mês"},
            "quotas": {"exports": "100/month", "reports": "10/month"},
        },
    },
    "packs": {"small": {"units": 1000, "price": {"en": "$5", "pt": "R$19"}}},
    "routes": [
        {"paths": ["/api/search"], "cost": 10},
        {"paths": ["/api/export"], "quota": "exports"},
    ],
    "history": {},
    "quotas": {"exports": {"label": {"en": "exports", "pt": "exportações"}}},
    "tokens": {"org_claim": "org_id"},
    "keys": {"prefix": "acme", "managers": {"org_role": ["admin"]}},
}
PHONE_IN_THE_DARK = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}


def token(user, **claims):
    return builders.bearer(user, **claims).removeprefix("Bearer ")


class Shop:
    def __init__(self, limiter, url, new_page):
        self.limiter = limiter
        self.accounts = limiter.accounts
        self.url = url
        self._new_page = new_page

    def open(self, cookie=None, rest="", **settings):
        page = self._new_page(**{"timezone_id": "America/Sao_Paulo"} | settings)
        if cookie:
            self.sign_in(page, cookie)
        self.answer = page.goto(f"{self.url}/tierline/account{rest}")
        return page

    def sign_in(self, page, cookie):
        """As another tab would."""
        page.context.add_cookies([{"name": "token", "value": cookie, "url": self.url}])

    def use(self, path, times):
        for _ in range(times):
            self.limiter.decide(builders.request(path, user="ana"))

    def status_with(self, key):
        return self.limiter.decide(builders.request(headers={"X-API-Key": key})).status


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def assert_is_sound(page):
    assert violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def come_back(page):
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
