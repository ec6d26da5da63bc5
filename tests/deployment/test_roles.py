"""Each role allows the calls that its function makes, and no others."""

import json
import subprocess
import sys
import uuid
from fnmatch import fnmatchcase

import pytest

from tests.support import builders
from tests.support.loopback import loopback
from tests.support.servers import ROOT, at_noon
from tierline.runtime.aws import connect, sdk
from tierline_cli.local.functions import Function, functions_in, variables
from tierline_cli.local.http import HttpResponse
from tierline_cli.table import create_table
from tierline_cli.template import Template

SAMPLE_SECRETS = json.loads((ROOT / "events/settings.json").read_text())["Parameters"]
SECRETS = {
    "JwtSecretArn": builders.JWT_SECRET,
    "ProxySecretArn": builders.PROXY_SECRET,
    "PlanSourceSecretArn": "a-bearer-token",
    "StripeSecretArn": SAMPLE_SECRETS["TIERLINE_STRIPE_SECRET"],
    "StandardSecretArn": SAMPLE_SECRETS["TIERLINE_STANDARD_SECRET"],
}
# IAM has no action for a transaction: each step needs its own.
STEPS = {
    "Put": "PutItem",
    "Update": "UpdateItem",
    "Delete": "DeleteItem",
    "ConditionCheck": "ConditionCheckItem",
}


def sample(name):
    return json.loads((ROOT / f"events/{name}.json").read_text())


def listed(value):
    return value if isinstance(value, list) else [value]


class Stack:
    """The template with every option on, and its functions over moto."""

    def __init__(self, aws, table, monkeypatch, policy_file):
        self._aws, self._monkeypatch, self._policy_file = aws, monkeypatch, policy_file
        self.users = f"users-{uuid.uuid4().hex}"
        create_table(self.users)
        secrets = sdk.client("secretsmanager", 30)
        parameters = {
            name: secrets.create_secret(Name=uuid.uuid4().hex, SecretString=value)["ARN"]
            for name, value in SECRETS.items()
        }
        parameters |= {"Table": table, "Table.Arn": table, "PlanSourceTable": self.users}
        parameters |= {"DemoSignIn": "true", "DemoCheckout": "true", "AWS::StackName": "roles"}
        parameters |= {"AccountRoutes": "true"}
        self.functions = functions_in(Template(ROOT / "template.yaml", parameters))
        monkeypatch.setenv("TIERLINE_STORE_TIMEOUT", "30")
        monkeypatch.setattr("tierline.accounts.sources.TIMEOUT", 30)
        monkeypatch.setattr(
            "tierline.runtime.secrets._client", lambda: connect("secretsmanager", 30)
        )
        monkeypatch.delitem(sys.modules, "accounts", raising=False)  # it reads settings once
        aws.reset()

    def start(self, name, **policy):
        for setting, value in variables(self.functions[name]).items():
            self._monkeypatch.setenv(setting, value)
        self._policy_file(**policy)
        return Function(name, self.functions[name], ROOT)

    def assert_role_fits(self, name):
        allowed = {
            (action, resource.rpartition(":table/")[2]): statement.get("Condition")
            for policy in self.functions[name].get("Policies", [])
            for statement in policy["Statement"]
            for action in listed(statement["Action"])
            for resource in listed(statement["Resource"])
        }
        calls = list(self._calls())
        assert {(action, resource) for action, resource, _ in calls} == set(allowed)
        for action, resource, body in calls:
            if condition := allowed[action, resource]:
                key = (body.get("Key") or body["Item"])["pk"]["S"]
                patterns = condition["ForAllValues:StringLike"]["dynamodb:LeadingKeys"]
                assert any(fnmatchcase(key, pattern) for pattern in patterns)

    def _calls(self):
        for operation, body in zip(self._aws.calls, self._aws.bodies, strict=True):
            if "SecretId" in body:
                yield f"secretsmanager:{operation}", body["SecretId"], body
            elif operation == "TransactWriteItems":
                for kind, step in (pair for each in body["TransactItems"] for pair in each.items()):
                    yield f"dynamodb:{STEPS[kind]}", step["TableName"], step
            else:
                yield f"dynamodb:{operation}", body["TableName"], body


@pytest.fixture
def stack(aws, dynamodb_url, monkeypatch, policy_file):
    yield Stack(aws, dynamodb_url.removeprefix("dynamodb://"), monkeypatch, policy_file)
    sys.modules.pop("accounts", None)


