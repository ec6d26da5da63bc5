"""`tierline init`. That SAM builds what it writes is in e2e."""

import re
import subprocess

import httpx
import pytest

from tests.support.builders import bearer
from tests.support.servers import ROOT, TIERLINE, at_noon, dev_server, program
from tierline.errors import SettingsError
from tierline.policy import load_policy
from tierline_cli import scaffold
from tierline_cli.commands import init
from tierline_cli.local.functions import Function
from tierline_cli.template import Template


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def project(run, tmp_path):
    folder = tmp_path / "new" / "minha api é"
    assert run("init", folder).exit_code == 0
    return folder


def test_the_template_is_ours_with_a_backend_for_the_demo(project):
    ours, theirs = (Template(root / "template.yaml").source for root in (ROOT, project))

    assert theirs["Resources"].pop("Backend")["Properties"]["CodeUri"] == "functions/backend"
    del theirs["Resources"]["BackendLogs"]
    ours["Parameters"]["AccountRoutes"]["Default"] = "true"
    for section in ("Parameters", "Conditions", "Resources", "Outputs"):
        ours[section] = {name: each for name, each in ours[section].items() if "Demo" not in name}
    assert theirs == ours


def test_the_policy_is_ours_with_blocks_on_addresses(project):
    ours, theirs = (load_policy(root / "layers/policy/tierline.toml") for root in (ROOT, project))

    assert (ours.addresses.blocks, theirs.addresses.blocks) == (False, True)
    assert theirs.plans == ours.plans


def test_nothing_of_the_demo_is_left(project):
    text = (project / "template.yaml").read_text()

    assert "demo" not in text.lower()
    assert not [p for p in contents(project) if re.search("demo|pycache", p.name)]
    mentioned = re.findall(r"(?:examples|functions|layers)/[\w./-]*\w", text)
    assert mentioned
    assert [path for path in mentioned if not (project / path).exists()] == []


def test_dev_and_smoke_work_inside_it(project):
    policy = project / "layers/policy/tierline.toml"
    policy.write_text(policy.read_text().replace("50/day", "3/day").replace("/api/cnpj", "/mine"))

    with dev_server(cwd=project) as server:
        mine = httpx.post(f"{server.url}/api/checkout", headers={"Authorization": bearer("7")})
        root = httpx.get(server.url)
        command = [TIERLINE, "smoke", server.url]
        smoke = subprocess.check_output(command, cwd=project, env=at_noon(), text=True)

    assert mine.json() == {"path": "/api/checkout", "user": "7"}
    assert root.json() == {"path": "/", "user": None}
    assert "GET /mine answered 200" in smoke
    assert "\n8 passed." in smoke


ACME = """
from tierline.accounts.entitlements import Entitlement
from tierline.payments.delivery import Change, Reading

def is_signed(delivery, secret, now):
    return delivery.headers.last("acme-token") == secret

def read(event, policy):
    return Reading((Change(event["user"], "acme", Entitlement(since=1, plan="pro")),))
"""
BACKEND = """
import os
from tierline.apigw import MINE, quota_headers

def handler(event, context):
    print("printed by the backend")
    if event["path"] == "/exit":
        os._exit(1)
    return {"statusCode": 200, "headers": quota_headers(event), "body": MINE[event["path"]]}
"""


def test_dev_runs_the_projects_own_copy_of_the_library(project):
    library = project / "layers/core/tierline"
    (library / "payments/providers/acme.py").write_text(ACME)
    with (library / "apigw.py").open("a") as module:
        module.write('MINE = {"/api/search": "mine"}\n')
    (project / "functions/backend/app.py").write_text(BACKEND)

    with (
        dev_server(cwd=project, env={"TIERLINE_ACME_SECRET": "s3"}) as server,
        httpx.Client(base_url=server.url, timeout=30) as api,
    ):
        paid = api.post("/webhooks/acme", headers={"acme-token": "s3"}, json={"user": "7"})
        reply = api.get("/api/search", headers={"Authorization": bearer("7")})
        failures = [api.get(path).status_code for path in ("/other", "/exit", "/api/search")]

    assert (paid.status_code, reply.text, reply.headers["X-RateLimit-Plan"]) == (200, "mine", "pro")
    assert failures == [502] * 3
    printed = "".join(server.lines)
    assert "printed by the backend" in printed
    assert printed.count("KeyError: '/other'") == 1
    assert "The process of Backend has ended" in printed


