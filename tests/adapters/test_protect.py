"""What only `protect` and `settle` do."""

import copy
import json
import logging
import subprocess
import sys
from decimal import Decimal

import pytest
from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools import event_handler as resolvers
from aws_lambda_powertools.shared.cookies import Cookie
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2, event_source

from tests.adapters.platforms import (
    EVENTS,
    Call,
    balancer_event,
    function_url_event,
    http_api_event,
    reply_to,
    rest_event,
)
from tests.support.builders import ADDRESS, bearer, request
from tierline import InputError, Limiter, SettingsError
from tierline.apigw import protect, quota_headers, settle
from tierline.lambdas import settling
from tierline.lambdas.authorizer import Authorizer
from tierline.lambdas.telemetry import Telemetry
from tierline.runtime import eventbridge

ESTIMATED = [{"paths": ["/api/search"], "cost": 10, "settle": True}]
SITE = "https://app.example.com"
SIGNED_IN = Call(headers={"Authorization": bearer("7")})


def ok(_event, _context):
    return {"statusCode": 200}


def left(handler, event):
    return reply_to(event, handler(event, None)).headers.get("X-RateLimit-Remaining")


def used(limiter):
    return limiter.accounts.usage(f"ip:{ADDRESS}").used


@pytest.mark.parametrize(
    ("resolver", "kind"),
    [
        (resolvers.APIGatewayRestResolver, "rest"),
        (resolvers.APIGatewayHttpResolver, "http_api"),
        (resolvers.LambdaFunctionUrlResolver, "function_url"),
        (resolvers.ALBResolver, "multi_value_balancer"),
    ],
)
def test_over_a_resolver_it_keeps_headers_and_cookies(deploy, resolver, kind):
    app = resolver()

    @app.get("/api/search")
    def search():
        plan = app.current_event["requestContext"]["tierline"]["plan"]
        cookies = [Cookie("a", "1"), Cookie("b", "2")]
        return resolvers.Response(200, "text/plain", plan, {"X-Mine": "1"}, cookies)

    event = EVENTS[kind](Call())
    answer = protect(deploy())(app.resolve)(event, None)
    reply = reply_to(event, answer)

    assert (reply.text, reply.headers["X-Mine"]) == ("anon", "1")
    assert reply.headers["X-RateLimit-Remaining"] == "49"
    assert answer.get("cookies", reply.headers.get_list("Set-Cookie")) == [
        "a=1; Secure",
        "b=2; Secure",
    ]


@pytest.mark.parametrize("is_outermost", [True, False])
def test_beside_powertools_decorators(deploy, capsys, is_outermost):
    guard = protect(deploy())
    logger, metrics = Logger(level="DEBUG"), Metrics(namespace="theirs")

    def handler(event, _context):
        metrics.add_metric("Theirs", "Count", 1)
        return {"statusCode": 200, "body": event.request_context["tierline"]["remaining"]}

    def theirs(inner):
        return metrics.log_metrics(event_source(data_class=APIGatewayProxyEventV2)(inner))

    decorated = guard(theirs(handler)) if is_outermost else theirs(guard(handler))

    assert decorated(http_api_event(Call()), None)["body"] == "49"
    ours, own = map(json.loads, capsys.readouterr().out.splitlines())
    assert ("Allowed" in ours, "Theirs" in ours) == (True, False)
    assert ("Allowed" in own, "Theirs" in own) == (False, True)
    assert logger.log_level == logging.DEBUG


def test_it_emits_what_the_authorizer_does(deploy, capsys):
    limiter = deploy(plans={"anon": {"quota": "0/day"}})
    event = rest_event(Call()) | {"methodArn": "arn:api/prod/GET/api/search"}

    protect(limiter)(ok)(event, None)
    Authorizer(limiter, Telemetry()).handle(event)

    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    for line in lines:
        line.update(Latency=0, timestamp=0), line.get("_aws", {}).pop("Timestamp", None)
    assert lines[:2] == lines[2:]
    assert (lines[0]["Denied"], lines[1]["message"]) == (1, "denied")


