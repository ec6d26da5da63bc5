"""`--stack`, and what a command does when it has only the shipped policy."""

import io
import json
import os
import pty
import subprocess
import zipfile
from urllib.parse import parse_qs

import boto3
import click
import jwt
import pytest

from tests.support.builders import policy_text, request
from tests.support.loopback import loopback
from tests.support.servers import TIERLINE, at_noon, free_port
from tierline_cli.local.http import HttpResponse
from tierline_cli.main import cli

MONTHLY = {"plans": {"free": {"quota": "900/month"}, "pro": {"quota": "9000/month"}}}
WRITES = ["grant user:42 5", "reset user:42", "plan set user:42 pro", "plan clear user:42"]
WRITES += ["credits add user:42 5", "block user:42", "unblock user:42", "forget user:42 --yes"]
RESOURCE = """<DescribeStackResourceResponse><DescribeStackResourceResult><StackResourceDetail>
<PhysicalResourceId>shop-Authorizer-1</PhysicalResourceId>
</StackResourceDetail></DescribeStackResourceResult></DescribeStackResourceResponse>"""
NO_STACK = """<ErrorResponse><Error><Code>ValidationError</Code>
<Message>Stack does not exist</Message></Error></ErrorResponse>"""


class Stack:
    """CloudFormation, Lambda and the layers' downloads, for the stack `shop`."""

    def __init__(self, variables):
        self.variables = variables
        self.role = "Authorizer"
        self.layers = {
            "core": {"tierline.toml": "hidden by the later layer"},
            "policy": {"tierline.toml": policy_text(**MONTHLY)},
            "owners": {"python/mine.py": ""},
        }

    def __call__(self, request):
        if request.method == "POST":
            asked = parse_qs(request.body.decode())
            exists = asked["StackName"] == ["shop"] and asked["LogicalResourceId"][0] in (
                self.role,
                "DailySync",
            )
            return HttpResponse(
                200 if exists else 400, {}, (RESOURCE if exists else NO_STACK).encode()
            )
        if request.path.endswith("/functions/shop-Authorizer-1/configuration"):
            layers = [{"Arn": name} for name in self.layers]
            answer = {"Environment": {"Variables": self.variables}, "Layers": layers}
        elif request.path.endswith("/layers"):
            answer = {"Content": {"Location": f"{self.url}/{parse_qs(request.query)['Arn'][0]}"}}
        else:
            with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
                for name, text in self.layers[request.path[1:]].items():
                    archive.writestr(name, text)
            return HttpResponse(200, {}, content.getvalue())
        return HttpResponse(200, {}, json.dumps(answer).encode())


@pytest.fixture
def store(dynamodb):
    return dynamodb


@pytest.fixture(autouse=True)
def _outside_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def stack(dynamodb_url, monkeypatch):
    stack = Stack({"TIERLINE_STORE": dynamodb_url, "TIERLINE_POLICY": "/opt/tierline.toml"})
    with loopback(stack) as stack.url:
        monkeypatch.setenv("AWS_ENDPOINT_URL_CLOUDFORMATION", stack.url)
        monkeypatch.setenv("AWS_ENDPOINT_URL_LAMBDA", stack.url)
        yield stack


def test_a_grant_reaches_a_monthly_deployment_whatever_the_shell_has(
    run, stack, deploy, policy_file, monkeypatch
):
    policy_file()
    monkeypatch.setenv("TIERLINE_STORE", "memory://")

    done = run("grant", "user:42", 5, "--stack", "shop")

    assert (done.exit_code, done.stderr) == (0, "")
    assert deploy(**MONTHLY).decide(request(user="42")).limit == 905


def test_a_stack_with_no_authorizer_is_read_from_its_backend(run, stack):
    stack.role = "Backend"
    assert json.loads(run("usage", "user:42", "--json", "--stack", "shop").stdout)["limit"] == 900


