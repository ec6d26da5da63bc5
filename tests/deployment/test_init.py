"""`tierline init`. That SAM builds what it writes is in e2e."""

import os
import re
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.support.builders import bearer
from tests.support.servers import ROOT, TIERLINE, at_noon, dev_server, program
from tierline.errors import SettingsError
from tierline.pages import limit_page
from tierline.policy import parse_policy
from tierline_cli import scaffold
from tierline_cli.commands import init
from tierline_cli.local.functions import Function, functions_in
from tierline_cli.local.instance import started
from tierline_cli.sections import sections_in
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


def test_the_policy_is_neutral_and_keeps_history_and_blocks(project):
    text = (project / "layers/policy/tierline.toml").read_text()
    policy = parse_policy(text)

    assert text.isascii()
    assert {policy.upgrade_url, policy.signup_url, policy.signin_url, policy.checkout_url} == {""}
    assert (policy.addresses.blocks, policy.history_days) == (True, 400)
    assert parse_policy(re.sub(r"(?m)^# (\w+ = |\[)", r"\1", text)).packs


def test_its_pages_lead_only_to_pages_that_the_owner_has_named(project):
    def links(text):
        policy = parse_policy(text.replace("# price", "price", 1) + "[packs.small]\nunits = 5\n")
        found = re.findall(
            r'<a [^>]*href="([^"?][^"]*)"', limit_page(policy, {"plan": "anon"}).body
        )
        return set(found)

    text = (project / "layers/policy/tierline.toml").read_text()

    assert links(text) == set()
    named = text.replace('checkout_url = ""', 'checkout_url = "/pay"')
    assert links(named) == {"/pay?plan=pro", "/pay?pack=small"}


def test_every_marked_section_has_its_end_and_a_variant_that_replaces_it():
    def names(file):
        text = file.read_text()
        assert re.findall(r"# <([\w-]+)>", text) == re.findall(r"# </([\w-]+)>", text)
        return set(sections_in(text))

    variants = map(names, ROOT.glob("cli/tierline_cli/starter*/template.yaml"))

    assert names(ROOT / "template.yaml") == set().union(*variants)


def test_the_layer_is_the_installed_library_and_the_project_has_none_of_it(project, run, tmp_path):
    def files(folder):
        found = (file for file in folder.rglob("*") if "__pycache__" not in file.parts)
        return {file.relative_to(folder): file.read_bytes() for file in found if file.is_file()}

    pin = (project / "layers/core/tierline-version").read_text()

    assert run("layer", tmp_path / "layer", "--release", f"\ufeff{pin}\r").exit_code == 0

    assert files(tmp_path / "layer/python/tierline") == files(ROOT / "layers/core/tierline")
    assert not list((project / "layers").rglob("*.py"))
    for listed in (tmp_path / "layer/requirements.txt", project / "layers/core/requirements.txt"):
        assert not re.search(r"(?im)^tierline", listed.read_text())


def make(project, layer, into, path=f"{Path(TIERLINE).parent}:{os.environ['PATH']}"):
    """As `sam build` runs it."""
    into.mkdir()
    command = [program("make"), f"build-{layer.title()}Layer", f"ARTIFACTS_DIR={into}"]
    options = {"cwd": project / "layers" / layer, "env": os.environ | {"PATH": path}}
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_a_store_beside_the_policy_is_not_deployed(project, tmp_path):
    for name in ("tierline.db", "tierline.db-wal"):
        (project / "layers/policy" / name).write_text("customers")

    assert make(project, "policy", tmp_path / "built").returncode == 0

    assert [file.name for file in (tmp_path / "built").iterdir()] == ["tierline.toml"]


@pytest.mark.parametrize(
    ("file", "advice"),
    [
        ("tierline-version", "The project is for tierline 1.0.7, but"),
        ("tierline/payments/providers/acme.py", "acme.py\nThese would not be deployed."),
        (None, "that has tierline, and build without --use-container"),
    ],
)
def test_the_layer_is_not_built_from_the_wrong_parts(project, tmp_path, file, advice):
    if file:
        (target := project / "layers/core" / file).parent.mkdir(parents=True, exist_ok=True)
        target.write_text("1.0.7\r\n")

    done = make(project, "core", tmp_path / "built", **({} if file else {"path": str(tmp_path)}))

    assert done.returncode != 0
    assert advice in done.stderr
    assert not list((tmp_path / "built").iterdir())


