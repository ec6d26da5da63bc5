import os
import random
import sqlite3
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.stores.test_stores import slot, spend
from tests.support.builders import NO_WAITING, make_policy, request
from tierline import Limiter, StoreError
from tierline.errors import SettingsError, StoreBusy
from tierline.stores import Save, open_store


@pytest.fixture
def store(sqlite):
    return sqlite


@pytest.fixture
def file(store):
    return store.database.file


@pytest.fixture
def other_program(file):
    with closing(sqlite3.connect(file, isolation_level=None, check_same_thread=False)) as db:
        yield db


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=60).stdout


class TestTheDefault:
    def test_is_a_private_file_beside_the_policy(self, policy_file, clock):
        policy = policy_file()
        Limiter.from_file(policy, clock=clock).accounts.set_plan("user:42", "pro")
        assert Limiter.from_file(policy, clock=clock).decide(request(user="42")).plan == "pro"
        files = policy.parent.glob("tierline.db*")
        assert {stat.S_IMODE(each.stat().st_mode) for each in files} == {0o600}

    @pytest.mark.parametrize("mark", ["AWS_LAMBDA_FUNCTION_NAME", "DYNO", "K_SERVICE"])
    def test_is_refused_where_a_file_does_not_last(self, policy_file, monkeypatch, mark):
        monkeypatch.setenv(mark, "web")
        with pytest.raises(SettingsError, match=r"does not last.*TIERLINE_STORE"):
            Limiter.from_file(policy_file())

    def test_is_used_by_commands_which_do_not_make_it(self, policy_file, run, clock):
        policy = policy_file()
        assert "no tierline.db" in run("plan", "set", "user:42", "pro").stderr
        assert not policy.with_name("tierline.db").exists()
        limiter = Limiter.from_file(policy, clock=clock)
        assert limiter.decide(request(user="42")).plan == "free"
        assert run("plan", "set", "user:42", "pro").exit_code == 0
        assert limiter.decide(request(user="42")).plan == "pro"


