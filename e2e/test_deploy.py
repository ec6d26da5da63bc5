"""A real `sam deploy` to ministack, and requests through its gateway. Clocks stand at noon."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from e2e.ministack import ANY, STILL_AT_NOON, adapt
from e2e.programs import ARCHITECTURE, PATIENCE, SAM, replace, run
from tests.support.builders import Clock
from tests.support.deliveries import refund_event, session_event, settled_event, signed
from tests.support.loopback import loopback
from tests.support.projects import use_http_backend
from tests.support.servers import ROOT, TIERLINE, at_noon
from tierline_cli.local.http import HttpResponse

HERE = Path(__file__).parent
POLICY = HERE / "policy.toml"
BINARY = "image/*,application/pdf"
ATTACH = ROOT / "examples/existing-api/attach.yaml"
SAMPLE_SECRETS = json.loads((ROOT / "events/settings.json").read_text())["Parameters"]


@pytest.fixture(scope="module")
def stack(aws, host_build):
    template = shutil.copy(host_build / "template.yaml", host_build / "ministack.yaml")
    adapt(template, POLICY, BinaryMediaTypes=BINARY)
    secrets = {
        f"{name}SecretArn": aws.client("secretsmanager").create_secret(
            Name=name, SecretString=SAMPLE_SECRETS[f"TIERLINE_{name.upper()}_SECRET"]
        )["ARN"]
        for name in ("Stripe", "Standard")
    }
    secrets["StripeApiKeyArn"] = secrets["StripeSecretArn"]  # the sync is deployed, but never run
    return aws.deploy("quotas", template, AccountRoutes="true", **secrets)


@pytest.fixture(scope="module")
def api(aws, stack):
    with httpx.Client(base_url=aws.api_url(stack.ids["Api"]), timeout=PATIENCE) as client:
        yield client


@pytest.fixture(scope="module")
def tierline(aws, stack):
    """Runs a command with the stack's outputs, as docs/guides/deploying.md has it."""
    env = still() | aws.settings
    env |= {
        "TIERLINE_POLICY": str(POLICY),
        "TIERLINE_STORE": stack.outputs["Store"],
        "TIERLINE_JWT_SECRET_ARN": stack.outputs["JwtSecretArn"],
    }
    return lambda *arguments, **more: run(TIERLINE, *arguments, env=env, **more)


@pytest.fixture
def sign_in(tierline):
    def headers(user, plan=None):
        if plan:
            tierline("plan", "set", f"user:{user}", plan)
        return {"Authorization": f"Bearer {tierline('token', user).strip()}"}

    return headers


def still():
    """The environment of a program whose clock agrees with the functions'."""
    return STILL_AT_NOON | at_noon()


def deliver(api, provider, event):
    secret = SAMPLE_SECRETS[f"TIERLINE_{provider.upper()}_SECRET"]
    headers, body = signed(provider, event, Clock().seconds, secret)
    reply = api.post(f"/webhooks/{provider}", content=body, headers=headers)
    assert reply.json() == {"detail": "Accepted."}


def left(replies):
    """Of each reply, the units left, or else its status."""
    return [reply.headers.get("X-RateLimit-Remaining", reply.status_code) for reply in replies]


def context(stack, headers, path="/api/search"):
    """Asks the authorizer itself, since this gateway does not pass a denial's context on."""
    event = json.loads((ROOT / "events/authorizer-anonymous.json").read_text())
    event["methodArn"] = event["methodArn"].replace("/api/search", path)
    event["multiValueHeaders"] = {name: [value] for name, value in headers.items()}
    return stack.invoke("Authorizer", event)["context"]


def assert_transformed_well(stack):
    """What SAM hands to API Gateway, of which ministack leaves some out."""
    definition = stack.transformed()["Resources"]["Api"]["Properties"]["Body"]
    everything = definition["paths"]["/{proxy+}"]
    assert everything[ANY]["security"] == [{"Quota": []}]
    assert "security" not in everything["options"]
    denied = definition["x-amazon-apigateway-gateway-responses"]["ACCESS_DENIED"]
    assert denied["statusCode"] == "429"
    assert "gatewayresponse.header.Retry-After" in denied["responseParameters"]


def test_sam_puts_the_authorizer_on_every_method_but_the_preflight(stack):
    assert_transformed_well(stack)


def test_the_api_has_the_binary_types(aws, stack):
    api = aws.client("apigateway").get_rest_api(restApiId=stack.ids["Api"])
    assert api["binaryMediaTypes"] == BINARY.split(",")


def test_an_address_is_counted_up_to_its_quota(api):
    caller = {"X-Forwarded-For": "198.51.100.1"}

    replies = [api.get("/api/search?q=padaria", headers=caller) for _ in range(5)]

    assert left(replies) == ["3", "2", "1", "0", 403]
    assert replies[0].json()["results"]
    for path in ("/api/health", "/limite"):
        assert api.get(path, headers=caller).status_code == 200