def test_nothing_of_the_demo_is_left(project):
    text = (project / "template.yaml").read_text()

    assert "demo" not in text.lower()
    assert not [p for p in contents(project) if re.search("demo|pycache", p.name)]
    mentioned = re.findall(r"(?:examples|functions|layers)/[\w./-]*\w", text)
    assert mentioned
    assert [path for path in mentioned if not (project / path).exists()] == []


def test_dev_and_smoke_work_inside_it(project):
    policy = project / "layers/policy/tierline.toml"
    policy.write_text(policy.read_text().replace("50/day", "3/day").replace('"/api"', '"/mine"'))

    with dev_server(cwd=project) as server:
        mine = httpx.post(f"{server.url}/api/checkout", headers={"Authorization": bearer("7")})
        root = httpx.get(server.url)
        command = [TIERLINE, "smoke", server.url]
        smoke = subprocess.check_output(command, cwd=project, env=at_noon(), text=True)

    assert mine.json() == {"path": "/api/checkout", "user": "7"}
    assert root.json() == {"path": "/", "user": None}
    assert "GET /mine answered 200" in smoke
    assert "\n8 passed, 4 not checked." in smoke


BACKEND = """
import os
from mine import PAGES
from tierline.apigw import quota_headers

def handler(event, context):
    print("printed by the backend")
    if event["path"] == "/exit":
        os._exit(1)
    return {"statusCode": 200, "headers": quota_headers(event), "body": PAGES[event["path"]]}
"""


def test_dev_runs_the_owners_backend_and_shows_its_faults(project):
    (project / "functions/backend/mine.py").write_text('PAGES = {"/api": "mine"}\n')
    (project / "functions/backend/app.py").write_text(BACKEND)

    with dev_server(cwd=project) as server, httpx.Client(base_url=server.url, timeout=30) as api:
        reply = api.get("/api", headers={"Authorization": bearer("7")})
        failures = [api.get(path).status_code for path in ("/other", "/exit", "/api")]

    assert (reply.text, reply.headers["X-RateLimit-Plan"]) == ("mine", "free")
    assert failures == [502] * 3
    printed = "".join(server.lines)
    assert f"curl -i {server.url}/api\n" in printed
    assert "printed by the backend" in printed
    assert printed.count("KeyError: '/other'") == 1
    assert "The process of Backend has ended" in printed


@pytest.mark.parametrize(("mark", "warnings"), [("# ", 1), ("", 0)])
def test_dev_warns_of_a_backend_that_could_not_settle_on_aws(project, capfd, mark, warnings):
    file = project / "template.yaml"
    file.write_text(file.read_text().replace("# Policies:", f"{mark}Policies:"))
    (project / "functions/backend/app.py").write_text(
        "from tierline.apigw import settle\nhandler = lambda event, _: event and settle(event, 1)\n"
    )

    with started("Backend", functions_in(Template(file))["Backend"], project, []) as backend:
        backend.wait_until_loaded()
        backend({})
        backend({})
        assert "SettlePolicy" not in capfd.readouterr().err
        for _ in range(3):
            backend({"requestContext": {}})

    assert capfd.readouterr().err.count("Backend settles, but") == warnings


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
    (project / "functions/retired.py").write_text("old = True\n")
    shell(keep)
    change("template.yaml", "functions/backend\n", "src\n")
    change("layers/policy/tierline.toml", "50/day", "7/day")
    shell("git commit -am Mine")

    shell(upgrade)

    assert (project / "template.yaml").read_text() == newer.replace("functions/backend\n", "src\n")
    assert "7/day" in (project / "layers/policy/tierline.toml").read_text()
    assert not (project / "functions/retired.py").exists()
    assert list(project.parent.iterdir()) == [project]


@pytest.mark.parametrize(("recorded", "named"), [("1.0.7\r\n", "1.0.7"), (None, "1.1 or earlier")])
def test_check_warns_when_another_release_wrote_the_project(
    project, run, monkeypatch, recorded, named
):
    monkeypatch.chdir(project)
    record = project / "layers/core/tierline-version"
    assert run("--version").stdout.endswith(f"version {record.read_text()}")
    assert "Warning" not in run("check").stderr

    record.write_text(recorded) if recorded else record.unlink()

    assert f"is for tierline {named}, but" in run("check").stderr
