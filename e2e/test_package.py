"""tierline installed outside any checkout, from a wheel and from a git URL."""

import os
import re
import shlex
import shutil
import sys

import httpx
import pytest

from e2e.programs import LAMBDA_PYTHON, SAM, run
from tests.support.servers import at_noon, dev_server
from tierline_cli.main import cli
from tierline_cli.scaffold import layer_files, project_files

LOG_LINE = '203.0.113.7 - - [15/Jan/2030:12:00:00 +0000] "GET /api/search HTTP/1.1" 200 9\n'


class Installed:
    def __init__(self, python, source, folder):
        run(python, "-m", "venv", folder)
        self.bin = folder / "bin"
        self.tierline = self.bin / "tierline"
        run(self.bin / "pip", "install", source)

    def follow(self, message):
        """Runs the pip command that an error names."""
        run(self.bin / "pip", *shlex.split(re.search(r"with: pip (install .*)", message)[1]))


@pytest.fixture(scope="module", autouse=True)
def _only_what_is_installed():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


@pytest.fixture(scope="module")
def plain(copy_of_checkout, tmp_path_factory):
    checkout, folder = copy_of_checkout(), tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, checkout)
    shutil.rmtree(checkout)
    return Installed(sys.executable, next(folder.glob("*.whl")), folder / "venv")


@pytest.fixture(scope="module")
def refusals(plain, tmp_path_factory):
    """What the plain install says of its extras. They are then added as it says."""
    empty = tmp_path_factory.mktemp("empty")
    said = {
        "packages": run(plain.bin / "pip", "list"),
        "help": run(plain.tierline, "--help", cwd=empty),
        "local": run(plain.tierline, "dev", cwd=empty, status=2),
        "redis": run(
            plain.tierline, "usage", "user:1", "--store=redis://127.0.0.1:1", cwd=empty, status=2
        ),
    }
    plain.follow(said["local"])
    plain.follow(said["redis"])
    run(plain.bin / "pip", "install", "time-machine")  # for `at_noon`
    return said


@pytest.fixture
def tierline(plain, refusals):
    return plain.tierline


def test_the_plain_install_is_light_and_names_what_it_lacks(plain, refusals):
    assert not re.search(r"^(moto|flask|uvicorn|redis) ", refusals["packages"], re.I | re.M)
    assert "smoke" in refusals["help"]
    for extra in ("local", "redis"):
        assert f"pip install 'tierline[{extra}] @ " in refusals[extra]
        assert "Traceback" not in refusals[extra]
    run(plain.bin / "python", "-c", "import moto, tierline.asgi, tierline.stores.redis")


def test_every_command_works_in_an_empty_folder(tierline, tmp_path):
    (tmp_path / "access.log").write_text(LOG_LINE * 51)
    with dev_server(cwd=tmp_path, tierline=str(tierline)) as server:
        lines = server.settings_file.read_text().splitlines()
        env = at_noon() | dict(shlex.split(line)[1].split("=", 1) for line in lines)
        commands = {
            "check": "is valid",
            f"smoke {server.url}": "\n8 passed",
            "token 42": "eyJ",
            "table create --store dynamodb://another": "Created",
            "usage ip:127.0.0.1 --json": '"used": 50',
            "report --json": '"caller": "ip:127.0.0.1"',
            "report --html report.html": "report.html",
            "reset ip:127.0.0.1 --json": '"used": 0',
            "plan set user:42 pro --json": '"limit": 5000',
            "grant user:42 5 --json": '"limit": 5005',
            "plan clear user:42 --json": '"plan": "free"',
            "credits add user:42 7 --json": '"credits": 7',
            "pack add --help": "PACK",
            "sync --help": "PROVIDER",
            "history user:42 --json": '"rows": []',
            "statement --month 2030-01 --json": '"accounts": []',
            "accounts --json": '"caller": "user:42"',
            "export all.jsonl": "all.jsonl",
            "import all.jsonl --store sqlite:///copy.db": "",
            "key list user:42 --json": '"keys": []',
            "block user:42 --json": '"blocked": true',
            "unblock user:42 --json": '"blocked": false',
            "forget user:42 --yes": "user:42",
            "rollup --json": '"complete": true',
            "admin --help": "console",
            "replay access.log --json": '"denied": 1',
            "init api": "Wrote",
            "layer layer": "",
        }
        for command, expected in commands.items():
            assert expected in run(tierline, *command.split(), cwd=tmp_path, env=env), command
        for page in ("/", "/admin", "/limite", "/tierline.js", "/demo/app.js", "/api/health"):
            assert httpx.get(server.url + page, timeout=60).status_code == 200, page

    assert {command.split()[0] for command in commands} | {"dev"} == set(cli.list_commands(None))


def contents(folder):
    files = (file for file in folder.rglob("*") if "__pycache__" not in file.parts)
    return {file.relative_to(folder): file.read_bytes() for file in files if file.is_file()}


def test_its_project_is_the_checkouts_and_sam_takes_it_untouched(plain, tierline, tmp_path):
    run(tierline, "init", project := tmp_path / "my api")
    assert contents(project) == project_files()

    assert "is a valid SAM Template" in run(SAM, "validate", "--lint", cwd=project)
    first, _, rest = os.environ["PATH"].partition(":")  # the first has Lambda's Python
    run(SAM, "build", cwd=project, env={"PATH": f"{first}:{plain.bin}:{rest}"})
    assert layer_files().items() <= contents(project / ".aws-sam/build/CoreLayer").items()
    with dev_server(cwd=project, tierline=str(tierline)) as server:
        assert "\n8 passed" in run(tierline, "smoke", server.url, cwd=project)


def test_a_git_url_installs_the_same_into_lambdas_python(copy_of_checkout, tmp_path):
    checkout = copy_of_checkout()
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "-A"], [*identity, "commit", "--no-gpg-sign", "-m", "All"]):
        run("git", *step, cwd=checkout)
    installed = Installed(LAMBDA_PYTHON, f"git+{checkout.as_uri()}", tmp_path / "venv")

    for command, expected in (("init", project_files()), ("layer", layer_files())):
        run(installed.tierline, command, tmp_path / command)
        assert contents(tmp_path / command) == expected
    advice = run(installed.tierline, "dev", cwd=tmp_path, status=2)
    assert f"pip install 'tierline[local] @ git+{checkout.as_uri()}@" in advice
