"""A small business with one of each kind of record, for tests that move or restore it."""

from werkzeug.test import Client

from tests.support.builders import NO_WAITING, make_policy, request
from tests.support.deliveries import session_event, signed
from tierline import Limiter
from tierline.stores import open_store
from tierline.wsgi import QuotaMiddleware

POLICY = {
    "plans": {"free": {"burst": "3/minute"}, "pro": {"burst": "100/minute"}},
    "routes": [{"paths": ["/api/search"]}, {"paths": ["/api/chat"], "cost": 10, "settle": True}],
    "history": {},
    "keys": {"prefix": "acme"},
    "packs": {"small": {"units": 1000}},
}


class Business:
    def __init__(self, url, clock):
        self.url, self._clock = url, clock
        limiter = self._limiter(url)
        limiter.accounts.set_plan("user:José", "pro")
        limiter.accounts.block("user:scraper")
        self._key = limiter.accounts.create_key("user:José").key
        self._buy(limiter)
        self._receipt = limiter.decide(request("/api/chat", user="José")).receipt
        for _ in range(3):
            limiter.decide(request(user="42"))

    def check(self, url):
        """That it carries on in this store as if nothing had happened."""
        limiter = self._limiter(url)
        limiter.settle(self._receipt, 4)
        by_key = limiter.decide(request(headers={"X-API-Key": self._key}))
        assert (by_key.plan, by_key.remaining) == ("pro", 4995)
        rows = limiter.accounts.history("user:José")
        assert sorted((row.route, row.units) for row in rows) == [
            ("/api/chat", 4),
            ("/api/search", 1),
        ]
        assert limiter.decide(request(user="42")).reason == "burst"
        assert limiter.decide(request(user="scraper")).reason == "blocked"
        assert limiter.accounts.usage("user:42").credits == 1000
        self._buy(limiter)
        usage = limiter.accounts.usage("user:42")
        assert (usage.used, usage.credits) == (3, 1000)

    def _limiter(self, url):
        return Limiter(make_policy(**POLICY), open_store(url, 30), None, self._clock, NO_WAITING)

    def _buy(self, limiter):
        headers, body = signed("stripe", session_event(), self._clock())
        client = Client(QuotaMiddleware(None, limiter, webhooks="/webhooks"))
        assert client.post("/webhooks/stripe", headers=headers, data=body).status_code == 200
