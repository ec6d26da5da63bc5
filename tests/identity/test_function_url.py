"""Behind CloudFront, a function URL passes on only what the caller wrote in X-Forwarded-For."""

import asyncio
import uuid

import pytest
from mangum import Mangum
from starlette.responses import Response

from tests.adapters.platforms import Call, function_url_event
from tests.support.builders import ADDRESS, PROXY_SECRET
from tierline.apigw import protect
from tierline.asgi import QuotaMiddleware

FUNCTION_URL = "abc123.lambda-url.us-east-1.on.aws"
TRUSTING = {"proxy_secret_header": "X-Origin-Secret"}
SENT = {
    "x-origin-secret": PROXY_SECRET,
    "x-forwarded-for": "192.0.2.66",
    "cloudfront-viewer-address": "198.51.100.1:4711",
}


@pytest.fixture(params=["protect", "Mangum"])
def caller_under(request, deploy, monkeypatch):
    monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", uuid.uuid4().hex)  # a new logger, on capsys

    def ask(addresses, domain=FUNCTION_URL):
        limiter, decisions = deploy(addresses=addresses), []
        limiter.decider.listeners.append(decisions.append)
        event = function_url_event(Call())
        event["headers"] |= SENT
        event["requestContext"]["domainName"] = domain
        if request.param == "protect":
            protect(limiter)(lambda _event, _context: {"statusCode": 200})(event, None)
        else:
            with asyncio.Runner():
                Mangum(QuotaMiddleware(Response(), limiter=limiter), lifespan="off")(event, None)
        return decisions[0].caller

    return ask


def errors(caplog, capsys):
    """`protect` logs to standard output."""
    lines = (caplog.text + capsys.readouterr().out).splitlines()
    return [line for line in lines if "ERROR" in line]


@pytest.mark.parametrize("trust", [TRUSTING, {"trusted_hops": 1}, {"trusted_proxies": [ADDRESS]}])
def test_a_visitor_cannot_name_their_own_address(caller_under, caplog, capsys, trust):
    assert caller_under(trust) == f"ip:{ADDRESS}"
    (error,) = errors(caplog, capsys)
    assert "CloudFront-Viewer-Address" in error


def test_nothing_else_changes(caller_under, caplog, capsys):
    assert caller_under(TRUSTING | {"header": "CloudFront-Viewer-Address"}) == "ip:198.51.100.1"
    assert caller_under({}) == f"ip:{ADDRESS}"
    assert caller_under(TRUSTING, "abc123.execute-api.us-east-1.amazonaws.com") == "ip:192.0.2.66"
    assert not errors(caplog, capsys)
