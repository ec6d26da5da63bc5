"""A policy that uses all that the console shows, and an operator who works without a browser."""

import html
import re

from tests.support.builders import request

POLICY = {
    "plans": {
        "anon": {"quota": "2/day"},
        "free": {"quota": "3/day"},
        "pro": {"burst": "60/minute", "quotas": {"exports": "20/month"}},
    },
    "routes": [{"paths": ["/api/search"]}, {"paths": ["/api/export"], "quota": "exports"}],
    "tokens": {"org_claim": "org_id"},
    "keys": {"prefix": "acme"},
    "addresses": {"blocks": True},
    "packs": {"small": {"units": 100}, "month": {"plan": "pro", "days": 30}},
    "history": {},
}
OWN_PAGE = {"Sec-Fetch-Site": "same-origin"}


def staff_cookie(request):
    return request.cookies.get("staff")


def statuses(limiter, times=1, path="/api/search", **who):
    return [limiter.decide(request(path, **who)).status for _ in range(times)]


def words(response):
    """What a page says, without its markup."""
    main = response.text.partition("<main>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())


class Operator:
    def __init__(self, client):
        self.client = client

    def get(self, path, **query):
        return self.client.get(f"/admin{path}", params=query)

    def find(self, text):
        return self.client.post("/admin/find", data={"q": text}, headers=OWN_PAGE)

    def reads(self, caller):
        return words(self.get("/caller", id=caller))

    def open_form(self, action, caller, **query):
        """Returns the function that sends it."""
        page = self.get("/change", action=action, id=caller, **query).text
        target, serial = re.search(
            r'action="([^"]*/change[^"]*)".*?value="(\w+)"', page, re.S
        ).groups()

        filled = re.findall(r'name="(\w+)"[^>]* value="([^"]+)"', page)
        filled += re.findall(r'<select\s+id="(\w+)"(?:(?!</select).)*"(\w+)" selected', page, re.S)

        def send(headers=OWN_PAGE, **typed):
            form = dict(filled) | {"serial": serial, "reason": "ticket 7"} | typed
            return self.client.post(html.unescape(target), data=form, headers=headers)

        return send

    def change(self, action, caller, **typed):
        return self.open_form(action, caller)(**typed)
