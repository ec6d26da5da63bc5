"""`tierline admin`, as a process."""

import getpass
import re
import signal
import subprocess
import sys

import httpx

from tests.support.console import OWN_PAGE
from tests.support.servers import TIERLINE, at_noon
from tierline import Limiter


def test_only_the_printed_link_opens_the_console(policy_file, redis_url, clock):
    policy = policy_file()
    command = [TIERLINE, "admin", "--port", "0", "--store", redis_url]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=at_noon(), **pipes) as process:
        try:
            link, url, secret = re.search(
                r"((http://127\.0\.0\.1:\d+)/(\S{32})/)", process.stdout.readline()
            ).groups()
            with httpx.Client(timeout=30) as client:
                opened = [client.get(each) for each in (link, link[:-1])]
                wrong = ("/", "/caller?id=user:42", f"/{secret[:-1]}/", "/é/", f"//{secret}/")
                refused = [client.get(url + path) for path in wrong]
                refused.append(client.get(link, headers={"Host": "rebound.example"}))
                form = {"serial": "1", "units": "5", "reason": "ticket 7"}
                client.post(f"{link}change?action=grant&id=user:42", data=form, headers=OWN_PAGE)
            process.send_signal(signal.SIGINT)
            printed = process.communicate(timeout=30)[0]
        finally:
            process.kill()

    assert [page.status_code for page in opened] == [200, 200]
    assert {(page.status_code, secret in page.text) for page in refused} == {(403, False)}
    (change,) = Limiter.from_file(policy, redis_url, clock=clock).accounts.usage("user:42").changes
    assert (change.by, change.what) == (getpass.getuser(), "granted 5")
    assert (process.returncode, "Traceback" in printed) == (0, False)


def test_a_missing_store_or_extra_is_named(run, policy_file, monkeypatch):
    policy_file()
    assert "No store is set" in run("admin").stderr

    monkeypatch.setitem(sys.modules, "tierline_cli.local.admin", None)
    result = run("admin")
    assert (result.exit_code, "Add the extra `web`" in result.stderr) == (2, True)
