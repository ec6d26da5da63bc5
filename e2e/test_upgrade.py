"""A project that an earlier release wrote goes through the changelog's steps."""

import json
import os
import re
import shutil
import sys
from contextlib import ExitStack

import httpx
import pytest

from e2e.ministack import STILL_AT_NOON, adapt, ministack
from e2e.programs import PATIENCE, SAM, for_this_machine, replace, run
from tests.support.builders import STRIPE_SECRET, Clock
from tests.support.deliveries import refund_event, session_event, signed, stripe_event
from tests.support.servers import ROOT, TIERLINE
from tierline_cli.local.instance import started
from tierline_cli.scaffold import project_files

RELEASES = {"1.0": "eaec1d2", "1.1": "e84b71f"}
POLICY = "layers/policy/tierline.toml"
GIT = {"GIT_CONFIG_GLOBAL": os.devnull} | {
    f"GIT_{role}_{part}": "test@example.com"
    for role in ("AUTHOR", "COMMITTER")
    for part in ("NAME", "EMAIL")
}
OWN_PROVIDER = "layers/core/tierline/payments/providers/acme.py"
ACME = """
from tierline.payments.delivery import Change, Reading
from tierline.plans.entitlements import Entitlement

def is_signed(delivery, secret, now):
    return delivery.headers.last("acme-token") == secret

def read(event, policy):
    return Reading((Change(event["user"], "acme", Entitlement(since=1, plan="pro")),))
"""
PLUG_IN = """
[project]
name = "acme"
version = "1"
dependencies = ["tierline"]
entry-points."tierline.providers".acme = "acme"
"""


def shell(script, folder):
    return run("sh", "-ec", script, cwd=folder, env=GIT)


class Release:
    """It comes from the repository's history."""

    def __init__(self, name, folder):
        self.source = folder / name
        self.source.mkdir()
        shell(f"git archive {RELEASES[name]} | tar -x -C '{self.source}'", ROOT)

    def __call__(self, *arguments, **options):
        folders = (STILL_AT_NOON["PYTHONPATH"], self.source / "layers/core", self.source / "cli")
        env = {"PYTHONPATH": os.pathsep.join(map(str, folders))}
        main = "from tierline_cli.main import main; main()"
        return run(sys.executable, "-c", main, *arguments, env=STILL_AT_NOON | env, **options)

    def init(self, *options):
        self("init", *options, project := self.source.with_name("my-api"))
        shell("git init && git add -A && git commit -m Start && git branch tierline", project)
        return project

    def instance(self, function):
        """A warm one, such as goes on serving during a deployment."""
        properties = {"CodeUri": f"functions/{function}", "Handler": "app.handler"}
        return started(function, properties, self.source, [self.source / "layers/core"])


def take_the_new_template(project, *options):
    section = (ROOT / "docs/guides/deploying.md").read_text().partition("## Upgrading")[2]
    steps = re.search(r"```sh\n(.*?)```", section, re.S)[1]
    shell(steps.replace("tierline init", " ".join(["tierline init", *options])), project)


def make_a_plug_in(project):
    (package := project / "layers/core/acme").mkdir()
    (package / "pyproject.toml").write_text(PLUG_IN)
    module = (project / OWN_PROVIDER).rename(package / "acme.py")
    for old in ("tierline.payments.delivery", "tierline.plans.entitlements"):
        replace(module, old, "tierline.payments")
    with (project / "layers/core/requirements.txt").open("a") as requirements:
        requirements.write("./acme\n")


def deploy(aws, project, **parameters):
    built = project / ".aws-sam/build"
    template = shutil.copy(built / "template.yaml", built / "ministack.yaml")
    adapt(template, project / POLICY)
    return aws.deploy("my-api", template, **parameters)


@pytest.mark.parametrize(("name", "options"), [("1.0", ()), ("1.1", ()), ("1.1", ["--http-api"])])
def test_the_merge_gives_todays_project_with_the_owners_policy(name, options, tmp_path):
    project = Release(name, tmp_path).init(*options)
    expected = {path.as_posix(): data for path, data in project_files(bool(options)).items()}
    expected[POLICY] = (project / POLICY).read_bytes()

    take_the_new_template(project, *options)

    files = shell("git ls-files", project).splitlines()
    assert {name: (project / name).read_bytes() for name in files} == expected


@pytest.fixture
def old(tmp_path):
    return Release("1.1", tmp_path)


@pytest.fixture
def project(old):
    """With an owner's edits."""
    folder = old.init()
    replace(folder / POLICY, '"50/day"', '"3/day"')
    replace(folder / POLICY, '"200/day"', '"2/day"')
    for example in ("stripe_prices", "[packs.small]", "units = ", "[keys]", "prefix = "):
        replace(folder / POLICY, f"\n# {example}", f"\n{example}")
    replace(folder / "functions/backend/app.py", '"statusCode": 200', '"statusCode": 202')
    (folder / OWN_PROVIDER).write_text(ACME)
    setting = "        POWERTOOLS_SERVICE_NAME"
    replace(folder / "template.yaml", setting, f"        TIERLINE_ACME_SECRET: s3\n{setting}")
    for_this_machine(folder)
    shell("git add -A && git commit -m Mine", folder)
    return folder


