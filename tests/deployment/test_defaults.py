"""What a deployment is like when its owner sets nothing."""

import json
import re
import tomllib

import pytest

from tests.support.servers import ROOT
from tierline_cli.local.api import Api
from tierline_cli.local.functions import Function, functions_in, variables
from tierline_cli.local.gateway import Gateway
from tierline_cli.local.http import HttpRequest
from tierline_cli.template import Template

TEMPLATE = Template(ROOT / "template.yaml")
FUNCTIONS = functions_in(TEMPLATE)


def test_no_secret_has_a_default():
    parameters = TEMPLATE.source["Parameters"]
    values = {
        value
        for function in FUNCTIONS.values()
        for name, value in variables(function).items()
        if "SECRET" in name
    }

    assert values == {"", "JwtSecret"}
    assert {spec["Default"] for name, spec in parameters.items() if "Secret" in name} == {""}
    [made] = TEMPLATE.resources("AWS::SecretsManager::Secret").values()
    assert "SecretString" not in made
    assert made["GenerateSecretString"]["PasswordLength"] >= 43  # 256 bits
    assert "parameter_overrides" not in (ROOT / "samconfig.toml").read_text()


def test_a_secret_pasted_in_place_of_its_arn_is_refused():
    arn = "arn:aws:secretsmanager:us-east-1:123456789012:secret:stripe-AbCdEf"
    parameters = TEMPLATE.source["Parameters"].items()

    [pattern] = {spec["AllowedPattern"] for name, spec in parameters if "Secret" in name}

    assert [bool(re.fullmatch(pattern, text)) for text in ("", arn, "whsec_1")] == [1, 1, 0]


@pytest.mark.parametrize("path", ["api/auth/login", "api/checkout", "admin"])
def test_there_is_no_demo_sign_in_checkout_or_admin_page(path, monkeypatch, policy_file):
    for name, value in variables(FUNCTIONS["DemoApi"]).items():
        monkeypatch.setenv(name, value)
    policy_file()
    event = json.loads((ROOT / "events/backend.json").read_text())
    event |= {"pathParameters": {"proxy": path}, "body": '{"user": "42"}'}

    demo = Function("DemoApi", FUNCTIONS["DemoApi"], ROOT)

    assert {demo(event | {"httpMethod": m})["statusCode"] for m in ("GET", "POST")} == {404}
    assert FUNCTIONS["DemoApi"]["Policies"] == []


def test_only_the_webhooks_and_the_limit_page_go_round_the_authorizer():
    routes = {route.resource: route.authorizer for route in Api(TEMPLATE).routes}

    guarded = {"/": "Authorizer", "/{proxy+}": "Authorizer"}
    assert routes == {"/webhooks/{provider}": None, "/limite": None} | guarded
    auth = TEMPLATE.resources("AWS::Serverless::Api")["Api"]["Auth"]
    assert auth["Authorizers"]["Quota"]["Identity"] == {"ReauthorizeEvery": 0}


@pytest.mark.parametrize("name", ["Table", "HistoryTable"])
def test_the_data_outlives_the_stack_a_replaced_table_and_a_slip(name):
    table = TEMPLATE.source["Resources"][name]

    assert (table["DeletionPolicy"], table["UpdateReplacePolicy"]) == ("Retain", "Retain")
    assert table["Properties"]["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
    assert table["Properties"]["DeletionProtectionEnabled"]


def test_every_log_expires():
    groups = TEMPLATE.resources("AWS::Logs::LogGroup")

    used = [groups[function["LoggingConfig"]["LogGroup"]] for function in FUNCTIONS.values()]

    assert {group["RetentionInDays"] for group in used} == {30}


def test_the_layers_dependencies_are_pinned_and_sam_asks_before_it_changes_anything():
    lines = (ROOT / "layers/core/requirements.txt").read_text().splitlines()
    config = tomllib.loads((ROOT / "samconfig.toml").read_text())

    assert [line for line in lines if not re.fullmatch(r"#.*|[\w-]+==[\w.]+", line)] == []
    assert "--no-deps" in (ROOT / "layers/core/Makefile").read_text()
    assert config["default"]["deploy"]["parameters"]["confirm_changeset"]


@pytest.mark.parametrize(
    ("named", "headers", "blamed"),
    [
        ("", {"Content-Type": "image/png", "Accept": "image/png"}, ["Content-Type", "Accept"]),
        ("application/pdf,image/*", {"Content-Type": "image/png", "Accept": "*/*"}, ["Accept"]),
        ("image/png", {"Content-Type": "image/png; a=b", "Accept": "image/png, text/*"}, []),
    ],
)
def test_dev_warns_of_a_body_that_api_gateway_would_damage(named, headers, blamed, caplog):
    api = Api(Template(ROOT / "template.yaml", {"BinaryMediaTypes": named}))
    functions = {"PaymentWebhook": lambda event: event | {"statusCode": 200, "headers": {}}}
    gateway = Gateway(api, functions, "localhost", lambda _: None)

    gateway(HttpRequest("POST", "/webhooks/echo", "", [*headers.items()], b"\x89PNG", "127.0.0.1"))

    assert re.findall(r"the request's ([\w-]+),", caplog.text) == blamed


def test_binary_types_are_a_list_that_cannot_break_the_preflight():
    pattern = TEMPLATE.source["Parameters"]["BinaryMediaTypes"]["AllowedPattern"]
    texts = ("", "image/*,application/vnd.ms-excel", "*/*", "image/png, font/ttf", "png")

    assert [bool(re.fullmatch(pattern, text)) for text in texts] == [1, 1, 0, 0, 0]
