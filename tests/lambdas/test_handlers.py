"""The authorizer's and the webhook's own files, given events as API Gateway sends them."""

import base64
import fnmatch
import json
import os
import re
import subprocess
import sys

import boto3
import pytest

from tests.lambdas.conftest import API, event
from tests.support.builders import ADDRESS, JWT_SECRET, bearer, make_policy
from tests.support.deliveries import signed, stripe_event
from tests.support.servers import ROOT
from tierline import Limiter, PolicyError, SettingsError, StoreError
from tierline.answers import EXPOSED_HEADERS, QUOTA_HEADERS
from tierline.apigw import quota_headers
from tierline_cli.template import Template


def effect(answer):
    return answer["policyDocument"]["Statement"][0]["Effect"]


def test_the_context_of_an_allowed_and_a_denied_request(start, clock):
    authorize = start(plans={"free": {"quota": "1/day"}}, tokens={"forward_claims": ["roles"]})
    signed_in = event(Authorization=bearer("42", roles=["admin"]))
    allowed, denied = authorize(signed_in), authorize(signed_in)

    context = {"user": "42", "claim_roles": '["admin"]', "plan": "free", "limit": "1"}
    context |= {"remaining": "0", "reset": str(int(clock()) + 43200)}
    assert (effect(allowed), allowed["principalId"], allowed["context"]) == (
        "Allow",
        "user:42",
        context,
    )
    assert effect(denied) == "Deny"
    assert (
        denied["context"].items() >= (context | {"reason": "quota", "retry_after": "43200"}).items()
    )

    headers = quota_headers({"requestContext": {"authorizer": allowed["context"]}})
    assert (headers["X-RateLimit-Remaining"], headers["X-RateLimit-Plan"]) == ("0", "free")
    assert quota_headers({"requestContext": {}}) == {}


@pytest.mark.parametrize("path", ["", "/", "/api/search/" + "x" * 1500])
def test_the_resource_covers_the_request_and_stays_short(start, path):
    resource = start()(event(path))["policyDocument"]["Statement"][0]["Resource"]
    assert fnmatch.fnmatchcase(f"{API}/GET{path}", resource)
    assert len(resource) <= 512


def test_401_and_503_are_errors(start, aws):
    authorize = start(on_store_error="deny", tokens={"required": True})
    with pytest.raises(Exception, match=r"^Unauthorized$"):
        authorize(event())
    aws.outage = "error"
    with pytest.raises(StoreError):
        authorize(event(Authorization=bearer("42")))


def test_a_denial_has_every_key_that_the_429s_body_pastes_in(start):
    pasted = re.findall(r"\$context\.authorizer\.(\w+)", (ROOT / "template.yaml").read_text())
    denied = start(plans={"anon": {"quota": "0/day"}})(event())
    assert "token_error" in pasted
    assert set(pasted) <= set(denied["context"])


@pytest.mark.parametrize(
    ("other", "named"),
    [
        ({"version": "2.0", "type": "REQUEST", "routeArn": f"{API}/GET/"}, "HTTP API"),
        ({"type": "TOKEN", "methodArn": f"{API}/GET/", "authorizationToken": "x"}, "REQUEST"),
    ],
)
def test_an_event_of_another_kind_of_authorizer_is_explained(start, other, named):
    with pytest.raises(SettingsError, match=named):
        start()(other)


def test_a_wrong_policy_stops_a_cold_start(start):
    with pytest.raises(PolicyError, match=r"tierline\.toml: mode"):
        start(mode="audit")


def test_a_counter_has_a_daily_key_and_a_time_to_live(start, dynamodb_url, clock):
    start()(event())
    (item,) = boto3.client("dynamodb").scan(TableName=dynamodb_url.split("/")[-1])["Items"]
    assert item["pk"]["S"] == f"quota#2030-01-15#ip:{ADDRESS}"
    assert int(item["expires"]["N"]) == clock() + 3.5 * 86400