def test_racing_requests_get_exactly_the_quota(api):
    def status(_):
        return api.get("/api/search", headers={"X-Forwarded-For": "198.51.100.2"}).status_code

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(status, range(9))) == [200] * 4 + [403] * 5


def test_a_token_is_required_where_the_policy_says_and_the_demos_doors_are_shut(api, sign_in):
    ana = sign_in("ana")

    assert api.get("/api/pessoa").status_code == 401
    assert api.get("/api/pessoa", headers=ana).headers["X-RateLimit-Plan"] == "free"
    for path in ("/api/auth/login", "/api/checkout"):
        assert api.post(path, headers=ana, json={"user": "ana"}).status_code == 404
    assert api.get("/admin", headers=ana).status_code == 404


@pytest.mark.parametrize("provider", ["standard", "stripe"])
def test_a_webhook_changes_the_plan_from_the_next_request(api, sign_in, provider, tmp_path):
    events = shutil.copytree(ROOT / "events", tmp_path / "events")
    replace(events / f"webhook-{provider}.json", r"\"42\"", rf"\"{provider}\"")
    event = json.loads(run(sys.executable, events / "sign.py", provider, env=still()))
    del event["headers"]["Host"]
    buyer = sign_in(provider)

    assert api.post(event["path"], content=event["body"]).status_code == 400
    before = api.get("/api/search", headers=buyer)
    paid = api.post(event["path"], content=event["body"], headers=event["headers"])
    after = api.get("/api/search", headers=buyer)

    assert paid.json() == {"detail": "Accepted."}
    assert left([before, after]) == ["199", "4998"]


def test_a_burst_of_3_in_10_seconds(api, stack, sign_in):
    caller = sign_in("short", "short_burst")

    replies = [api.get("/api/search", headers=caller) for _ in range(4)]

    assert left(replies) == ["99", "98", "97", 403]
    assert context(stack, caller)["reason"] == "burst"


def test_a_burst_above_60(api, stack, sign_in):
    caller = sign_in("long", "long_burst")

    replies = [api.get("/api/search", headers=caller) for _ in range(62)]

    assert left(replies) == [*map(str, range(99, 38, -1)), 403]
    assert context(stack, caller)["reason"] == "burst"


def test_a_route_with_a_cost_and_a_rate(api, stack, sign_in):
    caller = sign_in("both")

    replies = [api.get(path, headers=caller) for path in [*["/api/leads"] * 4, "/api/search"]]

    assert left(replies) == ["195", "190", "185", 403, "184"]
    assert context(stack, caller, "/api/leads")["reason"] == "rate"


def test_a_key_spends_its_organisations_quota_until_it_is_revoked(api, tierline):
    made = json.loads(tierline("key", "create", "org:acme", "--json"))
    caller = {"X-API-Key": made["key"]}

    before = api.get("/api/search", headers=caller)
    usage = api.get("/tierline/usage", headers=caller).json()
    tierline("key", "revoke", "org:acme", made["id"])

    assert left([before, api.get("/api/search", headers=caller)]) == ["199", 401]
    assert (usage["caller"], usage["used"]) == ("org:acme", 1)


def test_a_pack_pays_for_what_the_quota_cannot_until_it_is_refunded(api, sign_in):
    buyer = sign_in("buyer")

    before = api.get("/api/cnpj", headers=buyer)
    deliver(api, "stripe", session_event(metadata={"user_id": "buyer", "pack": "lookups"}))
    paid = api.get("/api/cnpj", headers=buyer)
    deliver(api, "stripe", refund_event(1900))

    assert left([before, paid, api.get("/api/cnpj", headers=buyer)]) == [403, "0", 403]
    assert [paid.headers[f"X-RateLimit-{n}"] for n in ("Resource", "Credits")] == ["lookups", "9"]


