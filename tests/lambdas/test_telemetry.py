import json
import subprocess
import sys

import pytest
from aws_lambda_powertools.metrics import EphemeralMetrics
from aws_lambda_powertools.metrics.functions import is_metrics_disabled

from tierline.lambdas.telemetry import Telemetry


def test_a_metric_is_defined_as_powertools_defines_it(monkeypatch, capsys):
    monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", "shop")
    telemetry = Telemetry()
    telemetry.emit(telemetry.metrics({"Denied": 1, "Latency": 2.5}, plan="free"))
    ours = json.loads(capsys.readouterr().out)

    theirs = EphemeralMetrics(namespace="tierline", service="shop")
    theirs.add_dimension("plan", "free")
    theirs.add_metric("Denied", "Count", 1)
    theirs.add_metric("Latency", "Milliseconds", 2.5)
    expected = theirs.serialize_metric_set()
    expected["_aws"]["Timestamp"] = pytest.approx(expected["_aws"]["Timestamp"], rel=1e-6)
    assert ours == expected | {"Denied": 1, "Latency": 2.5}  # Powertools puts each in a list


@pytest.mark.parametrize("dev", [None, "1", "no"])
@pytest.mark.parametrize("disabled", [None, "True", "false"])
def test_powertools_settings_turn_metrics_off(monkeypatch, capsys, disabled, dev):
    for name, value in (("POWERTOOLS_METRICS_DISABLED", disabled), ("POWERTOOLS_DEV", dev)):
        if value:
            monkeypatch.setenv(name, value)
    telemetry = Telemetry()
    telemetry.emit(telemetry.metrics({"Allowed": 1}))
    assert (capsys.readouterr().out == "") == is_metrics_disabled()


@pytest.mark.parametrize("service", ["tierline", "shop"])
def test_each_of_the_librarys_lines_is_logged_once_from_the_first(monkeypatch, service):
    monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", service)
    script = """
import logging
from tierline.lambdas.telemetry import Telemetry
for number in range(2):
    Telemetry()
    logging.getLogger("tierline").warning("line %s", number)
"""
    lines = map(json.loads, subprocess.check_output([sys.executable, "-c", script]).splitlines())
    assert [(line["service"], line["message"]) for line in lines] == [
        (service, "line 0"),
        (service, "line 1"),
    ]
