"""A project that release 1.0 wrote, edited and deployed, goes through docs/upgrading.md."""

import json
import os
import re
import shutil
import sys
from pathlib import Path
from textwrap import dedent

import httpx
import pytest

from e2e.ministack import STILL_AT_NOON, adapt, ministack
from e2e.programs import PATIENCE, SAM, for_this_machine, replace, run
from tests.support.builders import STRIPE_SECRET, Clock
from tests.support.deliveries import signed, stripe_event
from tests.support.servers import ROOT, TIERLINE, at_noon
from tierline import __version__

RELEASE = "eaec1d2"
POLICY = "layers/policy/tierline.toml"
GIT = {"GIT_CONFIG_GLOBAL": os.devnull} | {
    f"GIT_{role}_{part}": "test@example.com"
    for role in ("AUTHOR", "COMMITTER")
    for part in ("NAME", "EMAIL")
}


def shell(script, folder):
    path = f"{Path(TIERLINE).parent}:{os.environ['PATH']}"
    return run("sh", "-ec", script, cwd=folder, env=GIT | {"PATH": path})


@pytest.fixture(scope="module")
def old_tierline(tmp_path_factory):
    """Runs the command of release 1.0, which comes from the repository's history."""
    source = tmp_path_factory.mktemp("release")
    run("git", "archive", "--output", source / "all.tar", RELEASE, cwd=ROOT)
    run("tar", "-xf", "all.tar", cwd=source)
    main = "from tierline_cli.main import main; main()"

    def command(*arguments, env=None, **options):
        env = (env or {}) | {"PYTHONPATH": f"{STILL_AT_NOON['PYTHONPATH']}:{source}/layers/core"}
        env["PYTHONPATH"] += f":{source}/cli"
        return run(sys.executable, "-c", main, *arguments, env=env, **options)

    return command


@pytest.fixture(scope="module")
def project(old_tierline, tmp_path_factory):
    folder = tmp_path_factory.mktemp("owner") / "my-api"
    old_tierline("init", folder, env=at_noon())
    shell("git init && git add -A && git commit -m Start && git branch tierline", folder)
    replace(folder / POLICY, '"50/day"', '"3/day"')
    replace(folder / POLICY, '"Limite de consultas atingido"', '"No searches left"')
    replace(folder / POLICY, "# stripe_prices", "stripe_prices")
    replace(folder / "functions/backend/app.py", '"statusCode": 200', '"statusCode": 202')
    for_this_machine(folder)
    shell("git commit -am Mine", folder)
    return folder


def deploy(aws, project, **parameters):
    run(SAM, "build", cwd=project)
    built = project / ".aws-sam/build"
    template = shutil.copy(built / "template.yaml", built / "ministack.yaml")
    adapt(template, project / POLICY)
    return aws.deploy("my-api", template, **parameters)


def follow_the_steps(project):
    manual = (ROOT / "docs/upgrading.md").read_text()
    shell(dedent(re.search(r"```sh\n(.*?) *```", manual, re.S)[1]), project)


def test_the_owners_edits_and_data_outlast_the_upgrade(old_tierline, project, tmp_path):
    with ministack(tmp_path) as aws:
        secrets = aws.client("secretsmanager")
        secret = secrets.create_secret(Name="stripe", SecretString=STRIPE_SECRET)["ARN"]
        before = deploy(aws, project, StripeSecretArn=secret)
        env = STILL_AT_NOON | at_noon() | aws.settings
        env |= {"TIERLINE_STORE": before.outputs["Store"]}
        env |= {"TIERLINE_JWT_SECRET_ARN": before.outputs["JwtSecretArn"]}
        where = {"env": env, "cwd": project}
        callers = {"visitor": {"X-Forwarded-For": "198.51.100.1"}} | {
            user: {"Authorization": f"Bearer {old_tierline('token', user, **where).strip()}"}
            for user in ("42", "friend")
        }

        def search(stack, headers):
            url = f"{aws.api_url(stack.ids['Api'])}/api/search"
            reply = httpx.get(url, headers=headers, timeout=PATIENCE)
            return reply.status_code, reply.headers.get("X-RateLimit-Remaining")

        event = stripe_event(Clock().seconds, prices=["price_123"])
        headers, body = signed("stripe", event, Clock().seconds)
        webhook = f"{aws.api_url(before.ids['Api'])}/webhooks/stripe"
        httpx.post(webhook, content=body, headers=headers, timeout=PATIENCE).raise_for_status()
        old_tierline("plan", "set", "user:friend", "pro", **where)
        old_tierline("grant", "user:friend", "10", **where)
        assert [search(before, each) for each in callers.values()] == [
            (202, "2"),
            (202, "4999"),
            (202, "5009"),
        ]
        policy = (project / POLICY).read_text()
        assert "deploys its own copy of 1.0.0" in run(TIERLINE, "check", cwd=project)

        follow_the_steps(project)

        assert (project / POLICY).read_text() == policy
        assert (project / ".tierline-version").read_text() == f"{__version__}\n"
        assert "Warning" not in run(TIERLINE, "check", cwd=project)
        after = deploy(aws, project, StripeSecretArn=secret)
        assert after.ids["Table"] == before.ids["Table"]
        assert [search(after, each) for each in callers.values()] == [
            (202, "1"),
            (202, "4998"),
            (202, "5008"),
        ]

        (project / POLICY).write_text(f'{policy}\n[keys]\nprefix = "acme"\n')
        replace(project / "template.yaml", "MemorySize: 512", "MemorySize: 640")  # new instances
        with_keys = deploy(aws, project, StripeSecretArn=secret)
        key = json.loads(run(TIERLINE, "key", "create", "user:42", "--json", **where))["key"]
        assert search(with_keys, {"X-API-Key": key}) == (202, "4997")
