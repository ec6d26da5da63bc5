"""Each role allows the calls that its function makes, and no others."""

import fnmatch
import hmac
import json
import os
import subprocess
import sys
import uuid
from contextlib import contextmanager
from itertools import product
from typing import NamedTuple

import pytest

from tests.support import builders, deliveries
from tests.support.loopback import loopback, serving_json
from tests.support.servers import ROOT, at_noon
from tierline import Limiter
from tierline.apigw import protect, settle
from tierline.lambdas import settling
from tierline.runtime.aws import connect, sdk
from tierline.stores.dynamodb.store import DynamoDBStore
from tierline.stores.memory import MemoryStore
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
    "StripeApiKeyArn": "rk_test_1",
    "MercadoPagoSecretArn": "a-mercado-pago-secret",
    "MercadoPagoApiKeyArn": "a-mercado-pago-key",
    "AsaasSecretArn": "an-asaas-token",
    "AsaasApiKeyArn": "an-asaas-key",
}
ITEMS = ("pro", "month", "small")
BUS = "arn:aws:events:us-east-1:123456789012:event-bus/"
METERED = {
    "notify_at": [50],
    "history": {},
    "plans": {"free": {"quota": "10/day", "quotas": {"exports": "10/day"}}},
    "packs": {"small": {"units": 1000}, "month": {"plan": "pro", "days": 30}},
    "routes": [
        {"paths": ["/api/search"], "settle": True},
        {"paths": ["/api/export"], "quota": "exports", "cost": 6, "rate": "9/minute"},
    ],
}
# IAM has no action for a transaction: each step needs its own.
STEPS = {
    "Put": "PutItem",
    "Update": "UpdateItem",
    "Delete": "DeleteItem",
    "ConditionCheck": "ConditionCheckItem",
}


class Call(NamedTuple):
    action: str
    resource: str
    keys: tuple[str, ...]  # what a condition looks at


def sample(name):
    return json.loads((ROOT / f"events/{name}.json").read_text())


def listed(value):
    return value if isinstance(value, list) else [value]


