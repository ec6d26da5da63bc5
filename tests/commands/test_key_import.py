import base64
import hashlib
import json
import re
import subprocess
import sys
from urllib.parse import parse_qsl

import pytest

from tests.support.builders import ADDRESS, bearer, request
from tests.support.servers import ROOT
from tests.support.service import serving
from tests.support.stores import Watched
from tierline.accounts.api_keys import ENDED_KEYS_KEPT
from tierline.errors import StoreError, StoreUnavailable
from tierline.identity.api_keys import new_key

KEYS = {"prefix": "acme", "imported": True}
GUEST = f"ip:{ADDRESS}"
ONE, TWO, THREE = (f"s3cret-{number}-0123456789abcdef" for number in range(3))
PAGE = (ROOT / "docs/guides/importing-keys.md").read_text(encoding="utf-8")
GATEWAY_RECIPE, DJANGO_RECIPE = re.findall(r"```python\n(.*?)```", PAGE, re.S)

in_memory = pytest.mark.parametrize("store", ["memory"], indirect=True)


@pytest.fixture
def seen(store, monkeypatch, policy_file):
    """The store as commands see it."""
    policy_file(keys=KEYS)
    watched = Watched(store)
    monkeypatch.setenv("TIERLINE_STORE", "sqlite:///unused")
    monkeypatch.setattr("tierline_cli.options.chosen_store", lambda: watched)
    return watched


@pytest.fixture
def bring(run, seen):
    def bring(*lines, header="caller,key", flags=()):
        result = run("key", "import", "-", "--json", *flags, input="\n".join([header, *lines]))
        assert "s3cret" not in result.output
        return list(json.loads(result.stdout).values()) if result.exit_code == 0 else result

    return bring


def answer(limiter, value, header="Authorization", path="/api/search"):
    decision = limiter.decide(request(path, headers={header: value}))
    return decision.caller if decision.allowed else decision.status


def sha256(key):
    return hashlib.sha256(key.encode()).digest()


def test_imported_keys_work_wherever_ours_do(bring, deploy, ask, store, clock):
    limiter = deploy(keys=KEYS)
    assert limiter.decide(request(user="1")).remaining == 199  # so its terms are cached
    lines = [
        f"user:1,{ONE},,was {ONE},",
        f"user:1,,{sha256(TWO).hex().upper()},,2030-01-16",
        f"org:acme,,{base64.b64encode(sha256(THREE)).decode()},ci,",
    ]
    header = "caller,key,sha256,name,until"
    assert bring(*lines, header=header, flags=["--dry-run"]) == [3, 0, 0]
    assert bring(*lines, lines[0], header=header) == [3, 0, 0]
    assert bring(*lines, header=header) == [0, 3, 0]

    assert limiter.decide(request(headers={"X-API-Key": ONE})).remaining == 198
    for scheme in ("Bearer", "Token", "Api-Key"):
        assert answer(limiter, f"{scheme} {TWO}") == "user:1"
    assert answer(deploy(keys=KEYS, mode="shadow"), THREE, "X-API-Key") == "org:acme"
    assert answer(deploy(keys={"prefix": "acme"}), THREE, "X-API-Key") == 401
    found = ask("key", "find", input=ONE)
    assert (found["caller"], found["name"], found["hint"]) == ("user:1", "was …", "imported")
    assert "s3cret" not in repr(list(store.records([""], clock.now)))
    clock.set("2030-01-16T00:00:00Z")
    assert answer(limiter, f"Token {TWO}") == 401


@pytest.mark.parametrize("ending", ["revoke", "rotate", "forget"])
def test_a_key_that_was_ended_stays_so(bring, deploy, clock, ending):
    limiter = deploy(keys=KEYS)
    accounts, key_id = limiter.accounts, sha256(ONE).hex()[:16]
    bring(f"user:1,{ONE}")
    assert answer(limiter, f"Token {ONE}") == "user:1"
    if ending == "forget":
        accounts.forget("user:1")
    else:
        getattr(accounts, f"{ending}_key")("user:1", key_id)
    clock.advance(86400 * (ending == "rotate"))
    assert answer(limiter, f"Token {ONE}") == 401
    for _ in range(ENDED_KEYS_KEPT + 1):  # which clears it away
        accounts.revoke_key("user:1", accounts.create_key("user:1").id)
    assert accounts.owner_of_key(ONE) is None
    assert bring(f"user:1,{ONE}") == bring(f"user:2,{ONE}") == [0, 0, 1]
    shadow = deploy(keys=KEYS, mode="shadow")
    assert [answer(shadow, f"Token {ONE}"), answer(shadow, ONE, "X-API-Key")] == [401, 401]


