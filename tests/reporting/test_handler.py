"""The scheduled function, with its sample event, on DynamoDB."""

import json
import runpy
from fnmatch import fnmatchcase
from types import SimpleNamespace

import pytest

from tests.support.builders import NO_WAITING
from tests.support.servers import ROOT
from tierline.errors import StoreError
from tierline_cli.local.functions import functions_in
from tierline_cli.template import Template

EVENT = json.loads((ROOT / "events/rollup.json").read_text())


@pytest.fixture
def store(dynamodb):
    return dynamodb


@pytest.fixture
def invoke(site_with, frozen, shared_store, stack_name, monkeypatch):
    site_with().visit(3)
    monkeypatch.setattr("tierline.lambdas.rollup.Retries.outlasting", lambda _: NO_WAITING)

    def invoke(millis_left):
        handler = runpy.run_path(str(ROOT / "functions/metrics_rollup/app.py"))["handler"]
        return handler(EVENT, SimpleNamespace(get_remaining_time_in_millis=lambda: millis_left))

    return invoke


def test_it_closes_earlier_days_and_logs_today(invoke, printed):
    result = invoke(10_000)

    assert result == {"complete": True, "days": [f"2030-01-{day}" for day in range(12, 16)]}
    metric, anon, _free, _pro, top = printed()
    assert metric["RollupsFinished"] == 1
    assert (anon["plan"], anon["day"], anon["used"]) == ("anon", "2030-01-15", 3)
    assert (anon["under_10"], anon["from_10"], anon["from_50"]) == (1, 0, 0)
    assert (top["message"], top["caller"], top["used"]) == ("top address", "ip:203.0.113.7", 3)


def test_it_says_so_when_it_runs_out_of_time(invoke, printed):
    assert invoke(2_000)["complete"] is False

    metric, error = printed()  # and no figures, which the dashboard would take for whole
    assert metric["RollupsFinished"] == 0
    assert error["level"] == "ERROR"
    assert "ran out of time" in error["message"]


def test_it_fails_when_the_store_does(invoke, aws, printed):
    aws.outage = "error"
    with pytest.raises(StoreError):
        invoke(10_000)
    assert [line["RollupsFinished"] for line in printed()] == [0]


def test_its_role_allows_what_it_does_and_nothing_else(invoke, aws):
    aws.reset()
    invoke(10_000)

    function = functions_in(Template(ROOT / "template.yaml"))["MetricsRollup"]
    scan, keyed = function["Policies"][0]["Statement"]
    assert {scan["Action"], *keyed["Action"]} == {f"dynamodb:{call}" for call in aws.calls}
    [pattern] = keyed["Condition"]["ForAllValues:StringLike"]["dynamodb:LeadingKeys"]
    touched = [item for body in aws.bodies if (item := body.get("Key") or body.get("Item"))]
    assert {fnmatchcase(item["pk"]["S"], pattern) for item in touched} == {True}
    assert [event["Type"] for event in function["Events"].values()] == ["Schedule"]
