"""Notices from the authorizer and the webhook, to a stand-in for EventBridge."""

import json

import pytest

from tests.lambdas.conftest import event
from tests.support.builders import bearer
from tests.support.deliveries import settled_event, signed
from tests.support.service import serving
from tierline.runtime import eventbridge
from tierline.runtime.breaker import Breaker

POLICY = {
    "notify_at": [50, 60],
    "plans": {"free": {"quota": "10/day"}},
    "routes": [{"paths": ["/api/search"], "cost": 4}],
}
SIGNED_IN = event(Authorization=bearer("42"))


@pytest.fixture
def bus(monkeypatch):
    with serving(lambda _: (200, {"FailedEntryCount": 0})) as service:
        monkeypatch.setenv("AWS_ENDPOINT_URL_EVENTBRIDGE", service.url)
        monkeypatch.setattr(eventbridge, "_breaker", Breaker())
        monkeypatch.setattr(eventbridge, "_TIMEOUT", 30)
        eventbridge._client.cache_clear()
        yield service
    eventbridge._client.cache_clear()


def notices(bus):
    entries = [each for request in bus.requests for each in json.loads(request.body)["Entries"]]
    assert all((e["Source"], e["DetailType"]) == ("tierline", "quota.threshold") for e in entries)
    details = (json.loads(entry["Detail"]) for entry in entries)
    return [(each["caller"], each["percent"], each["used"]) for each in details]


def test_only_the_request_that_crosses_makes_a_client_and_calls(start, bus):
    authorize = start(**POLICY)
    authorize(SIGNED_IN)
    assert eventbridge._client.cache_info().currsize == 0
    authorize(SIGNED_IN)
    authorize(SIGNED_IN)
    assert notices(bus) == [("user:42", 50, 8), ("user:42", 60, 8)]


def test_a_settlement_that_crosses_gives_one_notice(start, bus, clock):
    policy = POLICY | {"routes": [{"paths": ["/api/search"], "cost": 8, "settle": True}]}
    receipt = start(**policy)(SIGNED_IN)["context"]["receipt"]
    headers, body = signed("standard", settled_event(receipt, 5), clock())
    delivery = {"pathParameters": {"provider": "standard"}, "headers": headers, "body": body}
    receive = start("payment_webhook", **policy)
    assert [receive(delivery)["statusCode"] for _ in range(2)] == [200, 200]
    assert notices(bus) == [("user:42", 50, 5)]


@pytest.mark.parametrize(
    ("status", "body", "named", "calls"),
    [
        (200, {"FailedEntryCount": 1, "Entries": [{"ErrorCode": "Throttled"}]}, "Throttled", 2),
        (400, {"__type": "AccessDeniedException"}, "AccessDeniedException", 2),
        (500, {"__type": "InternalException"}, "InternalException", 1),
    ],
)
def test_a_lost_notice_is_logged_and_fails_no_request(
    start, bus, capsys, status, body, named, calls
):
    bus.reply = lambda _: (status, body)
    authorize = start(**POLICY)
    context = [authorize(SIGNED_IN) for _ in range(2)][-1]["context"]
    printed = capsys.readouterr().out
    assert (context["remaining"], "reason" in context, len(bus.requests)) == ("2", False, calls)
    assert (printed.count("A notice was lost"), named in printed) == (2, True)