@in_memory
@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{TWO},user:2,,,", "no account"),
        (f"ip:192.0.2.1,{TWO},,,", "no account"),
        ("user:2,,,,", "neither a key"),
        (f"user:2,Token {TWO},,,", "no space"),
        (f"user:2,{TWO * 50},,,", "1,024"),
        ("user:2,1.23457E+39,,,", "rounded"),
        (f"user:2,,{TWO},,", "64 hex digits"),
        (f"user:2,{TWO},{sha256(ONE).hex()},,", "not that of its key"),
        (f"user:2,{new_key('acme')},,,", "tierline made"),
        (f"user:2,{TWO},,{THREE * 5},", "100 characters"),
        (f"user:2,{TWO},,,{THREE}", "no time"),
        (f"user:2,{TWO},,,01/02/2031", "day or the month"),
        (f"user:2,{ONE},,,", "Line 2 has the same key"),
        (f"user:2,{THREE},,,", "Another account"),
        (f"org:full,{TWO},,,", "more than 25"),
    ],
    ids=lambda value: value[:14] if "," not in value else "",
)
def test_a_wrong_line_is_named_and_nothing_is_stored(bring, seen, line, words):
    bring(f"org:full,{THREE}", *(f"org:full,other-{number}" for number in range(24)))
    seen.calls = []
    result = bring(f"user:1,{ONE},,,", line, header="caller,key,sha256,name,until")
    assert result.exit_code == 2
    assert re.search(f"line 3: .*{words}", result.stderr)
    assert set(seen.calls) <= {"load"}


@in_memory
def test_it_needs_the_policys_word_and_a_store_that_keeps(bring, seen, policy_file):
    seen.why_it_may_forget = lambda: "It evicts."
    assert "could be lost. It evicts." in bring(f"user:1,{ONE}").stderr
    policy_file(keys={"prefix": "acme"})
    assert "imported = true" in bring(f"user:1,{ONE}").stderr
    assert "write" not in seen.calls


@in_memory
def test_a_run_that_failed_is_finished_by_the_next_which_persists_once(bring, seen):
    lines = [f"user:{number},old-{number}" for number in range(1200)]

    def fail_later(name, _args):
        if name == "write" and seen.calls.count("write") > 50:
            raise StoreError("it broke")

    seen.before = fail_later
    assert "Run it again" in bring(*lines).stderr
    seen.mend()
    seen.calls = []
    imported, present, _ = bring(*lines)
    assert (imported + present, 0 < present <= 50) == (1200, True)
    counts = [seen.calls.count(name) for name in ("why_it_may_forget", "write", "persist")]
    assert (counts, seen.calls[-1]) == ([1, imported, 1], "persist")


@in_memory
def test_the_apps_own_credential_costs_few_reads_until_it_is_imported(bring, watched, clock):
    limiter, store = watched(keys=KEYS, tokens={"on_invalid": "reject"})
    assert [answer(limiter, f"Bearer {ONE}") for _ in "abc"] == [GUEST] * 3
    assert answer(limiter, ONE, "X-API-Key") == 401
    assert store.calls.count("load") == 1
    bring(f"user:1,{ONE}")
    clock.advance(10)
    assert answer(limiter, f"Bearer {ONE}") == "user:1"
    assert store.during(lambda: answer(limiter, f"Bearer {ONE}")) == ["write"]
    assert answer(limiter, f"Bearer {ONE}", path="/health") == GUEST


@in_memory
def test_a_jwt_is_never_looked_up(watched):
    limiter, store = watched(keys=KEYS)
    assert store.during(lambda: answer(limiter, bearer("1") + "x")) == ["write"]
    assert answer(limiter, bearer("1")) == "user:1"


