"""Every widget and alarm in the template, held against what the real handlers print."""

import json
import re

import pytest

from tests.support.builders import ADDRESS, bearer
from tests.support.deliveries import signed, standard_event, stripe_event
from tests.support.loopback import serving_json
from tests.support.servers import ROOT
from tierline.apigw import settle
from tierline.errors import StoreError
from tierline.lambdas import settling
from tierline.limiter import Limiter
from tierline.policy import load_policy
from tierline_cli.local.functions import Function, functions_in
from tierline_cli.template import Template

LAMBDAS_OWN = {"Errors", "Invocations", "Throttles"}
SEARCH = re.compile(r"""SEARCH\('\{(.+?)\} MetricName="(\w+)" service="(.+?)"', 'Sum', \d+\)""")
QUERY_WORDS = {"stats", "sort", "limit", "as", "by", "asc", "desc", "sum", "count", "latest", "bin"}
QUERY_WORDS |= {"display"}


@pytest.fixture
def store(memory):
    return memory


@pytest.fixture
def template(stack_name):
    return Template(
        ROOT / "template.yaml", {"AWS::StackName": stack_name, "StripeApiKeyArn": "arn:key"}
    )


@pytest.fixture
def logs(template, policy_file, frozen, shared_store, store, printed, monkeypatch):
    """Takes the handlers through every outcome. Gives the lines in each log group."""
    declared = functions_in(template)
    groups = {}

    def call(name, *events):
        function = Function(name, declared[name], ROOT)
        for event in events:
            try:
                function(event)
            except Exception as error:
                if str(error) != "Unauthorized":
                    raise
        groups.setdefault(declared[name]["LoggingConfig"]["LogGroup"], []).extend(printed())

    limits = {
        "plans": {"anon": {"quota": "1/day"}, "free": {"quota": "9/day", "burst": "1/minute"}},
        "routes": [
            {"paths": ["/search"]},
            {"paths": ["/login"], "cost": 0, "rate": "1/minute"},
            {"paths": ["/me"], "token_required": True},
        ],
    }
    policy_file(**limits)
    call("Authorizer", *[ask("search"), ask("search", "marina"), ask("login"), ask("me")] * 2)
    call("PaymentWebhook", payment(frozen), payment(frozen) | {"body": "{}"})
    subscription = stripe_event(frozen(), user="7")["data"]["object"]
    with serving_json({"/v1/subscriptions": {"data": [subscription]}}) as url:
        monkeypatch.setenv("TIERLINE_STRIPE_URL", url)
        monkeypatch.setenv("TIERLINE_STRIPE_API_KEY", "rk_1")
        call("DailySync", {})
    call("MetricsRollup", {})
    call("Authorizer", *customers(policy_file, store))
    call("MetricsRollup", {})
    policy_file(mode="shadow", **limits)
    call("Authorizer", ask("search"))
    monkeypatch.setattr(store, "write", refuse)
    monkeypatch.setattr(store, "load", refuse)
    settling._configured_limiter.cache_clear()
    settle({"requestContext": {"authorizer": {"receipt": "any.receipt"}}}, 1)
    settling._configured_limiter.cache_clear()
    groups["BackendLogs"] = printed()
    call("Authorizer", ask("search"))
    call("PaymentWebhook", payment(frozen))
    return groups


def ask(path, user=None):
    return {
        "methodArn": f"arn:aws:execute-api:us-east-1:123456789012:api/prod/GET/{path}",
        "headers": {"Authorization": bearer(user)} if user else {},
        "requestContext": {"identity": {"sourceIp": ADDRESS}},
    }


def customers(policy_file, store):
    """An organisation's key on credits, a blocked user, and a path that two quotas would pay."""
    file = policy_file(
        keys={"prefix": "acme"},
        plans={"free": {"quota": "0/day", "per_seat": True, "quotas": {"exports": "1/day"}}},
        routes=[{"paths": ["/search"]}, {"paths": ["/export"], "quota": "exports"}],
    )
    accounts = Limiter(load_policy(file), store).accounts
    accounts.add_credits("org:acme", 5)
    accounts.block("user:13")
    keyed = ask("search") | {"headers": {"X-API-Key": accounts.create_key("org:acme").key}}
    return keyed, ask("search", "13"), ask("export/../search")


def payment(clock):
    headers, body = signed("standard", standard_event(clock(), plan="pro"), clock())
    return {"pathParameters": {"provider": "standard"}, "headers": headers, "body": body}


def refuse(*_):
    raise StoreError("access denied")


def metric(namespace, name, dimensions):
    """As a widget can name it: with any plan, but with one value of every other dimension."""
    named = (key if key == "plan" else f"{key}={value}" for key, value in dimensions.items())
    return f"{namespace} {name} {','.join(sorted(named))}"


def emitted(logs):
    """The metrics that were more than a zero at least once. Latency may round to one."""
    return {
        metric(spec["Namespace"], each["Name"], {name: line[name] for name in dimensions})
        for lines in logs.values()
        for line in lines
        for spec in line.get("_aws", {}).get("CloudWatchMetrics", [])
        for dimensions in spec["Dimensions"]
        for each in spec["Metrics"]
        if line[each["Name"]] or each["Unit"] != "Count"
    }


