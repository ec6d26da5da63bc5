import json
import uuid

import pytest

from tests.support.builders import NO_WAITING, bearer, request
from tierline.accounts.changes import Change
from tierline.accounts.editor import Editor
from tierline.accounts.entitlements import ANY_PRICE, Entitlement
from tierline.identity.callers import Account
from tierline.reporting.ledger import Ledger

ROUTES = [
    {"paths": ["/api/search"]},
    {"paths": ["/api/leads"], "cost": 5},
    {"paths": ["/api/auth"], "cost": 0, "rate": "10/minute"},
]

TEAMS = {
    "plans": {
        "free": {"quota": "2/day", "quotas": {"exports": "3/month"}},
        "team": {
            "quota": "100/month",
            "renews": "billing",
            "per_seat": True,
            "quotas": {"exports": "20/day"},
        },
    },
    "routes": [{"paths": ["/api/search"]}, {"paths": ["/api/export"], "quota": "exports"}],
    "tokens": {"org_claim": "org"},
    "keys": {"prefix": "acme"},
    "unit": "searches",
}


class Site:
    """A limiter, its accounts and its ledger, over one store."""

    def __init__(self, limiter, store, clock):
        self.limiter, self.accounts, self.clock = limiter, limiter.accounts, clock
        self.ledger = Ledger(limiter.policy, store, NO_WAITING)

    def visit(self, times=1, path="/api/search", **who):
        for _ in range(times):
            self.limiter.decide(request(path, **who))

    def roll_up(self, has_time=lambda: True):
        return self.ledger.roll_up(self.clock.now, has_time)

    def today(self):
        day = self.limiter.policy.calendar.date_at(self.clock.now)
        return self.ledger.look_back(day, 1, self.clock.now)[0]

    def stored(self, day):
        return self.ledger.archive.load(day, self.clock.now)


@pytest.fixture
def site_with(deploy, policy_file, store, clock):
    """Starts a site whose policy has these changes. Commands and handlers get the same policy."""

    def start(**changes):
        changes = {"routes": ROUTES} | changes
        policy_file(**changes)
        limiter = deploy(**changes)
        return Site(limiter, store, clock)

    return start


@pytest.fixture
def site(site_with):
    return site_with(**TEAMS)


@pytest.fixture
def busy(site, clock):
    """A site with one account of each sort."""
    seats = Entitlement(clock.now, "team", seats={ANY_PRICE: 4}, anchor=clock.now)
    change = Change("a", clock.now, "billing", "")
    Editor(site.limiter.core).record_event(Account("org", "acme"), "standard", seats, change)
    site.accounts.set_plan("user:big", "team", limit=3)
    site.accounts.add_credits("user:paid", 10)
    site.accounts.remove_credits("user:owing", 4, quota="exports")
    key = site.accounts.create_key("org:acme").key
    site.visit(2, headers={"Authorization": bearer("ana", org="acme")})
    site.visit(3, headers={"X-API-Key": key})
    site.visit(2, path="/api/export", headers={"X-API-Key": key})
    site.visit(4, user="big")
    site.visit(5, user="paid")
    site.visit(4, path="/api/export", user="paid")
    site.visit(user="scraper")
    site.accounts.block("user:scraper")
    return site


@pytest.fixture
def shared_store(monkeypatch, store):
    """Gives commands and handlers the test's store, which a memory:// URL could not."""
    monkeypatch.setenv("TIERLINE_STORE", "memory://")
    monkeypatch.setattr("tierline.stores.opener.open_store", lambda _url, _timeout: store)


@pytest.fixture
def stack_name(monkeypatch):
    """A new one, because Powertools sets a service's logger up once, on that moment's stdout."""
    name = f"stack-{uuid.uuid4().hex[:8]}"
    monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", name)
    return name


@pytest.fixture
def printed(stack_name, capfd):
    """The JSON lines that handlers have printed since it was last called."""
    return lambda: [json.loads(line) for line in capfd.readouterr().out.splitlines()]