def patterns_in(statement):
    match statement.get("Condition"):
        case {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": patterns}}:
            return patterns
        case {"StringEquals": {"events:source": source}}:
            return [source]
        case None:
            return ["*"]


def resources_in(statement):
    return [each.rpartition(":table/")[2] for each in listed(statement["Resource"])]


def allows(statement, call):
    patterns = patterns_in(statement)
    return (
        call.action in listed(statement["Action"])
        and call.resource in resources_in(statement)
        and all(any(fnmatch.fnmatchcase(key, each) for each in patterns) for key in call.keys)
    )


def key_in(body):
    item = body.get("Key") or body.get("Item")
    return item["pk"].get("S", "") if item else ""


def ask(authorizer, path="search", **headers):
    event = sample("authorizer-anonymous")
    event["methodArn"] = event["methodArn"].replace("search", path)
    lines = {name.replace("_", "-"): [value] for name, value in headers.items()}
    context = authorizer(event | {"multiValueHeaders": lines})["context"]
    assert not {"degraded", "reason"} & set(context)
    return context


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
        parameters |= {"AccountRoutes": "true", "HistoryTable.Arn": f"{table}-history"}
        self.parameters = parameters
        self.template = Template(ROOT / "template.yaml", parameters)
        self.functions = functions_in(self.template)
        monkeypatch.setenv("TIERLINE_STORE_TIMEOUT", "30")
        monkeypatch.setattr("tierline.accounts.sources.TIMEOUT", 30)
        monkeypatch.setattr("tierline.runtime.eventbridge._client", lambda: connect("events", 30))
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

    @contextmanager
    def aside(self):
        """A limiter for set-up, whose calls are no function's."""
        known = len(self._aws.calls)
        yield Limiter.from_file(os.environ["TIERLINE_POLICY"])
        del self._aws.calls[known:], self._aws.bodies[known:]

    def overtake(self, account, quota=None):
        """A write follows the next transaction at once, so that a notice has to be claimed."""
        transact = DynamoDBStore._transact

        def overtaken(store, writes):
            if (written := transact(store, writes)).applied:
                self._monkeypatch.setattr(DynamoDBStore, "_transact", transact)
                with self.aside() as limiter:
                    limiter.accounts.grant(account, 1, quota)
            return written

        self._monkeypatch.setattr(DynamoDBStore, "_transact", overtaken)

    def managed(self, name):
        return self.template.resources("AWS::IAM::ManagedPolicy")[name]["PolicyDocument"]

    def assert_role_fits(self, name):
        """A managed policy that the role has may allow more. It has a test of its own."""
        policies = self.functions[name].get("Policies", [])
        assert self.refused_by(policies) == set()
        self.assert_all_needed([each for each in policies if type(each) is not str])

    def refused_by(self, policies):
        documents = [self.managed(each) if type(each) is str else each for each in policies]
        statements = [statement for each in documents for statement in each["Statement"]]
        return {call for call in self._calls() if not any(allows(s, call) for s in statements)}

    def assert_all_needed(self, documents):
        for statement in (statement for each in documents for statement in each["Statement"]):
            allowed = [call for call in self._calls() if allows(statement, call)]
            used = {(call.action, call.resource) for call in allowed}
            assert used == set(product(listed(statement["Action"]), resources_in(statement)))
            keys = {key for call in allowed for key in call.keys}
            unused = [each for each in patterns_in(statement) if not fnmatch.filter(keys, each)]
            assert unused == [], statement["Action"]

    def _calls(self):
        for operation, body in zip(self._aws.calls, self._aws.bodies, strict=True):
            if "SecretId" in body:
                yield Call(f"secretsmanager:{operation}", body["SecretId"], ("",))
            elif operation == "PutEvents":
                for entry in body["Entries"]:
                    bus = BUS + entry.get("EventBusName", "default")
                    yield Call("events:PutEvents", bus, (entry["Source"],))
            elif operation == "TransactWriteItems":
                steps = [pair for each in body["TransactItems"] for pair in each.items()]
                keys = tuple(key_in(step) for _, step in steps)  # IAM's strictest reading
                for kind, step in steps:
                    yield Call(f"dynamodb:{STEPS[kind]}", step["TableName"], keys)
            else:
                yield Call(f"dynamodb:{operation}", body["TableName"], (key_in(body),))


@pytest.fixture
def stack(aws, dynamodb_url, monkeypatch, policy_file):
    yield Stack(aws, dynamodb_url.removeprefix("dynamodb://"), monkeypatch, policy_file)
    sys.modules.pop("accounts", None)


def test_every_function_has_a_test_here(stack):
    tested = {"Authorizer", "PaymentWebhook", "MetricsRollup", "LimitPage", "DemoApi"}

    assert set(stack.functions) == tested | {"CustomerRoutes", "DailySync"}


def test_the_authorizer(stack, frozen):
    proxy = {"proxy_secret_header": "X-Secret"}
    own_table = {"kind": "dynamodb", "table": stack.users, "key": "pk", "attribute": "plan"}
    for rate in ("100/minute", "5/minute"):  # a changed limit rewrites its counter
        routes = [{"paths": ["/api/search"], "rate": rate}]
        authorizer = stack.start(
            "Authorizer", routes=routes, addresses=proxy, plan_source=own_table
        )
        ask(authorizer, X_Secret=builders.PROXY_SECRET, X_Forwarded_For="198.51.100.1")
        ask(authorizer, Authorization=builders.bearer("1"))
    with loopback(lambda _: HttpResponse(200, {}, b'{"plan": "pro"}')) as url:
        source = {"kind": "http", "url": url + "/{user}"}
        authorizer = stack.start(
            "Authorizer", plan_source=source, plans={"pro": {"burst": "5/10s"}}
        )
        for user in ("1", "2"):
            ask(authorizer, Authorization=builders.bearer(user))

    more = {"keys": {"prefix": "acme"}, "addresses": {"blocks": True}}
    authorizer = stack.start("Authorizer", **METERED, **more)
    with stack.aside() as limiter:
        key = limiter.accounts.create_key("org:acme").key
        unknown = Limiter(limiter.policy, MemoryStore()).accounts.create_key("org:acme").key
        limiter.accounts.add_credits("org:acme", 50, quota="exports")
        limiter.accounts.add_pack("user:9", "month", "order-1")
    assert ask(authorizer, Authorization=builders.bearer("9"))["plan"] == "pro"
    with pytest.raises(Exception, match="Unauthorized"):  # after which it reads before it writes
        ask(authorizer, X_API_Key=unknown)
    ask(authorizer, X_API_Key=key)
    stack.overtake("org:acme", "exports")
    contexts = [ask(authorizer, "export", X_API_Key=key) for _ in range(2)]

    assert contexts[-1]["credits"] == "49"
    stack.assert_role_fits("Authorizer")


@pytest.fixture
def providers(stack, monkeypatch):
    """What the providers' APIs answer, by path."""
    with serving_json(objects := {}) as url:
        for name in ("STRIPE", "MERCADOPAGO", "ASAAS"):
            monkeypatch.setenv(f"TIERLINE_{name}_URL", url)
        yield objects


def sell_in_brazil(stack, providers, webhook):
    """A subscription and a pack of time through Asaas, and credits through Mercado Pago."""
    with stack.aside() as limiter:
        plan, time, pack = (limiter.accounts.reference("user:8", n) for n in ITEMS)
    paid = {"status": "RECEIVED", "value": 39, "dueDate": "2030-01-15"}
    providers["/payments/pay_1"] = paid | {"id": "pay_1", "subscription": "sub_1"}
    providers["/payments/pay_2"] = paid | {"id": "pay_2", "externalReference": time}
    subscription = {"id": "sub_1", "status": "ACTIVE", "cycle": "MONTHLY"}
    providers["/subscriptions/sub_1"] = subscription | {"externalReference": plan}
    approved = {"status": "approved", "transaction_amount": 19, "external_reference": pack}
    providers["/v1/payments/3"] = approved | {"id": 3, "date_last_updated": "2030-01-15T11:00:00Z"}

    def notify(provider, headers, notice):
        event = {"pathParameters": {"provider": provider}, "headers": headers}
        assert "Accepted" in webhook(event | {"body": json.dumps(notice)})["body"]

    token = {"asaas-access-token": SECRETS["AsaasSecretArn"]}
    for id in ("pay_1", "pay_2"):
        notify("asaas", token, {"payment": {"id": id}})
    signature = hmac.digest(SECRETS["MercadoPagoSecretArn"].encode(), b"ts:1;", "sha256").hex()
    notice = {"type": "payment", "data": {"id": 3}}
    notify("mercadopago", {"x-signature": f"ts=1,v1={signature}"}, notice)


def test_the_webhook(stack, providers, frozen):
    webhook = stack.start("PaymentWebhook", **METERED)

    def deliver(provider, event):
        secret = SAMPLE_SECRETS[f"TIERLINE_{provider.upper()}_SECRET"]
        headers, body = deliveries.signed(provider, event, frozen(), secret)
        delivery = {"pathParameters": {"provider": provider}, "headers": headers, "body": body}
        return webhook(delivery)["statusCode"]

    assert deliver("standard", deliveries.settled_event("before.any-receipt", 1)) == 400
    for name in (file.stem for file in ROOT.glob("events/webhook-*.json")):
        command = [sys.executable, ROOT / "events/sign.py", name.removeprefix("webhook-")]
        signed = subprocess.check_output(command, env=at_noon())
        assert webhook(json.loads(signed))["statusCode"] == 200
        assert webhook(sample(name))["statusCode"] == 400
    with stack.aside() as limiter:
        receipt = limiter.decide(builders.request(user="7")).receipt
    stack.overtake("user:7")
    for _ in range(2):
        assert deliver("standard", deliveries.settled_event(receipt, 6)) == 200
        assert deliver("stripe", deliveries.session_event()) == 200
    unnamed = deliveries.stripe_event(frozen(), user=None, id="sub_B", customer="cus_1")
    assert deliver("stripe", unnamed) == 200
    sell_in_brazil(stack, providers, webhook)
    assert webhook({"smoke": {"run": "1"}}) == {}

    stack.assert_role_fits("PaymentWebhook")


def test_the_daily_sync(stack, providers, frozen):
    webhook = stack.start("PaymentWebhook", **METERED)
    with stack.aside():
        sell_in_brazil(stack, providers, webhook)
    frozen.advance(60)
    providers["/payments/pay_2"]["status"] = "REFUNDED"
    providers["/payments/pay_3"] = providers["/payments/pay_1"] | {"id": "pay_3"}
    providers["/subscriptions/sub_1/payments"] = {"data": [providers["/payments/pay_3"]]}
    providers["/v1/payments/3"]["status"] = "refunded"
    events = [
        deliveries.stripe_event(frozen()),
        deliveries.stripe_event(frozen(), user=None, id="sub_B", customer="cus_1"),
    ]
    providers["/v1/subscriptions"] = {"data": [each["data"]["object"] for each in events]}

    done = stack.start("DailySync", **METERED)({})

    changed = {name: tally["changed"] for name, tally in done.items()}
    assert changed == {"stripe": 1, "asaas": 2, "mercadopago": 1}
    stack.assert_role_fits("DailySync")


def test_stripes_sync_alone_may_not_scan(stack, providers, frozen):
    others = {"MercadoPagoApiKeyArn": "", "AsaasApiKeyArn": ""}
    stack.functions = functions_in(Template(ROOT / "template.yaml", stack.parameters | others))
    providers["/v1/subscriptions"] = {"data": [deliveries.stripe_event(frozen())["data"]["object"]]}

    assert stack.start("DailySync")({})["stripe"]["changed"] == 1

    policies = stack.functions["DailySync"]["Policies"]
    assert (stack.refused_by(policies), "Scan" in str(policies)) == (set(), False)


def test_a_backend_that_spends_and_looks_after_accounts(stack, frozen, monkeypatch):
    stack.start("Authorizer", **METERED, keys={"prefix": "acme"})  # whose settings it has
    limiter = Limiter.from_file(os.environ["TIERLINE_POLICY"])

    limiter.accounts.reference("user:7", "pro")
    monkeypatch.setattr("tierline.accounts.api_keys.ENDED_KEYS_KEPT", 1)
    for _ in range(3):  # the last clears the first away
        limiter.accounts.revoke_key("user:7", limiter.accounts.create_key("user:7").id)
    limiter.settle(limiter.spend("user:7", 3, id="job-1"), 2)

    assert [row.units for row in limiter.accounts.history("user:7")] == [2]
    assert stack.refused_by(["AccountsPolicy"]) == set()
    stack.assert_all_needed([stack.managed("AccountsPolicy")])


def test_a_backend_that_settles(stack, frozen):
    authorizer = stack.start("Authorizer", **METERED)
    with stack.aside() as limiter:
        limiter.accounts.add_credits("user:7", 50)
        context = ask(authorizer, Authorization=builders.bearer("7"))

    settling._configured_limiter.cache_clear()
    stack.overtake("user:7")
    for _ in range(2):
        settle({"requestContext": {"authorizer": context}}, 15)
    settling._configured_limiter.cache_clear()

    assert context["credits"] == "45"
    assert stack.refused_by(["SettlePolicy"]) == set()
    stack.assert_all_needed([stack.managed("SettlePolicy")])


def test_the_backend_of_an_http_api_may_settle_and_refund(
    stack, run, tmp_path, monkeypatch, frozen
):
    project = tmp_path / "api"
    assert run("init", "--http-api", project).exit_code == 0
    template = Template(project / "template.yaml", stack.parameters)
    stack.start("Authorizer", **METERED)  # whose settings the backend has
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "Backend")
    with stack.aside() as limiter:
        limiter.accounts.add_credits("user:7", 50)

    @protect(Limiter.from_file(os.environ["TIERLINE_POLICY"]))
    def handler(_event, status):
        return {"statusCode": status, "headers": {"X-Quota-Cost": "15"}}

    event = json.loads((project / "events/backend.json").read_text())
    event["headers"]["authorization"] = builders.bearer("7")
    balances = [handler(event, status)["headers"]["X-RateLimit-Credits"] for status in (200, 500)]

    assert balances == ["45", "45"]
    assert stack.refused_by(functions_in(template)["Backend"]["Policies"]) == set()