def test_a_flag_outranks_the_stack(run, stack, policy_file):
    def limit(*flags):
        return json.loads(run("--stack", "shop", "usage", "user:42", "--json", *flags).stdout)[
            "limit"
        ]

    run("grant", "user:42", 5, "--stack", "shop")

    assert [limit(), limit("--store", "memory://"), limit("--policy", policy_file())] == [
        905,
        900,
        200,
    ]


def test_a_token_is_signed_with_the_stacks_secret(run, stack, monkeypatch):
    monkeypatch.setenv("TIERLINE_JWT_SECRET_ARN", "")  # so that it is put back
    made = boto3.client("secretsmanager").create_secret(Name="shop-jwt", SecretString="s" * 40)
    stack.variables["TIERLINE_JWT_SECRET_ARN"] = made["ARN"]

    token = run("token", "42", "--stack", "shop").stdout.strip()

    assert jwt.PyJWS().decode(token, "s" * 40, ["HS256"])


@pytest.mark.parametrize(
    ("name", "breaks", "advice"),
    [
        ("shpo", lambda stack: None, "does not exist. Check its name"),
        ("", lambda stack: None, "--stack: It is empty"),
        ("shop", lambda stack: stack.variables.clear(), "shows no TIERLINE_STORE"),
        ("shop", lambda stack: stack.layers.clear(), "Name it with --policy"),
    ],
)
def test_a_stack_that_cannot_be_used_is_explained(run, stack, name, breaks, advice):
    breaks(stack)

    done = run("grant", "user:42", 5, "--stack", name)

    assert done.exit_code
    assert advice in done.stderr


def test_every_command_with_a_store_or_a_policy_takes_a_stack():
    def every(command):
        yield {name for option in command.params for name in option.opts}
        if isinstance(command, click.Group):
            for name in command.list_commands(None):
                yield from every(command.get_command(None, name))

    assert {"--stack" in flags for flags in every(cli) if flags & {"--store", "--policy"}} == {True}


@pytest.mark.parametrize("command", [*WRITES, "usage user:42"])
def test_a_write_by_the_shipped_policy_says_that_it_may_be_wrong(run, policy_file, command):
    def warns():
        done = run(*command.split(), "--store", "memory://", "--json")
        assert json.loads(done.stdout)
        return "figures may be wrong" in done.stderr

    assert warns() == (command in WRITES)
    policy_file()
    assert not warns()


@pytest.mark.parametrize(("answer", "status", "limit"), [(b"\n", 1, 200), (b"y\n", 0, 205)])
def test_on_a_terminal_it_asks_first(deploy, dynamodb_url, answer, status, limit):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    command = [TIERLINE, "grant", "user:42", "5", "--store", dynamodb_url]

    done = subprocess.run(command, stdin=terminal, env=at_noon(), capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)

    assert (done.returncode, "Go on with the shipped policy?" in done.stderr) == (status, True)
    assert deploy().decide(request(user="42")).limit == limit


def test_sync_takes_the_key_and_the_address_of_the_stacks_daily_sync(run, stack, monkeypatch):
    key = boto3.client("secretsmanager").create_secret(Name=stack.url[-5:], SecretString="rk_1")
    seen = []

    def stripe(request):
        seen.append(request.header("Authorization"))
        return HttpResponse(200, {}, b'{"data": []}')

    with loopback(stripe) as url:
        theirs = {"TIERLINE_STRIPE_API_KEY_ARN": key["ARN"], "TIERLINE_STRIPE_URL": url}
        monkeypatch.setenv("TIERLINE_STRIPE_API_KEY_ARN", "")  # so that it is put back
        monkeypatch.setenv("TIERLINE_STRIPE_URL", f"http://127.0.0.1:{free_port()}")
        stack.variables |= theirs
        done = run("sync", "stripe", "--stack", "shop")

    assert (done.exit_code, seen) == (0, ["Bearer rk_1"])
