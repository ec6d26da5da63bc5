"""`tierline smoke --stack`: the real webhook function over moto, behind a stand-in for Lambda."""

import json

import boto3
import pytest

from tests.support.loopback import loopback
from tests.support.servers import ROOT, FaultyAws, free_port
from tierline_cli.local.functions import Function, functions_in
from tierline_cli.local.http import HttpResponse
from tierline_cli.template import Template

RESOURCE = """<DescribeStackResourceResponse><DescribeStackResourceResult><StackResourceDetail>
<PhysicalResourceId>function</PhysicalResourceId>
</StackResourceDetail></DescribeStackResourceResult></DescribeStackResourceResponse>"""


def denial(status):
    body = {"__type": "AccessDeniedException", "message": "The role is not authorized"}
    return HttpResponse(status, {}, json.dumps(body).encode())


class Stack:
    """While the function runs, AWS refuses any write whose text has `denied` in it."""

    def __init__(self, store):
        declared = functions_in(Template(ROOT / "template.yaml"))["PaymentWebhook"]
        self.function = Function("PaymentWebhook", declared, ROOT)
        self.may_invoke, self.denied, self.is_running = True, None, False
        self._store = store

    def __call__(self, request):
        if request.path == "/":
            return HttpResponse(200, {}, RESOURCE.encode())
        answer = {"Environment": {"Variables": {"TIERLINE_STORE": self._store}}}
        if request.path.endswith("/invocations"):
            if not self.may_invoke:
                return denial(403)
            self.is_running = True
            answer = self.function(json.loads(request.body))
            self.is_running = False
        return HttpResponse(200, {}, json.dumps(answer).encode())

    def refuses(self, request):
        is_write = not request.header("X-Amz-Target").endswith("GetItem")
        return self.is_running and is_write and self.denied and self.denied in request.body


@pytest.fixture
def stack(dynamodb_url, policy_file, monkeypatch, frozen):
    policy_file()
    monkeypatch.setenv("TIERLINE_STORE", dynamodb_url)
    monkeypatch.setenv("TIERLINE_STORE_TIMEOUT", "30")
    stack, answer = Stack(dynamodb_url), FaultyAws.__call__
    monkeypatch.setattr(
        FaultyAws, "__call__", lambda aws, r: denial(400) if stack.refuses(r) else answer(aws, r)
    )
    with loopback(stack) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL_CLOUDFORMATION", url)
        monkeypatch.setenv("AWS_ENDPOINT_URL_LAMBDA", url)
        yield stack


@pytest.fixture
def smoke(run, stack, policy_file):
    def check(**changes):
        policy = policy_file(**changes)  # with no pack, and no route that settles
        url = f"http://127.0.0.1:{free_port()}"
        printed = run("smoke", url, "--json", "--stack", "shop", "--policy", policy).stdout
        checks = json.loads(printed[printed.index('{\n  "requests"') :])["checks"]
        assert [each["check"] for each in checks[-2:]] == ["purchase", "settlement"]
        return [each["result"] for each in checks[-2:]], str(checks[-2:])

    return check


@pytest.mark.parametrize(("policy", "books"), [({}, []), ({"history": {}}, ["days"])])
def test_both_writes_pass_and_nothing_names_the_account_afterwards(
    smoke, dynamodb_url, policy, books
):
    table, client = dynamodb_url.removeprefix("dynamodb://"), boto3.client("dynamodb")

    assert smoke(**policy)[0] == ["passed", "passed"]

    assert "tierline-smoke" not in str(client.scan(TableName=table)["Items"])
    assert [row["pk"]["S"] for row in client.scan(TableName=f"{table}-history")["Items"]] == books


@pytest.mark.parametrize(
    ("denied", "results", "advice"),
    [
        (b"purchase#", ["failed", "passed"], "Compare the Policies of PaymentWebhook"),
        (b"settled#", ["passed", "failed"], "not authorized"),
        (b"-history", ["passed", "failed"], "stored, but not its history"),
    ],
)
def test_a_role_that_lacks_a_right_is_named(stack, smoke, denied, results, advice):
    stack.denied = denied

    found, details = smoke(history={})

    assert found == results
    assert advice in details


@pytest.mark.parametrize(
    ("change", "result", "advice"),
    [
        ({"may_invoke": False}, "not_checked", "not authorized"),
        ({"function": lambda _: {"statusCode": 404}}, "not_checked", "a release before 1.2"),
        ({"function": lambda _: {"errorMessage": "No module"}}, "failed", "crashed: No module"),
    ],
)
def test_a_function_that_cannot_try_them(stack, smoke, change, result, advice):
    vars(stack).update(change)

    found, details = smoke()

    assert found == [result] * 2
    assert advice in details