def test_notices_leave_the_stack_from_a_request_and_from_a_settlement(aws, api, stack, sign_in):
    events, sqs, caller = aws.client("events"), aws.client("sqs"), sign_in("heavy")
    queue = sqs.create_queue(QueueName="notices")["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]
    pattern = {"source": ["tierline"], "detail-type": ["quota.threshold"]}
    events.put_rule(Name="notices", EventPattern=json.dumps(pattern))
    events.put_targets(Rule="notices", Targets=[{"Id": "queue", "Arn": arn["QueueArn"]}])

    def next_notice():
        [message] = sqs.receive_message(QueueUrl=queue, WaitTimeSeconds=20)["Messages"]
        sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
        notice = json.loads(message["Body"])["detail"]
        return notice["caller"], notice["percent"], notice["used"]

    receipt = context(stack, caller, "/api/chat")["receipt"]
    deliver(api, "standard", settled_event(receipt, 199))
    assert next_notice() == ("user:heavy", 80, 199)
    assert left([api.get("/api/search", headers=caller)]) == ["0"]
    assert next_notice() == ("user:heavy", 100, 200)


def test_the_scheduled_rollup_stores_a_summary(aws, api, stack, tierline):
    api.get("/api/search", headers={"X-Forwarded-For": "198.51.100.3"})
    targets = aws.client("events").list_targets_by_rule(Rule=stack.ids["MetricsRollupHourly"])

    answer = stack.invoke("MetricsRollup", json.loads((ROOT / "events/rollup.json").read_text()))

    assert [target["Arn"] for target in targets["Targets"]] == [stack.arn("MetricsRollup")]
    assert answer["complete"]
    items = aws.client("dynamodb").scan(TableName=stack.ids["Table"])["Items"]
    summaries = [item for item in items if item["pk"]["S"].startswith("summary#")]
    assert "ip:198.51.100.3" in json.dumps(summaries)
    assert "ip:198.51.100.3" in tierline("report", "--json")


def test_the_sync_has_its_schedule_and_its_alarms_are_on_the_dashboard(aws, stack):
    targets = aws.client("events").list_targets_by_rule(Rule=stack.ids["DailySyncDaily"])
    dashboard = aws.client("cloudwatch").get_dashboard(DashboardName=stack.ids["Dashboard"])
    alarms = json.loads(dashboard["DashboardBody"])["widgets"][0]["properties"]["alarms"]

    assert [target["Arn"] for target in targets["Targets"]] == [stack.arn("DailySync")]
    assert stack.ids["SyncDifferenceAlarm"] in " ".join(alarms)


def test_smoke_sees_that_the_gateway_responses_are_missing(api, stack, tierline):
    options = ("--stack", stack.name, "--policy", POLICY)
    printed = " ".join(tierline("smoke", api.base_url, *options, status=1).split())

    assert "passed headers GET /api/search answered 200" in printed
    assert "failed denial The limit is answered with 403, not 429." in printed
    for check in ("webhook_stripe", "purchase", "settlement"):
        assert f"passed {check}" in printed


def test_the_recipe_protects_an_api_that_is_defined_elsewhere(aws, stack):
    run(SAM, "validate", "--lint", "--template", ATTACH)
    theirs = aws.deploy("theirs", HERE / "existing_api.yaml", BackendArn=stack.arn("DemoApi"))
    api, gateway = theirs.outputs["ApiId"], aws.client("apigateway")

    attached = aws.deploy(
        "attached", ATTACH, RestApiId=api, AuthorizerArn=stack.outputs["AuthorizerArn"]
    )
    changes = {"/authorizationType": "CUSTOM", "/authorizerId": attached.outputs["AuthorizerId"]}
    gateway.update_method(
        restApiId=api,
        resourceId=theirs.outputs["ResourceId"],
        httpMethod="GET",
        patchOperations=[{"op": "replace", "path": k, "value": v} for k, v in changes.items()],
    )
    gateway.create_deployment(restApiId=api, stageName="prod")

    caller = {"X-Forwarded-For": "198.51.100.4"}
    with httpx.Client(base_url=aws.api_url(api), headers=caller, timeout=PATIENCE) as client:
        replies = [client.get("/api/search") for _ in range(5)]
        unauthorized = client.get("/api/pessoa")
    assert left(replies[:4]) == ["3", "2", "1", "0"]
    assert (replies[4].status_code, replies[4].headers["Access-Control-Allow-Origin"]) == (429, "*")
    assert unauthorized.json() == {"detail": "A valid token is required"}


def test_an_owners_project_with_an_http_backend_and_its_deletion(aws, host_build, tmp_path):
    run(TIERLINE, "init", tmp_path)
    template = tmp_path / "template.yaml"
    use_http_backend(tmp_path)
    run(SAM, "validate", "--lint", cwd=tmp_path)
    adapt(template, POLICY)
    replace(template, "arm64", ARCHITECTURE)
    replace(template, '"layers/core"', json.dumps(str(host_build / "CoreLayer")))

    with loopback(lambda r: HttpResponse(200, {}, r.path.encode())) as backend:
        stack = aws.deploy("owners", template, BackendUrl=backend)
        with httpx.Client(base_url=aws.api_url(stack.ids["Api"]), timeout=PATIENCE) as api:
            replies = [api.get("/api/search") for _ in range(5)]
            webhook = api.post("/webhooks/stripe")

    assert [reply.status_code for reply in replies] == [200] * 4 + [403]
    assert replies[0].text == "/api/search"
    assert_transformed_well(stack)
    assert (webhook.status_code, "has no secret" in webhook.text) == (404, True)

    formation = aws.client("cloudformation")
    formation.delete_stack(StackName=stack.name)
    formation.get_waiter("stack_delete_complete").wait(
        StackName=stack.name, WaiterConfig={"Delay": 1}
    )
    assert aws.client("dynamodb").scan(TableName=stack.ids["Table"])["Count"] == 1