def test_three_slashes_are_relative(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = open_store("sqlite:///my data#1%41.db", 30)
    monkeypatch.chdir("/")  # as a daemon does
    assert store.write([spend(slot())]).applied
    assert (tmp_path / "my data#1%41.db").exists()


@pytest.mark.parametrize("url", ["sqlite:///", "sqlite:///:memory:", "sqlite:///a.db?mode=ro"])
def test_a_url_that_names_no_plain_file_is_refused(url):
    with pytest.raises(SettingsError, match="sqlite:///<file>"):
        open_store(url, 1)


def test_threads_and_connections_admit_exactly_the_quota(sqlite_url, clock):
    limiters = [Limiter(make_policy(), open_store(sqlite_url, 30), None, clock) for _ in range(4)]
    with ThreadPoolExecutor(16) as threads:
        answers = list(threads.map(lambda n: limiters[n % 4].decide(request()), range(120)))
    assert sorted(each.remaining for each in answers if each.allowed) == list(range(50))
    assert {each.reason for each in answers if not each.allowed} == {"quota"}


FORKS = """
import os, sys, threading
from tierline import Limiter, Request

limiter = Limiter.from_file(sys.argv[1], sys.argv[2], clock=lambda: 1.9e9)

def visit(times):
    for _ in range(times):
        assert not limiter.decide(Request("GET", "/api/search", "203.0.113.7", [])).degraded

visit(1)
busy = threading.Thread(target=visit, args=[99])
busy.start()
for _ in range(4):
    if not os.fork():
        visit(50)
        sys.exit()
busy.join()
assert [os.wait()[1] for _ in range(4)] == [0] * 4
visit(1)
print(limiter.accounts.usage("ip:203.0.113.7").used)
"""


@pytest.mark.parametrize("url", ["sqlite_url", "postgres_url"])
def test_a_limiter_that_is_in_use_can_be_forked(request, url, policy_file, monkeypatch):
    monkeypatch.setenv("TIERLINE_STORE_TIMEOUT", "30")
    policy = policy_file(plans={"anon": {"quota": "1000/day"}})
    assert python(FORKS, policy, request.getfixturevalue(url)) == "301\n"


def test_it_leaves_an_apps_random_numbers_alone(store):
    before = random.getstate()
    store.write([spend(slot())])
    assert random.getstate() == before


def test_a_request_waits_for_another_programs_write(deploy, other_program, monkeypatch):
    pauses = []

    def pause(seconds):
        pauses.append(seconds)
        if len(pauses) == 50:
            other_program.commit()

    other_program.execute("BEGIN IMMEDIATE")
    monkeypatch.setattr("time.sleep", pause)
    decision = deploy().decide(request())
    assert (decision.remaining, decision.degraded, len(pauses)) == (49, False, 50)


def test_a_lock_that_stays_is_named_and_holds_no_read_up(sqlite_url, other_program):
    store = open_store(sqlite_url, 0.01)
    store.write([spend(slot())])
    other_program.execute("BEGIN IMMEDIATE")
    with pytest.raises(StoreBusy, match="Another program has locked"):
        store.write([spend(slot())])
    assert store.read(slot()).used == 1
    other_program.rollback()
    assert store.write([spend(slot())]).applied


def test_a_full_disk_is_named_and_loses_nothing(store, deploy, caplog):
    limiter, db = deploy(), store.database.writer.get()
    limiter.accounts.add_credits("user:42", 5)
    db.execute("PRAGMA max_page_count=1")  # it stays as large as it is
    with pytest.raises(StoreError, match="the disk is full"):
        store.write([spend(slot()), Save.first("large", {"text": "x" * 20_000})])
    assert store.read(slot()).used == 0
    assert any(limiter.decide(request(user=str(n))).degraded for n in range(99))
    assert "the disk is full" in caplog.text
    db.execute("PRAGMA max_page_count=1000")
    limiter.accounts.add_credits("user:42", 5)
    assert limiter.accounts.usage("user:42").credits == 10


WITHOUT_RIGHTS = """
import os, sys
import tierline.stores.sql.sqlite
from tierline.errors import SettingsError
from tierline.stores.opener import default_url, open_store

folder = sys.argv[1]
open_store(f"sqlite:///{folder}/old.db", 1)
os.chmod(f"{folder}/old.db", 0o666)
os.chmod(folder, 0o555)
if os.geteuid() == 0:  # who may write anywhere
    os.setuid(65534)
for name in ("old.db", "new.db", None):
    try:
        open_store(f"sqlite:///{folder}/{name}" if name else default_url(f"{folder}/a.toml"), 1)
    except SettingsError as error:
        print(error)
"""


def test_a_read_only_folder_is_named():
    with tempfile.TemporaryDirectory() as folder:
        old, new, default = python(WITHOUT_RIGHTS, folder).splitlines()
    assert "read-only" in old
    assert "read-only" in new
    assert "cannot be written. Set TIERLINE_STORE" in default


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(SettingsError, match="folder has to exist"):
        open_store(f"sqlite:///{tmp_path}/missing/tierline.db", 1)


def test_another_kind_of_file_is_left_alone(tmp_path):
    (file := tmp_path / "notes.txt").write_text(text := "not a database\n" * 99)
    with pytest.raises(SettingsError, match="no SQLite file"):
        open_store(f"sqlite:///{file}", 1)
    assert file.read_text() == text


def test_a_damaged_file_is_named(store, file, sqlite_url, clock, caplog):
    store.write([spend(slot())])
    store.database.writer.close()
    whole = file.read_bytes()
    file.write_bytes(whole[:4096] + b"\xff" * (len(whole) - 4096))
    limiter = Limiter(make_policy(), open_store(sqlite_url, 1), None, clock, NO_WAITING)
    assert limiter.decide(request()).degraded
    assert "is damaged. Restore it from a backup" in caplog.text
    with pytest.raises(StoreError, match="is damaged"):
        limiter.accounts.set_plan("user:42", "pro")


def test_a_lasting_change_is_synced_and_leaves_an_apps_own_version(store, file, other_program):
    other_program.execute("PRAGMA user_version=7")
    log, statements = Path(f"{file}-wal"), []
    store.database.writer.get().set_trace_callback(statements.append)
    before = log.stat().st_size
    store.persist()
    assert log.stat().st_size > before  # only a commit that writes is synced
    assert statements.index("PRAGMA synchronous=FULL") < statements.index("COMMIT")
    assert other_program.execute("PRAGMA user_version").fetchone() == (7,)


def test_the_log_stays_small_and_shrinks_after_a_long_read(store, file, other_program, monkeypatch):
    monkeypatch.setattr("tierline.stores.sql.sqlite.chance", random.Random(1).random)
    monkeypatch.setattr("tierline.stores.sql.sqlite._ROWS_FOR_A_CHECKPOINT", 10)

    def size_after(writes):
        for _ in range(writes):
            store.write([Save.first(os.urandom(8).hex(), {"text": "x" * 100_000})])
        return Path(f"{file}-wal").stat().st_size

    other_program.execute("BEGIN")
    other_program.execute("SELECT * FROM records").fetchall()
    assert size_after(200) > 20e6
    other_program.rollback()
    assert size_after(200) <= 16e6