def test_every_function_has_a_test_here(stack):
    tested = {"Authorizer", "PaymentWebhook", "MetricsRollup", "LimitPage", "DemoApi"}

    assert set(stack.functions) == tested | {"CustomerRoutes"}


def test_the_authorizer(stack, aws):
    def call(authorizer, **headers):
        lines = {name.replace("_", "-"): [value] for name, value in headers.items()}
        context = authorizer(sample("authorizer-anonymous") | {"multiValueHeaders": lines})[
            "context"
        ]
        assert "degraded" not in context

    routes = [{"paths": ["/api/search"], "rate": "100/minute"}]
    proxy = {"proxy_secret_header": "X-Secret"}
    own_table = {"kind": "dynamodb", "table": stack.users, "key": "pk", "attribute": "plan"}
    authorizer = stack.start("Authorizer", routes=routes, addresses=proxy, plan_source=own_table)
    call(authorizer, X_Secret=builders.PROXY_SECRET, X_Forwarded_For="198.51.100.1")
    call(authorizer, Authorization=builders.bearer("1"))
    with loopback(lambda _: HttpResponse(200, {}, b'{"plan": "pro"}')) as url:
        authorizer = stack.start("Authorizer", plan_source={"kind": "http", "url": url + "/{user}"})
        call(authorizer, Authorization=builders.bearer("2"))

    assert "TransactWriteItems" in aws.calls
    stack.assert_role_fits("Authorizer")


def test_the_webhook(stack, frozen):
    webhook = stack.start("PaymentWebhook")

    for provider in ("stripe", "standard"):
        command = [sys.executable, ROOT / "events/sign.py", provider]
        signed = subprocess.check_output(command, env=at_noon())
        assert webhook(json.loads(signed))["statusCode"] == 200
        assert webhook(sample(f"webhook-{provider}"))["statusCode"] == 400

    stack.assert_role_fits("PaymentWebhook")


def test_the_rollup(stack, aws, frozen):
    stack.start("Authorizer")(sample("authorizer-anonymous"))
    aws.reset()

    assert stack.start("MetricsRollup")(sample("rollup"))["complete"]

    stack.assert_role_fits("MetricsRollup")


def test_the_limit_page(stack):
    assert stack.start("LimitPage")(sample("limit-page"))["statusCode"] == 200

    stack.assert_role_fits("LimitPage")


def test_the_customers_routes(stack):
    def call(function, method, route, **headers):
        lines = {name.replace("_", "-"): [value] for name, value in headers.items()}
        event = {"httpMethod": method, "pathParameters": {"route": route}, "body": None}
        answer = function(sample("backend") | event | {"multiValueHeaders": lines})
        assert answer["statusCode"] < 300
        return json.loads(answer["body"] or "{}")

    token = builders.bearer("1")
    routes = stack.start(
        "CustomerRoutes",
        keys={"prefix": "acme"},
        plans={"free": {"quotas": {"exports": "1/day"}}},
        addresses={"proxy_secret_header": "X-Secret", "blocks": True},
        plan_source={"kind": "dynamodb", "table": stack.users, "key": "pk", "attribute": "plan"},
    )
    call(routes, "GET", "usage", X_Secret=builders.PROXY_SECRET, X_Forwarded_For="198.51.100.1")
    made = call(routes, "POST", "keys", Authorization=token)
    call(routes, "GET", "usage", X_API_Key=made["key"])
    call(routes, "GET", "keys", Authorization=token)
    call(routes, "DELETE", f"keys/{made['id']}", Authorization=token)
    with loopback(lambda _: HttpResponse(200, {}, b'{"plan": "pro"}')) as url:
        routes = stack.start("CustomerRoutes", plan_source={"kind": "http", "url": url + "/{user}"})
        assert call(routes, "GET", "usage", Authorization=token)["plan"] == "pro"

    stack.assert_role_fits("CustomerRoutes")


def test_the_demo(stack):
    demo, event = stack.start("DemoApi"), sample("backend") | {"httpMethod": "POST"}
    with loopback(lambda _: HttpResponse(200, {})) as url:
        event["requestContext"] |= {"domainName": url.removeprefix("http://")}
        for path in ("api/auth/login", "api/checkout"):
            request = event | {"pathParameters": {"proxy": path}, "body": '{"user": "42"}'}
            assert demo(request)["statusCode"] == 200

    stack.assert_role_fits("DemoApi")