class Site:
    """The deployed stack, as its callers and its providers reach it."""

    def __init__(self, aws, stack):
        self.url = aws.api_url(stack.ids["Api"])

    def search(self, headers):
        """The units left, and the credits."""
        reply = httpx.get(f"{self.url}/api/search", headers=headers, timeout=PATIENCE)
        assert reply.status_code == 202, reply.text
        return tuple(reply.headers.get(f"X-RateLimit-{n}") for n in ("Remaining", "Credits"))

    def deliver(self, provider, headers, body):
        url = f"{self.url}/webhooks/{provider}"
        httpx.post(url, content=body, headers=headers, timeout=PATIENCE).raise_for_status()


def from_stripe(event):
    return signed("stripe", {"created": int(Clock().seconds)} | event, Clock().seconds)


def ask(authorizer, headers):
    event = json.loads((ROOT / "events/authorizer-anonymous.json").read_text())
    lines = {name: [value] for name, value in headers.items()}
    context = authorizer(event | {"multiValueHeaders": lines})["context"]
    return context["remaining"], context.get("credits")


def test_edits_and_data_outlast_the_upgrade_beside_old_instances(
    old, project, tmp_path, monkeypatch
):
    def tierline(*arguments):
        return run(TIERLINE, *arguments, cwd=project)

    with ministack(tmp_path) as aws, ExitStack() as instances:
        secrets = aws.client("secretsmanager")
        secret = secrets.create_secret(Name="stripe", SecretString=STRIPE_SECRET)["ARN"]
        run(SAM, "build", cwd=project)
        before = deploy(aws, project, StripeSecretArn=secret)
        settings = {
            "TIERLINE_POLICY": str(project / POLICY),
            "TIERLINE_STORE": before.outputs["Store"],
            "TIERLINE_STORE_TIMEOUT": "20",
            "TIERLINE_JWT_SECRET_ARN": before.outputs["JwtSecretArn"],
            "TIERLINE_STRIPE_SECRET_ARN": secret,
        }
        for name, value in (STILL_AT_NOON | aws.settings | settings).items():
            monkeypatch.setenv(name, value)

        site = Site(aws, before)
        site.deliver("stripe", *from_stripe(stripe_event(Clock().seconds, prices=["price_123"])))
        pack = session_event(metadata={"user_id": "buyer", "pack": "small"})
        site.deliver("stripe", *from_stripe(pack))
        site.deliver("acme", {"acme-token": "s3"}, '{"user": "friend"}')
        old("grant", "user:friend", "10")
        subscriber, friend, buyer = (
            {"X-API-Key": json.loads(old("key", "create", f"user:{user}", "--json"))["key"]}
            for user in ("42", "friend", "buyer")
        )
        callers = ({"X-Forwarded-For": "198.51.100.1"}, subscriber, friend, buyer)
        assert [site.search(each)[0] for each in callers] == ["2", "4999", "5009", "1"]
        old_authorizer, old_webhook = (
            instances.enter_context(old.instance(name))
            for name in ("authorizer", "payment_webhook")
        )
        old_authorizer.wait_until_loaded()
        old_webhook.wait_until_loaded()
        assert ask(old_authorizer, subscriber) == ("4998", None)
        assert "is for tierline 1.1 or earlier" in tierline("check")

        take_the_new_template(project)
        assert "Warning" not in tierline("check")
        assert "Make a plug-in of them" in run(SAM, "build", cwd=project, status=1)
        make_a_plug_in(project)
        run(SAM, "build", cwd=project)
        after = deploy(aws, project, StripeSecretArn=secret)

        assert after.ids["Table"] == before.ids["Table"]
        site = Site(aws, after)
        assert [site.search(each)[0] for each in callers] == ["1", "4997", "5008", "0"]
        assert [ask(old_authorizer, buyer), site.search(buyer)] == [("0", "9999"), ("0", "9998")]
        headers, body = from_stripe(pack)
        repeated = {"pathParameters": {"provider": "stripe"}, "headers": headers, "body": body}
        site.deliver("stripe", *from_stripe(refund_event(950)))
        assert old_webhook(repeated)["statusCode"] == 200
        assert [ask(old_authorizer, buyer), site.search(buyer)] == [("0", "4997"), ("0", "4996")]
        site.deliver("acme", {"acme-token": "s3"}, '{"user": "buyer"}')
        assert [ask(old_authorizer, buyer)[0], site.search(buyer)[0]] == ["4997", "4996"]

        instances.close()
        (project / POLICY).write_text((project / POLICY).read_text() + "\n[history]\n")
        built = project / ".aws-sam/build/template.yaml"
        replace(built, "MemorySize: 512", "MemorySize: 640")  # new instances read the new policy
        site = Site(aws, deploy(aws, project, StripeSecretArn=secret))
        assert site.search(subscriber) == ("4996", None)
        printed = tierline("history", "user:42", "--json")  # a note follows the JSON
        [row] = json.JSONDecoder().raw_decode(printed)[0]["rows"]
        assert (row["day"], row["units"]) == ("2030-01-15", 1)
        options = ("--stack", "my-api", "--policy", POLICY)
        smoke = run(TIERLINE, "smoke", site.url, *options, cwd=project, status=1)  # for the 403
        assert re.search(r"passed +purchase.*passed +settlement", smoke, re.S)
