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


def test_check_says_what_teams_keys_and_metering_mean(run, ask, policy_file):
    team = {"quota": "9000/month", "renews": "billing", "per_seat": True}
    export = {"paths": ["/export"], "quota": "exports", "rate": "2/minute", "by": "user"}
    policy_file(
        unit={"en": "tokens", "pt": "fichas"},
        notify_at=[80, 100],
        refund_on=["5xx", "404"],
        plans={"team": team | {"quotas": {"exports": "20/day"}}},
        routes=[{"paths": ["/chat"], "cost": 9, "settle": True}, export | {"keys": False}],
        packs={"small": {"units": 1000, "price": "R$19", "quota": "exports"}},
        tokens={"org_claim": "o.id", "issuer": ["us", "them"]},
        keys={"prefix": "acme", "managers": {"role": ["admin", "owner"]}},
        addresses={"blocks": True},
    )
    result, figures = run("check"), ask("check")

    for words in (
        "9,000 a month for each seat, from the billing date",
        "exports: 20 a day for each seat\n",
        "exports: none",
        "the issuer must be us or them",
        "a user's plan, credits and block do not follow them into an organisation",
        "each new organisation has a free quota of its own",
        "start with acme_; sent in X-API-Key",
        "members whose role is admin or owner can manage",
        "on accounts, addresses and ranges",
        "tokens (en) or fichas (pt)",
        "small gives 1,000 credits for exports, at R$19",
        "at 80%, 100% of a limit",
        "answers with 5xx or 404 cost nothing",
        "costs 9; that is an estimate, which the backend settles; takes keys",
        "costs 1 of the quota exports; 2/minute by member or key, sliding; ignores keys",
    ):
        assert words in result.stdout
    assert figures["warnings"] == []
    assert figures["plans"]["team"]["quotas"] == {"exports": {"quota": 20, "period": "day"}}
    assert [(each["settle"], each["keys"]) for each in figures["routes"]] == [(1, 1), (0, 0)]


EXPORTS = {"plans": {"pro": {"quotas": {"exports": "2/day"}}}}


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"routes": []}, "no quota ever applies"),
        ({"routes": [{"paths": ["/x"], "cost": 51}]}, "whole quota of anon"),
        (EXPORTS | {"routes": [{"paths": ["/x"], "cost": 3, "quota": "exports"}]}, "quota of pro"),
        (EXPORTS, "No route uses the quota exports"),
        ({"plans": {"pro": {"renews": "billing"}}}, "has no monthly quota"),
        ({"keys": {"prefix": "a"}, "routes": [{"paths": ["/x"], "keys": False}]}, "on no route"),
        ({"keys": {"prefix": "a", "managers": {"role": ["admin"]}}}, "Set organisations = true"),
    ],
)
def test_check_warns_of_what_is_valid_but_unlikely(run, policy_file, changes, warning):
    result = run("check", policy_file(**changes))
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


def test_a_token_can_name_an_organisation(run, ask, policy_file, deploy):
    tokens = {"org_claim": "o.id", "forward_claims": ["role"]}
    policy_file(tokens=tokens)
    member = ask("token", "42", "--org", "acme", "--claim", "role=a=b")["token"]

    decision = deploy(tokens=tokens).decide(request(headers={"Authorization": member}))

    assert (decision.caller, decision.user, decision.claims) == ("org:acme", "42", {"role": "a=b"})
    assert ask("token", "--explain", input=member)["org"] == "acme"
    assert "org:acme" in run("token", "--explain", input=member).stdout
    assert "no id in o.id" in run("token", "--explain", input=run("token", "42").stdout).stdout


@pytest.mark.parametrize(
    ("flags", "named"),
    [(["--org", "acme"], "tokens.org_claim"), (["--org", ""], "--org"), (["--claim", "a"], "'a'")],
)
def test_a_token_that_would_not_be_what_was_asked_is_refused(run, policy_file, flags, named):
    policy_file()
    result = run("token", "42", *flags)
    assert (result.exit_code, result.stdout, named in result.stderr) == (2, "", True)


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