def test_the_rollup(stack, aws, frozen):
    stack.start("Authorizer")(sample("authorizer-anonymous"))
    aws.reset()

    assert stack.start("MetricsRollup")(sample("rollup"))["complete"]

    stack.assert_role_fits("MetricsRollup")


def test_the_limit_page(stack):
    assert stack.start("LimitPage")(sample("limit-page"))["statusCode"] == 200

    stack.assert_role_fits("LimitPage")


def test_the_customers_routes(stack, monkeypatch):
    def call(function, method, route, **headers):
        lines = {name.replace("_", "-"): [value] for name, value in headers.items()}
        event = {"httpMethod": method, "pathParameters": {"route": route}, "body": None}
        answer = function(sample("backend") | event | {"multiValueHeaders": lines})
        assert answer["statusCode"] < 300
        return route != "account" and json.loads(answer["body"] or "{}")

    token = builders.bearer("1")
    monkeypatch.setattr("tierline.accounts.api_keys.ENDED_KEYS_KEPT", 1)
    routes = stack.start(
        "CustomerRoutes",
        history={},
        packs=METERED["packs"],
        keys={"prefix": "acme"},
        plans={"free": {"quotas": {"exports": "1/day"}}},
        addresses={"proxy_secret_header": "X-Secret", "blocks": True},
        plan_source={"kind": "dynamodb", "table": stack.users, "key": "pk", "attribute": "plan"},
    )
    call(routes, "GET", "usage", X_Secret=builders.PROXY_SECRET, X_Forwarded_For="198.51.100.1")
    with stack.aside() as limiter:
        limiter.accounts.add_pack("user:1", "small", "order-1")
    made = call(routes, "POST", "keys", Authorization=token)
    call(routes, "GET", "usage", X_API_Key=made["key"])
    for route in ("keys", "history", "account"):
        call(routes, "GET", route, Authorization=token)
    for _ in range(2):  # a new key clears old ones away
        call(routes, "DELETE", f"keys/{made['id']}", Authorization=token)
        made = call(routes, "POST", "keys", Authorization=token)
    with loopback(lambda _: HttpResponse(200, {}, b'{"plan": "pro"}')) as url:
        routes = stack.start("CustomerRoutes", plan_source={"kind": "http", "url": url + "/{user}"})
        assert call(routes, "GET", "usage", Authorization=token)["plan"] == "pro"

    stack.assert_role_fits("CustomerRoutes")


def test_the_demo(stack):
    demo, event = stack.start("DemoApi"), sample("backend") | {"httpMethod": "POST"}
    standing = b'{"plan": "free", "blocked": false, "plan_is_fixed": false}'
    with loopback(lambda _: HttpResponse(200, {}, standing)) as url:
        event["requestContext"] |= {"domainName": url.removeprefix("http://")}
        for path in ("api/auth/login", "api/checkout"):
            request = event | {"pathParameters": {"proxy": path}, "body": '{"user": "42"}'}
            assert demo(request)["statusCode"] == 200

    stack.assert_role_fits("DemoApi")
