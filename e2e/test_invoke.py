"""Each built function with its sample event, under the emulator that `sam local invoke` uses."""

import json
import re
import shutil
import sys

import httpx
import pytest

from e2e.programs import ARCHITECTURE, LAMBDA_PYTHON, PATIENCE, run, serving
from tests.support.servers import ROOT, TIERLINE, free_port
from tierline_cli.local.aws import sdk_settings
from tierline_cli.local.functions import functions_in, variables
from tierline_cli.template import Template

EVENTS = ROOT / "events"
SETTINGS = json.loads((EVENTS / "settings.json").read_text())["Parameters"]
WEBHOOKS = [file.stem.removeprefix("webhook-") for file in sorted(EVENTS.glob("webhook-*"))]
WITH_A_SYNC = {"StripeApiKeyArn": "arn:key"}

# A function, its event, and what the answer has to hold.
SAMPLES = [
    ("Authorizer", "authorizer-anonymous", ['"ip:203.0.113.7"', '"Allow"', '"remaining": "49"']),
    ("Authorizer", "authorizer-signed-in", ['"user:42"', '"Allow"', '"remaining": "199"']),
    ("Authorizer", "authorizer-key", ['"ip:203.0.113.7"', '"Allow"']),  # the policy has no keys
    *(("PaymentWebhook", f"webhook-{name}", ['"statusCode": 400']) for name in WEBHOOKS),
    ("CustomerRoutes", "account-usage", ['"statusCode": 200', "user:42"]),
    ("MetricsRollup", "rollup", ['"complete": true']),
    ("DailySync", "rollup", ["{}"]),  # it has no provider's key
    ("LimitPage", "limit-page", ['"statusCode": 200', "R$39"]),
    ("DemoApi", "backend", ['"X-RateLimit-Remaining": "199"', "results"]),
    ("Backend", "backend", ['"X-RateLimit-Remaining": "199"', "/api/search"]),
]


@pytest.fixture(scope="module")
def functions(host_build, tmp_path_factory):
    """Ours, and the one that `tierline init` adds: a single file, which SAM only copies."""
    owners = tmp_path_factory.mktemp("init")
    run(TIERLINE, "init", owners)
    shutil.copytree(owners / "functions/backend", host_build / "Backend")
    templates = (Template(each / "template.yaml", WITH_A_SYNC) for each in (owners, host_build))
    return {name: spec for each in templates for name, spec in functions_in(each).items()}


@pytest.fixture
def invoke(host_build, functions, tmp_path):
    [emulator] = ROOT.glob(f".venv-sam/lib/*/*/samcli/local/rapid/aws-lambda-rie-{ARCHITECTURE}")

    def call(name, event):
        # As in SAM, the settings file reaches only the variables that the template declares.
        env = {key: SETTINGS.get(key, value) for key, value in variables(functions[name]).items()}
        env = {key: value for key, value in env.items() if value != "arn:key"}
        policy = host_build.parents[1] / "layers/policy"
        env["TIERLINE_POLICY"] = env["TIERLINE_POLICY"].replace("/opt", str(policy))
        env |= sdk_settings(f"http://127.0.0.1:{free_port()}")
        env |= {"PYTHONPATH": str(host_build / "CoreLayer/python")}
        port = free_port()
        command = [emulator, "--runtime-interface-emulator-address", f"127.0.0.1:{port}"]
        command += ["--runtime-api-address", f"127.0.0.1:{free_port()}"]
        command += [LAMBDA_PYTHON, "-m", "awslambdaric", functions[name]["Handler"]]
        with serving(command, port, tmp_path / "log", cwd=host_build / name, env=env) as url:
            path = "/2015-03-31/functions/function/invocations"
            answer = httpx.post(url + path, content=event, timeout=PATIENCE)
        print((tmp_path / "log").read_text())
        return json.dumps(answer.json())

    return call


def test_every_function_and_event_is_tried_and_so_are_the_manuals_commands(functions):
    docs = (ROOT / "docs/guides/deploying.md").read_text()
    events = {file.stem for file in EVENTS.glob("*.json")} - {"settings", "notice"}
    tried = {(name, event) for name, event, _ in SAMPLES}

    shown = set(re.findall(r"sam local invoke (\w+) .*events/([\w-]+)\.json$", docs, re.M))
    signed = re.findall(r"events/sign.py ([\w-]+) \| sam local invoke (\w+) ", docs)
    shown |= {(name, f"webhook-{sample}") for sample, name in signed}

    assert ({name for name, _ in tried}, {event for _, event in tried}) == (set(functions), events)
    assert set() < shown <= tried


@pytest.mark.parametrize(("name", "event", "expected"), SAMPLES)
def test_a_sample_event(invoke, name, event, expected):
    answer = invoke(name, (EVENTS / f"{event}.json").read_text())

    assert [text for text in expected if text not in answer] == [], answer


@pytest.mark.parametrize("sample", WEBHOOKS)
def test_a_sample_webhook_once_it_is_signed(invoke, sample):
    event = run(sys.executable, EVENTS / "sign.py", sample)

    not_for_sale = {"stripe": "which no plan lists", "stripe-pack": "[packs]"}  # in this policy
    expected = not_for_sale.get(sample, "Accepted.")
    assert expected in invoke("PaymentWebhook", event)