def test_logs_are_json_and_hold_no_token_or_secret(start, aws, capsys):
    authorize, token = start(plans={"free": {"quota": "1/day"}}), bearer("42")
    authorize(event(Authorization=token))
    (allowed,) = map(json.loads, capsys.readouterr().out.splitlines())
    assert (allowed["Allowed"], allowed["plan"]) == (1, "free")

    authorize(event(Authorization=token))
    authorize(event(Cookie=f"token={token}x"))
    aws.outage = "error"
    authorize(event(Authorization=token))
    printed = capsys.readouterr().out
    records = [json.loads(line) for line in printed.splitlines()]
    assert [each["level"] for each in records if "level" in each] == ["INFO", "WARNING", "ERROR"]
    assert next(each for each in records if "level" in each)["caller"] == "user:42"
    assert token.rpartition(".")[2] not in printed
    assert JWT_SECRET not in printed


def test_a_key_is_logged_by_its_id_alone(start, aws, capsys):
    authorize = start(keys={"prefix": "acme"}, plans={"free": {"quota": "0/day"}})
    accounts = Limiter.from_file(os.environ["TIERLINE_POLICY"]).accounts
    made, unseen = (accounts.create_key("org:acme") for _ in range(2))
    accounts.add_credits("org:acme", 1)

    answers = [authorize(event(**{"X-API-Key": made.key})) for _ in range(2)]
    with pytest.raises(Exception, match=r"^Unauthorized$"):
        authorize(event(Authorization=f"Bearer {made.key}x"))
    aws.outage = "error"
    with pytest.raises(StoreError) as failure:
        authorize(event(Authorization=f"Bearer {unseen.key}"))

    printed = capsys.readouterr().out
    allowed, _, denied, *_ = map(json.loads, printed.splitlines())
    assert [allowed[name] for name in ("WithKey", "FromOrg", "OnCredits")] == [1, 1, 1]
    assert (denied["caller"], denied["key_id"], "quota" in denied) == ("org:acme", made.id, False)
    everything = f"{printed}{answers}{failure.value}"
    assert not any(each.key[5:25] in everything for each in (made, unseen))


def test_the_429_and_the_preflight_name_every_header():
    api = Template(ROOT / "template.yaml").resources("AWS::Serverless::Api")["Api"]
    headers = api["GatewayResponses"]["ACCESS_DENIED"]["ResponseParameters"]["Headers"]
    mapped = {name: source for name, source in headers.items() if source.startswith("context.")}
    expected = QUOTA_HEADERS | {"retry_after": "Retry-After"}
    assert mapped == {name: f"context.authorizer.{key}" for key, name in expected.items()}
    assert headers["Access-Control-Expose-Headers"] == f"'{EXPOSED_HEADERS}'"
    assert make_policy(keys={"prefix": "acme"}).keys.header in api["Cors"]["AllowHeaders"]


@pytest.mark.parametrize("as_base64", [False, True])
def test_a_webhook_event(start, clock, capsys, as_base64):
    authorize, receive = start(), start("payment_webhook")
    headers, body = signed("stripe", stripe_event(clock()), clock())
    delivery = {
        "pathParameters": {"provider": "stripe"},
        "multiValueHeaders": {name: [value] for name, value in headers.items()},
        "body": base64.b64encode(body.encode()).decode() if as_base64 else body,
        "isBase64Encoded": as_base64,
    }
    assert receive(delivery)["statusCode"] == 200
    assert json.loads(capsys.readouterr().out)["Upgrades"] == 1
    assert authorize(event(Authorization=bearer("42")))["context"]["plan"] == "pro"
    for unreadable in (None, "\ud800"):
        assert receive(delivery | {"body": unreadable})["statusCode"] == 400


@pytest.mark.parametrize("tokens", [{}, {"jwks_url": "http://127.0.0.1:9/keys", "issuer": "us"}])
def test_a_cold_start_imports_only_what_the_policy_needs(start, policy_file, monkeypatch, tokens):
    policy_file(tokens=tokens)
    for proxy in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(proxy, raising=False)  # only botocore goes through one
    script = "import runpy, sys; runpy.run_path('functions/authorizer/app.py'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert ("cryptography" in modules) == bool(tokens)
    unused = {"botocore", "aws_lambda_powertools", "asyncio", "redis", "click", "yaml", "jinja2"}
    unused |= {f"tierline.{name}" for name in ("payments", "accounts.api", "identity.api_keys")}
    assert not unused & set(modules)