@pytest.mark.parametrize(
    ("value", "body"),
    [
        ({"n": Decimal("1.5")}, '{"n": 1.5}'),
        (
            [Decimal(12), Decimal(2**53 + 1), Decimal("0.1000000000000000000001")],
            "[12, 9007199254740993, 0.1000000000000000000001]",
        ),
        ({"raw": b'say "hi"'}, '{"raw": "say \\"hi\\""}'),
        (b"hi", "hi"),
        ("hi", "hi"),
        (None, "null"),
    ],
)
def test_a_bare_value_is_a_200s_body_in_format_2(deploy, value, body):
    event = function_url_event(Call())
    reply = reply_to(event, protect(deploy())(lambda *_: value)(event, None))

    assert (reply.status_code, reply.text) == (200, body)
    assert reply.headers["Content-Type"] == "application/json"
    assert reply.headers["X-RateLimit-Remaining"] == "49"


@pytest.mark.parametrize(("event_for", "units"), [(rest_event, 1), (balancer_event, 0)])
def test_only_a_rest_api_serves_a_mapping_without_a_status(deploy, event_for, units):
    protect(limiter := deploy())(lambda *_: {"body": "no status"})(event_for(Call()), None)
    assert used(limiter) == units


@pytest.mark.parametrize("value", [None, "hi", {"statusCode": "fine"}])
def test_an_answer_that_the_gateway_turns_into_502_is_refunded(deploy, value):
    protect(limiter := deploy())(lambda *_: value)(rest_event(Call()), None)
    assert used(limiter) == 0


def test_a_shared_answer_is_not_changed(deploy):
    constant = {"statusCode": "200", "headers": {"X-Quota-Cost": 3}, "multiValueHeaders": None}
    before, limiter = copy.deepcopy(constant), deploy(routes=ESTIMATED)
    protect(limiter)(lambda *_: constant)(rest_event(Call()), None)

    assert (constant, used(limiter)) == (before, 3)


@pytest.mark.parametrize(
    ("option", "setting", "allowed"),
    [
        (["https://other.example.com", SITE], {}, SITE),
        (None, {"TIERLINE_ALLOWED_ORIGIN": SITE}, SITE),
        (None, {"ALLOWED_ORIGIN": "*"}, "*"),
        ("https://other.example.com", {"TIERLINE_ALLOWED_ORIGIN": SITE}, None),
        (None, {}, None),
    ],
)
def test_a_page_on_the_allowed_origin_can_read_a_429(deploy, monkeypatch, option, setting, allowed):
    for name, value in setting.items():
        monkeypatch.setenv(name, value)
    handler = protect(deploy(plans={"anon": {"quota": "0/day"}}), allowed_origins=option)(ok)
    answer = handler(http_api_event(Call(headers={"Origin": SITE})), None)

    assert answer["statusCode"] == 429
    assert answer["headers"].get("Access-Control-Allow-Origin") == allowed


@pytest.mark.parametrize(
    "event",
    [None, [], "ping", {}, {"Records": []}, {"requestContext": {"connectionId": "a"}}],
)
def test_an_event_that_is_not_http_is_named(deploy, event):
    with pytest.raises(InputError, match="not an HTTP request"):
        protect(deploy())(ok)(event, None)


def test_the_decorator_without_its_limiter_is_explained():
    with pytest.raises(SettingsError, match=r"@protect\(limiter\)"):
        protect(ok)


def test_a_context_that_came_with_the_event_is_replaced(deploy):
    event = http_api_event(Call("/free"))
    event["requestContext"] |= {"tierline": {"user": "7"}, "authorizer": {"plan": "pro"}}
    protect(deploy())(ok)(event, None)

    assert (event["requestContext"]["tierline"], quota_headers(event)) == ({}, {})


def test_a_stage_that_is_named_like_a_route(deploy):
    handler = protect(deploy())(ok)
    without_its_stage = function_url_event(Call("/search", mount="/api"))
    on_its_own_host = copy.deepcopy(without_its_stage)
    on_its_own_host["requestContext"]["domainName"] = "a1.execute-api.us-east-1.amazonaws.com"
    routed = http_api_event(Call())
    routed["requestContext"]["stage"] = "api"

    events = (without_its_stage, on_its_own_host, routed)
    assert [left(handler, event) for event in events] == ["49", None, "48"]


