"""`check`, `token` and `table create`."""

import json
import uuid

import boto3
import pytest

from tests.support.builders import request


@pytest.fixture
def store(memory):
    return memory


def test_check_says_what_a_policy_means(run, policy_file):
    file = policy_file(plans={"pro": {"burst": "20/10s", "price": "[bold]\x1b9"}})
    shown = run("check", file).stdout
    assert "5,000 a day, at most 20/10s, [bold]\\x1b9, price_pro" in shown
    assert "uses no quota; 10/minute by address, sliding" in shown
    assert json.loads(run("check", "--json").stdout)["plans"]["pro"]["burst"] == "20/10s"


@pytest.mark.parametrize(
    ("routes", "warning"),
    [([], "no quota ever applies"), ([{"paths": ["/x"], "cost": 51}], "whole quota of anon")],
)
def test_check_warns_of_what_is_valid_but_unlikely(run, policy_file, routes, warning):
    result = run("check", policy_file(routes=routes))
    assert result.exit_code == 0
    assert warning in result.stderr


def test_check_refuses_a_wrong_policy(run, policy_file):
    file = policy_file(plans={"free": {"quota": "200/week"}})
    result = run("check")
    assert result.exit_code == 2
    assert f"{file}: plans.free.quota cannot be" in result.stderr


def test_a_token_is_one_that_the_policy_accepts(run, policy_file, deploy, clock):
    tokens = {"issuer": ["us", "them"], "audience": "app", "user_claim": "user.id"}
    policy_file(tokens=tokens)
    signed = request(headers={"Authorization": run("token", "42", "--expires-in", "2h").stdout})
    limiter = deploy(tokens=tokens)
    assert limiter.decide(signed).user == "42"
    clock.advance(7230)
    assert limiter.decide(signed).token_error == "expired"


def test_there_is_no_default_secret(run, monkeypatch):
    monkeypatch.delenv("TIERLINE_JWT_SECRET")
    result = run("token", "42")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "TIERLINE_JWT_SECRET" in result.stderr


def test_table_create_follows_the_template_and_can_run_twice(run, aws):
    name = f"made-{uuid.uuid4().hex}"
    results = [run("table", "create", "--store", f"dynamodb://{name}", "--json") for _ in range(2)]
    assert [json.loads(each.stdout)["created"] for each in results] == [True, False]
    client = boto3.client("dynamodb")
    table = client.describe_table(TableName=name)["Table"]
    assert table["BillingModeSummary"]["BillingMode"] == "PAY_PER_REQUEST"
    expiry = client.describe_time_to_live(TableName=name)["TimeToLiveDescription"]
    assert expiry == {"TimeToLiveStatus": "ENABLED", "AttributeName": "expires"}


def test_a_command_without_a_store_says_where_to_find_one(run):
    result = run("table", "create")
    assert result.exit_code == 2
    assert "TIERLINE_STORE" in result.stderr


def test_check_warns_of_bursts_that_can_double_the_price(run, policy_file):
    for exact, warns in ((30, False), (31, True)):
        policy_file(plans={"free": {"burst": f"{exact}/minute"}, "pro": {"burst": "600/minute"}})
        assert ("can pass 1 KB" in run("check").output) == warns
