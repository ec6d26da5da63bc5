"""`tierline export` and `tierline import`."""

import gzip
import json
import stat
from itertools import cycle
from pkgutil import resolve_name

import pytest

from tests.stores.business import Business
from tests.support.builders import NO_WAITING, make_policy, request
from tests.support.stores import Watched
from tierline import Limiter
from tierline.errors import StoreError, StoreUnavailable
from tierline.stores import open_store

KINDS = ["sqlite_url", "postgres_url", "redis_url", "dynamodb_url"]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.jsonl"


@pytest.fixture
def business(tmp_path, frozen, run, file):
    """On SQLite, and exported."""
    business = Business(f"sqlite:///{tmp_path}/old.db", frozen)
    assert run("export", file, "--store", business.url).exit_code == 0
    return business


def records_in(url, now):
    found = (each for page in open_store(url, 30).records([""], now) for each in page)
    return {each.name: each for each in found if not each.name.startswith("slot#")}


@pytest.mark.parametrize(("source", "target"), list(zip(KINDS, KINDS[1:] + KINDS[:1], strict=True)))
def test_a_business_moves_to_another_store(request, run, frozen, file, source, target):
    old, new = map(request.getfixturevalue, (source, target))
    business = Business(old, frozen)
    exported = run("export", file, "--store", old, "--json")
    imported = run("import", file, "--store", new, "--json")

    before, after = records_in(old, frozen.now), records_in(new, frozen.now)
    assert json.loads(exported.stdout) == json.loads(imported.stdout) == {"records": len(before)}
    expiries = {name: each.expires for name, each in before.items()}
    assert {n: each.expires for n, each in after.items()} == pytest.approx(expiries, abs=120_000)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    business.check(new)


@pytest.mark.parametrize("kind", KINDS)
def test_an_interrupted_import_can_be_run_again(request, kind, business, run, file):
    url = request.getfixturevalue(kind)
    store = Watched(open_store(url, 30))

    def fail_near_the_end(_name, _arguments):
        if store.calls.count("restore") == len(file.read_bytes().splitlines()) - 3:
            raise StoreError("the network is down")

    store.before = fail_near_the_end
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tierline_cli.transfer._BATCH", 1)
        patch.setattr("tierline.stores.opener.open_store", lambda *_: store)
        assert "Run the import again" in run("import", file, "--store", url).stderr
    for _ in range(2):
        assert run("import", file, "--store", url).exit_code == 0
    business.check(url)


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        ("sqlite_url", "sql.sqlite.SqliteFile.page"),
        ("postgres_url", "sql.postgres.Postgres.page"),
        ("redis_url", "redis.client.RedisClient.call"),
        ("dynamodb_url", "dynamodb.client.TableClient.send"),
    ],
)
def test_both_outlast_passing_errors(request, kind, call, business, run, file, monkeypatch):
    url, again = request.getfixturevalue(kind), file.with_name("again.jsonl")
    real, fails = resolve_name(f"tierline.stores.{call}"), cycle([True, False])

    def flaky(self, first, *rest, **more):
        is_listing = first in ("scan", "SCAN", "EVAL") or call.endswith("page")
        if is_listing and next(fails):
            raise StoreUnavailable("the connection was reset")
        return real(self, first, *rest, **more)

    monkeypatch.setattr(f"tierline.stores.{call}", flaky)
    monkeypatch.setattr("tierline_cli.options.RETRIES", NO_WAITING)
    assert run("import", file, "--store", url).exit_code == 0
    assert run("export", again, "--store", url).exit_code == 0
    assert len(again.read_bytes().splitlines()) == len(file.read_bytes().splitlines())


def test_a_store_in_use_is_left_alone(business, run, file, sqlite_url, sqlite, clock):
    Limiter(make_policy(), sqlite, None, clock).accounts.add_credits("user:7", 5)
    before = records_in(sqlite_url, clock.now)
    result = run("import", file, "--store", sqlite_url)
    assert (result.exit_code, "The store is in use" in result.stderr) == (2, True)
    assert records_in(sqlite_url, clock.now) == before


def test_so_is_one_that_has_moved_on_since_the_import(
    business, run, file, sqlite_url, sqlite, clock
):
    run("import", file, "--store", sqlite_url)
    Limiter(make_policy(), sqlite, None, clock).accounts.remove_credits("user:42", 5)
    assert "The store is in use" in run("import", file, "--store", sqlite_url).stderr


def test_requests_alone_do_not_put_a_store_in_use(business, run, file, sqlite_url, sqlite, clock):
    Limiter(make_policy(), sqlite, None, clock, NO_WAITING).decide(request(user="42"))
    assert run("import", file, "--store", sqlite_url).exit_code == 0
    business.check(sqlite_url)