def test_a_named_resource_below_a_long_base_path(deploy):
    handler = protect(deploy(routes=[{"paths": ["/firms/*/owners"]}]))(ok)
    event = rest_event(Call("/firms/a%2Fb/owners", mount="/shop/v1"))
    event |= {"resource": "/firms/{id}/owners", "pathParameters": {"id": "a%2Fb"}}

    assert left(handler, event) == "49"


def test_settle_under_protect_stands_and_shows_in_the_headers(deploy):
    @protect(deploy(routes=ESTIMATED))
    def handler(event, _context):
        settle(event, 3)
        settle(event, 4)
        assert quota_headers(event)["X-RateLimit-Remaining"] == "47"
        return {"statusCode": 500, "headers": {"X-Quota-Cost": "5"}}

    assert left(handler, http_api_event(Call())) == "47"
    assert settling._being_served == {}


@pytest.mark.parametrize(
    ("in_lambda", "has_callback", "where"),
    [(True, False, ["bus"]), (True, True, ["callback"]), (False, False, [])],
)
def test_notices_go_to_eventbridge_in_lambda_unless_the_app_takes_them(
    policy_file, clock, monkeypatch, in_lambda, has_callback, where
):
    sent = []
    monkeypatch.setattr(eventbridge, "send_notice", lambda _: sent.append("bus"))
    if in_lambda:
        monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "backend")
    on_notice = (lambda _: sent.append("callback")) if has_callback else None
    file = policy_file(notify_at=[100], plans={"free": {"quota": "1/day"}})

    protect(Limiter.from_file(file, "memory://", clock=clock, on_notice=on_notice))(ok)(
        http_api_event(SIGNED_IN), None
    )
    assert sent == where


class TestBehindTheAuthorizer:
    @pytest.fixture
    def limiter(self, policy_file, dynamodb_url, frozen, monkeypatch):
        monkeypatch.setenv("TIERLINE_STORE", dynamodb_url)
        monkeypatch.setenv("TIERLINE_STORE_TIMEOUT", "30")
        settling._configured_limiter.cache_clear()
        yield Limiter.from_file(policy_file(routes=ESTIMATED, notify_at=[80]))
        settling._configured_limiter.cache_clear()

    @pytest.fixture
    def event(self, limiter):
        event = rest_event(SIGNED_IN) | {"methodArn": "arn:api/prod/GET/api/search"}
        answer = Authorizer(limiter, Telemetry()).handle(event)
        context = answer["context"] | {"principalId": answer["principalId"]}
        return {"requestContext": {"authorizer": context}}

    def test_it_settles_gives_notices_and_updates_the_headers(self, limiter, event, monkeypatch):
        sent = []
        monkeypatch.setattr(eventbridge, "send_notice", sent.append)
        settle(event, 170)
        settle(event, 0)

        assert limiter.accounts.usage("user:7").used == 170
        assert quota_headers(event)["X-RateLimit-Remaining"] == "30"
        assert [notice["percent"] for notice in sent] == [80]

    def test_an_outage_fails_no_request_and_the_next_one_stores_it(
        self, limiter, event, aws, logged, frozen
    ):
        aws.outage = "error"
        settle(event, 3)
        assert "the backlog keeps it: a settlement at 3 units for 'user:7'" in logged()
        aws.outage = None
        frozen.advance(10)
        receipt = limiter.decide(request(user="7")).receipt
        settle({"requestContext": {"authorizer": {"receipt": receipt}}}, 20)
        assert limiter.accounts.usage("user:7").used == 23

    @pytest.mark.parametrize("units", [-1, 1.5, "3", True, None])
    def test_bad_units_are_refused_with_or_without_a_receipt(self, units):
        with pytest.raises(InputError, match="whole number"):
            settle({}, units)

    @pytest.mark.parametrize(("context", "warns"), [({}, True), ({"degraded": "true"}, False)])
    def test_without_a_receipt_nothing_is_settled(self, logged, context, warns):
        settle({"requestContext": {"authorizer": context}}, 3)
        assert ("has no receipt" in logged()) == warns


def test_a_backend_that_only_adds_headers_loads_no_limiter():
    check = "import sys, tierline.apigw; sys.exit('tierline.limiter' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
