"""Each quickstart, followed to the letter in an app that has its own sign-in."""

import re
import shlex
import shutil
import socket
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.support.servers import at_noon
from tests.test_docs import blocks, commands_in, text_of

EXISTING = Path(__file__).with_name("existing")


@pytest.fixture
def python(tmp_path):
    """Starts Python in the app's folder, with none of tierline's settings."""
    env = {name: value for name, value in at_noon().items() if not name.startswith("TIERLINE_")}
    env["TIERLINE_STORE_TIMEOUT"] = "30"  # for a busy machine

    def start(*words, **more):
        options = {"cwd": tmp_path, "env": env, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, *words], **options, **more)

    return start


def finished(process):
    errors = process.communicate()[1]
    return process.returncode, errors


def existing_app(framework, folder, python):
    """Returns the file that the quickstart adds to."""
    if framework != "django":
        return Path(shutil.copy(EXISTING / framework / "app.py", folder))
    assert finished(python("-m", "django", "startproject", "mysite", ".")) == (0, "")
    shutil.copy(EXISTING / "django/urls.py", folder / "mysite")
    return folder / "mysite/settings.py"


@contextmanager
def serving(python, command):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        handle, is_uvicorn = listener.fileno(), command[0] == "uvicorn"
        place = ["--no-control-socket", "--bind", f"fd://{handle}"]
        if is_uvicorn:
            place = ["--no-access-log", "--fd", str(handle)]
        with python("-m", *command, *place, pass_fds=[handle]) as server:
            try:
                started = "startup complete" if is_uvicorn else "Booting worker"
                for _ in range(2):
                    assert any(started in line for line in server.stderr)
                ThreadPoolExecutor(1).submit(server.stderr.read)  # or its log could fill the pipe
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.terminate()
                server.wait()


def answers_to(url, user, requests):
    with httpx.Client(base_url=url, timeout=60, headers={"Connection": "close"}) as client:
        if user:
            client.headers.update(client.get(f"/login/{user}").json())
        with ThreadPoolExecutor(4) as pool:
            replies = pool.map(client.get, ["/api/search"] * requests)
            return Counter((r.status_code, r.headers.get("X-RateLimit-Limit")) for r in replies)


@pytest.mark.parametrize("framework", ["fastapi", "django", "flask"])
def test_ten_lines_give_the_three_quotas_on_two_workers(framework, tmp_path, python):
    page = f"docs/quickstart/{framework}.md"
    (policy,), (added,) = blocks(page, "toml"), blocks(page, "python")
    assert len(list(filter(None, added.splitlines()))) <= 10
    (tmp_path / "tierline.toml").write_text(policy)
    file = existing_app(framework, tmp_path, python)
    file.write_text(f"{file.read_text()}\n{added}")
    if framework == "django":
        assert finished(python("manage.py", "migrate", "--verbosity=0")) == (0, "")

    with serving(python, shlex.split(re.search("app with `(.*?)`", text_of(page))[1])) as url:
        assert answers_to(url, None, 52) == {(200, "50"): 50, (429, "50"): 2}
        assert answers_to(url, 7, 202) == {(200, "200"): 200, (429, "200"): 2}
        (words,) = commands_in(page)
        assert finished(python(str(Path(sys.executable).with_name("tierline")), *words))[0] == 0
        assert answers_to(url, 42, 202) == {(200, "5000"): 202}


def test_djangos_check_names_a_wrong_setting(tmp_path, python):
    (added,) = blocks("docs/quickstart/django.md", "python")
    file = existing_app("django", tmp_path, python)
    file.write_text(f"{file.read_text()}\n{added}")
    status, errors = finished(python("manage.py", "check"))
    assert (status, '(tierline.E001) TIERLINE["policy"]' in errors) == (1, True)
