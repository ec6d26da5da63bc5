"""`tierline init --http-api`. That SAM builds and deploys what it writes is in e2e."""

import json
import re
import runpy
import subprocess

import httpx
import pytest

from tests.support.builders import bearer
from tests.support.servers import ROOT, TIERLINE, at_noon, dev_server
from tierline_cli.local.api import Api
from tierline_cli.local.gateway import Gateway
from tierline_cli.local.http import HttpRequest
from tierline_cli.template import Template


@pytest.fixture
def project(run, tmp_path):
    assert run("init", "--http-api", tmp_path / "api").exit_code == 0
    return tmp_path / "api"


def test_the_backend_has_the_authorizers_place_and_role(project):
    text = (project / "template.yaml").read_text()
    ours, theirs = (Template(root / "template.yaml").source for root in (ROOT, project))
    authorizer = ours["Resources"]["Authorizer"]["Properties"]
    backend = theirs["Resources"]["Backend"]["Properties"]

    assert backend["Policies"] == [{"Ref": "SettlePolicy"}, *authorizer["Policies"]]
    assert backend["Environment"]["Variables"].pop("TIERLINE_ALLOWED_ORIGIN")
    assert backend["Environment"] == authorizer["Environment"]
    assert not re.search("(?i)authorizer|demo|RestApi|Type: Api|/prod", text)
    referred = set(re.findall(r"(?:!Ref |!GetAtt |\$\{)(?!AWS::)(\w+)", text))
    _, subjects = theirs["Resources"]["Dashboard"]["Properties"]["DashboardBody"]["Fn::Sub"]
    assert referred <= {*theirs["Parameters"], *theirs["Resources"], *subjects}
    mentioned = re.findall(r"(?:examples|functions|layers)/[\w./-]*\w", text)
    assert [path for path in mentioned if not (project / path).exists()] == []
    assert set(re.findall(r"\{\w+\+\}", text)) == {"{proxy+}"}
    assert "tierline init --http-api ../tierline-next" in (project / "README.md").read_text()


def test_its_dashboard_and_alarms_watch_the_backend(project):
    template = Template(project / "template.yaml")
    alarms = template.resources("AWS::CloudWatch::Alarm")
    [dashboard] = template.resources("AWS::CloudWatch::Dashboard").values()
    body = dashboard["DashboardBody"]

    assert json.loads(body)["widgets"][0]["properties"]["alarms"] == [f"{n}.Arn" for n in alarms]
    assert set(re.findall(r"SOURCE '(\w+)'", body)) == {"BackendLogs", "MetricsRollupLogs"}
    assert set(re.findall(r'"FunctionName", "(\w+)"', body)) == {"Backend", "MetricsRollup"}
    watched = {a["MetricName"] for a in alarms.values() if a["Dimensions"][0]["Value"] == "Backend"}
    assert watched == {"Errors", "Throttles"}


def test_its_sample_event_is_counted(project, policy_file, monkeypatch):
    policy_file()
    monkeypatch.setenv("TIERLINE_ALLOWED_ORIGIN", "*")
    handler = runpy.run_path(str(project / "functions/backend/app.py"))["handler"]
    answer = handler(json.loads((project / "events/backend.json").read_text()), None)

    assert answer["headers"]["X-RateLimit-Remaining"] == "49"


def test_dev_and_smoke_work_inside_it(project):
    policy = project / "layers/policy/tierline.toml"
    small = policy.read_text().replace("50/day", "3/day").replace("200/day", "2/day")
    policy.write_text(f"notify_at = [50]\n{small}")

    with dev_server(cwd=project) as server:
        with httpx.Client(base_url=server.url, timeout=30) as api:
            cookie = {"Cookie": f"a=b; token={bearer('7').split()[1]}"}
            mine, usage = (api.get(p, headers=cookie) for p in ("/api/search", "/tierline/usage"))
            statuses = [api.get(path).status_code for path in ("/", "/limite")]
        command = [TIERLINE, "smoke", server.url]
        smoke = subprocess.check_output(command, cwd=project, env=at_noon(), text=True)

    assert mine.json() == {"path": "/api/search", "user": "7"}
    assert (usage.json()["used"], statuses) == (1, [200, 200])
    assert "\n8 passed, 4 not checked." in smoke
    assert '"caller": "user:7"' in "".join(server.lines).partition("  notice  ")[2]
    assert "429  GET /api  anon  0/3 left  over quota" in "".join(server.lines)


@pytest.mark.parametrize(
    ("events", "status"),
    [({"All": {"Type": "HttpApi"}}, 200), ({}, 404)],
)
def test_dev_serves_the_default_route_and_a_bare_value(tmp_path, events, status):
    resources = {
        "Api": {"Type": "AWS::Serverless::HttpApi"},
        "Mine": {"Type": "AWS::Serverless::Function", "Properties": {"Events": events}},
    }
    (file := tmp_path / "template.yaml").write_text(json.dumps({"Resources": resources}))
    functions = {"Mine": lambda event: [event["routeKey"], event["queryStringParameters"]]}
    gateway = Gateway(Api(Template(file)), functions, "localhost", lambda _: None)

    reply = gateway(HttpRequest("GET", "/a/b", "q=1&q=2", [], b"", "127.0.0.1"))

    expected = ["$default", {"q": "1,2"}] if events else {"message": "Not Found"}
    assert (reply.status, json.loads(reply.body)) == (status, expected)