def lambdas_own(template):
    functions = functions_in(template)
    return {metric("AWS/Lambda", n, {"FunctionName": f}) for n in LAMBDAS_OWN for f in functions}


def widgets(template, kind):
    [dashboard] = template.resources("AWS::CloudWatch::Dashboard").values()
    every = json.loads(dashboard["DashboardBody"])["widgets"]
    assert {widget["type"] for widget in every} == {"alarm", "metric", "log"}
    return [widget["properties"] for widget in every if widget["type"] == kind]


def plotted(row):
    if isinstance(row[0], dict):
        schema, name, service = SEARCH.fullmatch(row[0]["expression"]).groups()
        namespace, *dimensions = schema.split(",")
        return metric(namespace, name, dict.fromkeys(dimensions) | {"service": service})
    namespace, name, *pairs = (part for part in row if isinstance(part, str))
    return metric(namespace, name, dict(zip(pairs[::2], pairs[1::2], strict=True)))


def watched(template):
    for alarm in template.resources("AWS::CloudWatch::Alarm").values():
        parts = [part["MetricStat"]["Metric"] for part in alarm.get("Metrics", [])[1:]]
        for each in parts or [alarm]:
            dimensions = {pair["Name"]: pair["Value"] for pair in each["Dimensions"]}
            yield metric(each["Namespace"], each["MetricName"], dimensions)


def discovered(value, name=""):
    """A line's fields as Logs Insights names them: `"Denied": [1]` is `Denied.0`."""
    if not isinstance(value, dict | list):
        return {name[1:]}
    inner = value.items() if isinstance(value, dict) else enumerate(value)
    return {field for key, each in inner for field in discovered(each, f"{name}.{key}")}


def test_every_metric_shown_is_emitted_and_every_one_paid_for_is_shown(template, logs):
    shown = {plotted(row) for widget in widgets(template, "metric") for row in widget["metrics"]}
    alarms = set(watched(template))

    assert (shown | alarms) - lambdas_own(template) == emitted(logs)


def test_every_log_widget_reads_fields_that_its_lines_have(template, logs):
    for widget in widgets(template, "log"):
        parts = r"SOURCE '(\w+)' \| (?:filter message = '([\w ]+)' \| )?(stats .+)"
        group, message, rest = re.fullmatch(parts, widget["query"]).groups()
        lines = [line for line in logs[group] if message in (None, line.get("message"))]
        fields = {field for line in lines for field in discovered(line)}
        aliases = set(re.findall(r" as (\w+)", rest))

        assert lines, widget["title"]
        assert set(re.findall(r"\b[A-Za-z_]\w*", rest)) - QUERY_WORDS - aliases <= fields
        assert not aliases & fields  # Logs Insights refuses to redefine a field
        assert not re.search(r"sort [^|]*,", rest)  # AWS documents one key only


@pytest.mark.parametrize(
    ("errors", "unauthorized", "rings"), [(500, 0, True), (500, 300, True), (301, 300, False)]
)
def test_a_failing_authorizer_rings_and_401s_do_not(template, errors, unauthorized, rings):
    alarm = template.resources("AWS::CloudWatch::Alarm")["AuthorizerCrashAlarm"]
    formula, *parts = alarm["Metrics"]
    sums = {"Invocations": 500, "Errors": errors, "Unauthorized": unauthorized or None}
    names = {part["Id"]: sums[part["MetricStat"]["Metric"]["MetricName"]] for part in parts}

    value = eval(formula["Expression"], {"FILL": lambda series, filler: series or filler}, names)

    assert (value > alarm["Threshold"]) == rings
    assert "AWS/Lambda Throttles FunctionName=Authorizer" in watched(template)


@pytest.mark.parametrize("key", ["", "arn:key"])
def test_the_dashboard_shows_every_alarm_and_each_one_reaches_the_topic(key):
    template = Template(ROOT / "template.yaml", {"StripeApiKeyArn": key})
    alarms = template.resources("AWS::CloudWatch::Alarm")
    [topic] = template.resources("AWS::SNS::Topic")

    assert widgets(template, "alarm")[0]["alarms"] == [f"{name}.Arn" for name in alarms]
    assert [alarm["AlarmActions"] for alarm in alarms.values()] == [[topic]] * len(alarms)
    silence_rings = [n for n, each in alarms.items() if each["TreatMissingData"] == "breaching"]
    assert silence_rings == ["RollupStoppedAlarm"]


def test_e_mail_is_optional(template):
    assert template.resources("AWS::SNS::Subscription") == {}
    with_address = Template(ROOT / "template.yaml", {"AlarmEmail": "ops@example.com"})
    [subscription] = with_address.resources("AWS::SNS::Subscription").values()
    assert (subscription["Protocol"], subscription["Endpoint"]) == ("email", "ops@example.com")


def test_the_manual_lists_every_metric_and_no_caller_is_a_dimension(logs, stack_name):
    manual = (ROOT / "docs/guides/observability.md").read_text(encoding="utf-8")
    for _, name, dimensions in map(str.split, emitted(logs)):
        assert f"`{name}`" in manual
        assert dimensions in (f"service={stack_name}", f"plan,service={stack_name}")
