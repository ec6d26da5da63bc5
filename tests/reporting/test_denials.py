"""The day's 429s: counted in memory and stored in batches, or read from a stack's metrics."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import boto3
import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from tests.support.builders import request
from tierline.apigw import protect
from tierline.asgi import QuotaMiddleware
from tierline.errors import StoreUnavailable
from tierline.lambdas.decision_metrics import report_decision
from tierline.lambdas.telemetry import Telemetry
from tierline.limiter import Limiter
from tierline.policy import load_policy
from tierline.reporting.denials import Denials, stored_denials

LIMITS = {
    "plans": {"anon": {"quota": "1/day"}, "free": {"burst": "1/minute"}},
    "timezone": "America/Sao_Paulo",
}
EXITS_AFTER_A_FORK = """
import os, sys
from tierline import Limiter, Request

limiter = Limiter.from_file(sys.argv[1], sys.argv[2], clock=lambda: float(sys.argv[3]))
def visit(times):
    for _ in range(times):
        limiter.decide(Request("GET", "/api/search", "203.0.113.7", []))
visit(1 + 2)
if os.fork():
    os.wait()
else:
    visit(10)
"""

in_memory = pytest.mark.parametrize("store", ["memory"], indirect=True)


@pytest.fixture
def start(policy_file, shared_store, clock, timers):
    return lambda **changes: Limiter.from_file(policy_file(**LIMITS | changes), clock=clock)


@pytest.fixture
def reported(run):
    def figures(*arguments):
        report = json.loads(run("report", "--json", *arguments).stdout)
        return report["denied"], report["denied_by_reason"], report["would_deny"]

    return figures


def visit(limiter, times, **who):
    return [limiter.decide(request(**who)) for _ in range(times)]


def test_processes_add_up_by_reason_with_no_further_request(start, timers, reported):
    one, other, shadowed = start(), start(), start(mode="shadow")
    one.accounts.block("user:13")
    visit(one, 1 + 3)
    visit(other, 4)
    visit(other, 1 + 2, user="42")
    visit(shadowed, 5)
    visit(shadowed, 1, user="13")

    assert len(timers) == 3
    while timers:
        timers.pop().ring()

    assert reported() == (10, {"quota": 7, "burst": 2, "blocked": 1}, 5)


@pytest.mark.parametrize("store", ["dynamodb"], indirect=True)
def test_a_flood_is_one_write_and_a_quiet_process_makes_none(start, timers, aws):
    limiter = start()
    visit(limiter, 1)
    assert timers == []
    visit(limiter, 50)
    aws.reset()

    timers.pop().ring()
    limiter.flush()

    assert (aws.calls, timers) == (["UpdateItem"], [])


@in_memory
def test_each_goes_to_its_own_day_in_the_policys_zone(start, clock, reported):
    limiter = start()
    for moment, denied in (("2030-01-16T02:59:59Z", 2), ("2030-01-16T03:00:00Z", 3)):
        clock.set(moment)
        visit(limiter, 1 + denied)

    limiter.flush()

    assert [reported("--day", day)[0] for day in ("2030-01-15", "2030-01-16")] == [2, 3]


@pytest.mark.parametrize("has_landed", [False, True])
def test_a_write_that_fails_is_made_again_and_counts_once(
    start, timers, store, reported, monkeypatch, caplog, has_landed
):
    limiter, write = start(), store.write
    visit(limiter, 1 + 3)

    def failing(writes):
        if has_landed:
            write(writes)
        raise StoreUnavailable("no reply")

    with monkeypatch.context() as outage:
        outage.setattr(store, "write", failing)
        timers.pop().ring()
    assert "429s could not be stored: no reply" in caplog.text
    assert len(timers) == 1
    visit(limiter, 2)
    timers.pop().ring()

    assert reported()[0] == 5


def test_a_parent_and_its_fork_each_store_their_own_at_exit(
    policy_file, redis_url, redis_store, clock
):
    file = policy_file(**LIMITS)
    program = [sys.executable, "-W", "ignore", "-c", EXITS_AFTER_A_FORK]

    subprocess.run([*program, file, redis_url, str(clock())], check=True)

    calendar = load_policy(file).calendar
    stored = stored_denials(calendar, redis_store, calendar.date_at(clock.now), clock.now)
    assert stored == Denials({"quota": 12})


@in_memory
def test_an_asgi_server_stores_them_when_it_shuts_down(start, reported):
    with TestClient(QuotaMiddleware(Starlette(), start())) as client:
        assert [client.get("/api/search").status_code for _ in "abc"] == [404, 429, 429]
        assert reported()[0] == 0

    assert reported()[0] == 2


@in_memory
@pytest.mark.parametrize(("in_a_stack", "stored"), [(False, 2), (True, 0)])
def test_a_protected_function_counts_in_the_store_or_in_its_stacks_metrics(
    start, reported, monkeypatch, in_a_stack, stored
):
    if in_a_stack:
        monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "shop-Backend-1")
        monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", "shop")
    limiter = start()
    handler = protect(limiter)(lambda *_: {"statusCode": 200})
    for _ in range(3):
        context = {"identity": {"sourceIp": "203.0.113.7"}}
        handler({"httpMethod": "GET", "path": "/api/search", "requestContext": context}, None)

    limiter.flush()

    assert reported()[0] == stored


@in_memory
class TestWithAStack:
    @pytest.fixture(autouse=True)
    def _stack(self, stack_name, policy_file, aws, monkeypatch):
        policy = policy_file(**LIMITS).read_bytes()
        settings = {"TIERLINE_STORE": "memory://"}
        stack = SimpleNamespace(name=stack_name, settings=settings, policy=policy)
        monkeypatch.setattr("tierline_cli.deployment.Deployment", lambda _name: stack)

    @pytest.fixture
    def authorize(self, deploy, printed, clock):
        """Decides as the authorizer does, and puts the metrics that it prints into CloudWatch."""

        def authorize(times, *, user=None, days_ago=0, **changes):
            for decision in visit(deploy(**LIMITS | changes), times, user=user):
                report_decision(Telemetry(), decision, 0)
            at = datetime.fromtimestamp(clock(), UTC) - timedelta(days_ago)
            points = [
                {
                    "MetricName": metric["Name"],
                    "Dimensions": [{"Name": n, "Value": line[n]} for n in spec["Dimensions"][0]],
                    "Value": line[metric["Name"]],
                    "Timestamp": at,
                }
                for line in printed()
                for spec in line.get("_aws", {}).get("CloudWatchMetrics", [])
                for metric in spec["Metrics"]
            ]
            boto3.client("cloudwatch").put_metric_data(Namespace="tierline", MetricData=points)

        return authorize

    def test_its_metrics_join_what_middleware_stored(self, authorize, start, reported):
        limiter = start()
        authorize(1 + 3)
        authorize(1 + 2, user="42")
        authorize(9, days_ago=1)
        visit(limiter, 1)
        limiter.flush()

        assert reported("--stack", "shop") == (6, {"quota": 4, "burst": 2}, 0)

    def test_on_a_day_with_shadow_mode_only_blocks_have_a_reason(self, authorize, start, reported):
        start().accounts.block("user:13")
        authorize(1 + 4, mode="shadow")
        authorize(1, user="13", mode="shadow")
        authorize(2)

        assert reported("--stack", "shop") == (3, {"blocked": 1, "unknown": 2}, 4)

    def test_metrics_that_cannot_be_read_are_not_a_zero(self, start, run, aws):
        start()
        aws.outage = "error"

        result = run("report", "--json", "--stack", "shop")

        assert json.loads(result.stdout)["denied"] is None
        assert "could not be read" in result.stderr