@in_memory
@pytest.mark.parametrize(("mode", "unseen"), [("enforce", 503), ("shadow", GUEST)])
def test_in_an_outage_what_was_seen_before_passes(bring, watched, clock, mode, unseen):
    bring(f"user:1,{ONE}")
    limiter, store = watched(keys=KEYS, mode=mode)
    assert [answer(limiter, f"Token {each}") for each in (ONE, TWO)] == ["user:1", GUEST]
    store.fail_from(0, StoreUnavailable("down"))
    clock.advance(60)
    answers = [answer(limiter, f"Token {each}") for each in (ONE, TWO, THREE)]
    assert answers == ["user:1", GUEST, unseen]


@pytest.mark.parametrize(("mode", "expected"), [("enforce", 503), ("shadow", GUEST)])
def test_in_an_outage_shadow_mode_leaves_an_idle_key_to_the_app(
    bring, watched, clock, mode, expected
):
    bring(f"user:1,{ONE}")
    limiter, store = watched(keys=KEYS, mode=mode)
    assert answer(limiter, f"Token {ONE}") == "user:1"
    clock.advance(301)
    store.fail_from(0, StoreUnavailable("down"))
    assert [answer(limiter, f"Token {ONE}") for _ in range(2)] == [expected] * 2


def api_gateway(asked):
    """It gives one item to a page, and a key's value only when asked."""
    query = dict(parse_qsl(asked.query))
    keys = [{"id": f"k{number}", "enabled": number < 2} for number in range(3)]
    if query.get("includeValues") == "true":
        keys = [key | {"value": value} for key, value in zip(keys, (ONE, TWO, THREE), strict=True)]
    items = {
        "/apikeys": keys,
        "/usageplans": [{"id": "p1", "name": "Gold"}, {"id": "p2", "name": "Trial"}],
        "/usageplans/p1/keys": [{"id": "k0"}, {"id": "k2"}],
        "/usageplans/p2/keys": [{"id": "k1"}],
    }[asked.path]
    at = int(query.get("position", 0))
    return 200, {"item": [items[at]]} | ({"position": str(at + 1)} if items[at + 1 :] else {})


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_the_recipe_for_usage_plans(bring, deploy, sqlite_url, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("TIERLINE_STORE", sqlite_url)
    monkeypatch.chdir(tmp_path)
    with serving(api_gateway) as gateway:
        monkeypatch.setenv("AWS_ENDPOINT_URL_API_GATEWAY", gateway.url)
        exec(GATEWAY_RECIPE, {})
    assert bring(header=capsys.readouterr().out) == [2, 0, 0]
    limiter = deploy(keys=KEYS)
    gold, trial, off = (
        limiter.decide(request(headers={"x-api-key": k})) for k in (ONE, TWO, THREE)
    )
    assert (gold.org, gold.plan, trial.plan, off.status) == ("k0", "pro", "free", 401)


MANAGE = f"""
import django
from django.conf import settings
from django.core.management import call_command

settings.configure(
    INSTALLED_APPS=[
        "django.contrib.auth", "django.contrib.contenttypes", "rest_framework.authtoken"
    ],
    DATABASES={{"default": {{"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}}},
)
django.setup()
call_command("migrate", verbosity=0)
from django.contrib.auth.models import User
from rest_framework.authtoken.models import Token

Token.objects.create(key="{ONE}", user=User.objects.create(username="ana", pk=7))
Token.objects.create(key="{TWO}", user=User.objects.create(username="gone", is_active=False))
call_command("shell")
"""


@in_memory
def test_the_recipe_for_django_rest_framework(bring, deploy):
    command = [sys.executable, "-c", MANAGE]
    printed = subprocess.check_output(command, input=DJANGO_RECIPE, text=True)
    assert bring(header=printed) == [1, 0, 0]
    limiter = deploy(keys=KEYS)
    assert [answer(limiter, f"Token {key}") for key in (ONE, TWO)] == ["user:7", GUEST]


@in_memory
def test_an_import_keeps_a_long_id_whole_and_records_the_keys_name(bring, deploy):
    caller = "user:" + "x" * 100
    bring(f"{caller},{ONE},ci", header="caller,key,name")
    accounts = deploy(keys=KEYS).accounts
    assert [line.caller for line in accounts.all()] == [caller]
    assert accounts.changes(caller)[0].what == f"imported the key {sha256(ONE).hex()[:16]} (ci)"