@pytest.mark.parametrize(
    ("handler", "advice"), [("app.main", "no function main"), ("index.handler", "runs Python")]
)
def test_a_backend_that_dev_cannot_run_is_explained(project, handler, advice):
    with pytest.raises(SettingsError, match=advice):
        Function("Backend", {"CodeUri": "functions/backend", "Handler": handler}, project)


@pytest.mark.parametrize("name", ["web/tierline.js", "template.yaml", "layers", "."])
@pytest.mark.parametrize("kind", ["file", "dead link"])
def test_it_writes_nothing_if_anything_is_in_the_way(run, tmp_path, name, kind):
    obstacle = tmp_path / "api" / name
    obstacle.parent.mkdir(parents=True, exist_ok=True)
    obstacle.write_text("mine") if kind == "file" else obstacle.symlink_to(tmp_path / "gone")
    before = contents(tmp_path)

    done = run("init", tmp_path / "api")

    assert done.exit_code == 1
    assert f"would overwrite {obstacle}." in done.stderr
    assert contents(tmp_path) == before


def test_other_files_may_be_there(run, tmp_path):
    (tmp_path / "functions").mkdir()
    (tmp_path / "functions/mine.py").write_text("mine")

    assert run("init", tmp_path).exit_code == 0
    assert (tmp_path / "functions/mine.py").read_text() == "mine"


def test_a_write_that_fails_leaves_nothing_behind(run, tmp_path, monkeypatch):
    unwritable = {tmp_path / "api/template.yaml/below a file": b""}
    monkeypatch.setattr(
        init, "project_files", lambda _http_api: scaffold.project_files() | unwritable
    )

    done = run("init", tmp_path / "api")

    assert (done.exit_code, "Cannot write" in done.stderr) == (1, True)
    assert contents(tmp_path) == {}


def test_its_readme_takes_a_newer_tierline_and_keeps_the_owners_changes(project, monkeypatch):
    program("git")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")

    def shell(script):
        script = script.replace("tierline init", f"{TIERLINE} init")
        subprocess.run(["sh", "-ec", script], cwd=project, check=True, capture_output=True)

    def change(name, old, new):
        text = (project / name).read_text()
        assert old in text
        (project / name).write_text(text.replace(old, new, 1))

    *_, keep, upgrade = re.findall(r"```sh\n(.*?)```", (project / "README.md").read_text(), re.S)
    newer = (project / "template.yaml").read_text()
    change("template.yaml", "MemorySize: 512", "MemorySize: 128")  # as an older release had it
    (project / "layers/core/tierline/retired.py").write_text("old = True\n")
    shell(keep)
    change("template.yaml", "functions/backend\n", "src\n")
    change("layers/policy/tierline.toml", "50/day", "7/day")
    shell("git commit -am Mine")

    shell(upgrade)

    assert (project / "template.yaml").read_text() == newer.replace("functions/backend\n", "src\n")
    assert "7/day" in (project / "layers/policy/tierline.toml").read_text()
    assert not (project / "layers/core/tierline/retired.py").exists()
    assert list(project.parent.iterdir()) == [project]


@pytest.mark.parametrize(("recorded", "named"), [("1.0.7\r\n", "1.0.7"), (None, "1.0.0")])
def test_check_warns_when_another_release_wrote_the_project(
    project, run, monkeypatch, recorded, named
):
    monkeypatch.chdir(project)
    record = project / ".tierline-version"
    assert run("--version").stdout.endswith(f"version {record.read_text()}")
    assert "Warning" not in run("check").stderr

    record.write_text(recorded) if recorded else record.unlink()

    assert f"deploys its own copy of {named}," in run("check").stderr