def without_line(number):
    return lambda text: b"".join(
        line for n, line in enumerate(text.splitlines(keepends=True)) if n != number
    )


DAMAGE = {
    "cut in a line": (lambda text: text[: len(text) // 2], "cut short"),
    "cut at a line": (lambda text: text[: text.rindex(b'{"records')], "cut short"),
    "a line removed": (without_line(3), "altered"),
    "a figure changed": (lambda text: text.replace(b":1000", b":9000"), "altered"),
    "the count changed": (lambda text: text.replace(b'"records":', b'"records":1'), "altered"),
    "a name is a number": (lambda t: t.replace(b'"quota#2030-01-15#user:42"', b"5"), "altered"),
    "laid out anew": (lambda text: text.replace(b'":', b'": '), "altered"),
    "two joined": (lambda text: text * 2, "altered"),
    "no heading": (without_line(0), "no export"),
    "empty": (lambda text: b"", "no export"),
    "packed": (gzip.compress, "unpack it"),
    "later": (lambda text: text.replace(b'"format":1', b'"format":2'), "Upgrade tierline"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_refused_before_anything_is_made(business, run, file, damage):
    change, cause = DAMAGE[damage]
    file.write_bytes(change(file.read_bytes()))
    result = run("import", file, "--store", f"sqlite:///{file.with_name('new.db')}")
    assert (result.exit_code, cause in result.stderr) == (2, True)
    assert not file.with_name("new.db").exists()


def test_a_file_that_has_been_through_windows_is_whole(business, run, file, sqlite_url):
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert run("import", file, "--store", sqlite_url).exit_code == 0
    business.check(sqlite_url)


def test_what_has_expired_meanwhile_is_left_out(business, run, file, redis_url, clock):
    clock.advance(10 * 86400)
    run("import", file, "--store", redis_url)
    kinds = {name.partition("#")[0] for name in records_in(redis_url, clock.now)}
    assert kinds >= {"plan", "credits", "key", "purchase"}
    assert "quota" not in kinds


def test_import_makes_the_default_store(business, run, file, policy_file):
    default = policy_file().with_name("tierline.db")
    assert run("import", file).exit_code == 0
    business.check(f"sqlite:///{default}")


def test_a_failed_export_leaves_the_last_one(business, run, file, dynamodb_url, aws):
    good, missing = file.read_bytes(), file.with_name("misspelt.db")
    assert "no store at" in run("export", file, "--store", f"sqlite:///{missing}").stderr
    aws.outage = "error"
    assert run("export", file, "--store", dynamodb_url).exit_code == 1
    assert file.read_bytes() == good
    assert [each.name for each in file.parent.iterdir() if "old.db" not in each.name] == [file.name]


def test_an_export_replaces_no_other_kind_of_file(business, run, tmp_path):
    assert "left alone" in run("export", tmp_path / "old.db", "--store", business.url).stderr
    business.check(business.url)


def test_an_empty_store_does_not_replace_an_export_with_records(business, run, file, redis_url):
    good = file.read_bytes()
    result = run("export", file, "--store", redis_url)
    assert (result.exit_code, "The store is empty" in result.stderr) == (2, True)
    assert file.read_bytes() == good
    for _ in range(2):
        assert run("export", file.with_name("new.jsonl"), "--store", redis_url).exit_code == 0


def test_an_export_goes_where_a_link_leads(business, run, file):
    (link := file.with_name("latest.jsonl")).symlink_to(target := file.with_name("mounted.jsonl"))
    assert run("export", link, "--store", business.url).exit_code == 0
    assert (link.is_symlink(), target.read_bytes()) == (True, file.read_bytes())


def test_a_dash_is_not_taken_for_a_files_name(business, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "standard output" in run("export", "-", "--store", business.url).stderr
    assert not (tmp_path / "-").exists()


@pytest.mark.parametrize("flag", ["--store", "--policy"])
def test_an_unset_variable_does_not_choose_the_default(business, run, file, policy_file, flag):
    default = policy_file().with_name("tierline.db")
    result = run("import", file, flag, "")
    assert (result.exit_code, f"{flag}: It is empty" in result.stderr) == (2, True)
    assert not default.exists()


def test_a_command_says_when_it_has_made_a_file(run, policy_file, sqlite_url):
    policy_file()
    first, second = (run("plan", "set", "user:42", "pro", "--store", sqlite_url) for _ in range(2))
    assert ("There was no store at" in first.stderr, second.stderr) == (True, "")
