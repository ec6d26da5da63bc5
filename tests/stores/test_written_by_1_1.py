"""Records dumped from stores that release 1.1 wrote, at noon UTC on 15 January 2030.

Every later release has to read them, so never edit them. `handed_out.json` has the keys and the
receipts that went with them.
"""

import json
from datetime import date
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from tests.support import deliveries
from tests.support.builders import ADDRESS, NO_WAITING, request
from tests.support.old_records import store_with
from tierline import Limiter, Request
from tierline.asgi import QuotaMiddleware
from tierline.policy import load_policy
from tierline.reporting.ledger import Ledger

SAMPLES = Path(__file__).with_name("written_by_1_1")
POLICY = load_policy(SAMPLES / "tierline.toml")


@pytest.fixture(params=["dynamodb", "redis"])
def kind(request):
    return request.param


@pytest.fixture
def store(kind, request):
    return store_with(SAMPLES, kind, request.getfixturevalue(f"{kind}_url"))


@pytest.fixture
def handed_out(kind):
    return json.loads((SAMPLES / "handed_out.json").read_text())[kind]


@pytest.fixture
def limiter(store, clock):
    return Limiter(POLICY, store, None, clock, NO_WAITING)


@pytest.mark.parametrize("seconds_later", [0, 600])
def test_keys_seats_limits_and_blocks_carry_on(limiter, handed_out, clock, seconds_later):
    def with_key(name, path="/api/search"):
        return limiter.decide(Request("GET", path, ADDRESS, [("X-API-Key", handed_out[name])]))

    clock.advance(seconds_later)
    team, exports = with_key("key"), with_key("key", "/api/export")

    assert (team.caller, team.plan, team.remaining) == ("org:acme", "team", 3 * 100 - 2)
    assert deliveries.iso(team.reset) == "2030-02-10T12:00:00+00:00"
    assert exports.remaining == 3 * 2 - 2
    assert with_key("revoked_key").status == 401
    assert limiter.decide(request(user="own")).remaining == 9 - 2
    blocked = (request(user="13"), Request("GET", "/api/search", "198.51.100.9", []))
    assert [limiter.decide(each).reason for each in blocked] == ["blocked"] * 2


def test_orders_and_receipts_count_once(limiter, handed_out):
    assert not limiter.accounts.add_credits("user:42", 7, id="order-1")
    limiter.settle(handed_out["settled_receipt"], 0)
    assert limiter.accounts.usage("user:42").credits == 85

    limiter.settle(handed_out["open_receipt"], 3)  # its estimate took 10 credits

    assert limiter.accounts.usage("user:42").credits == 92


def test_purchases_follow_later_events(limiter, clock):
    webhooks = TestClient(QuotaMiddleware(None, limiter=limiter, webhooks="/webhooks"))

    def credits_after(event, user="42"):
        headers, body = deliveries.signed("stripe", {"created": int(clock())} | event, clock())
        assert webhooks.post("/webhooks/stripe", content=body, headers=headers).status_code == 200
        return limiter.accounts.usage(f"user:{user}").credits

    assert credits_after(deliveries.session_event()) == 85
    assert credits_after(deliveries.refund_event(950)) == 85 - 40  # a tenth had been refunded
    assert credits_after(deliveries.session_event(payment="pi_early")) == 45 + 50  # half had been
    assert credits_after(deliveries.dispute_event("withdrawn", payment="pi_B"), "disputed") == 0
    assert credits_after(deliveries.dispute_event("reinstated", payment="pi_B"), "disputed") == 100


def test_the_records_of_keys_changes_and_days_open(limiter, store, clock):
    accounts = limiter.accounts
    summary = Ledger(POLICY, store, NO_WAITING).archive.load(date(2030, 1, 15), clock.now)

    assert [key.name for key in accounts.keys("org:acme")] == ["ci"]
    assert [(each.by, each.reason) for each in accounts.changes("user:13")] == [("ana", "scraping")]
    assert accounts.changes("user:42")[-1].what == "added 100 credits (stripe:pi_A)"
    assert (summary.plans["team"].seats, summary.quotas["exports"]["team"].used) == (3, 1)
