import os
import signal
import subprocess
import traceback
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.stores.test_stores import slot, spend
from tests.support.builders import NO_WAITING, make_policy, request
from tests.support.postgres import PASSWORD, PostgresServer, pgbouncer
from tests.support.relay import Relay
from tests.support.servers import TIERLINE, free_port
from tierline import Limiter, StoreError
from tierline.errors import SettingsError
from tierline.stores import open_store
from tierline.stores.sql.postgres_url import read_url


@pytest.fixture
def server(postgres_server, postgres_url):
    return postgres_server


@pytest.fixture(scope="module")
def _spare():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def spare(_spare):
    """A second server, which a test may stop."""
    if _spare.process.poll() is not None:
        _spare.start()
    _spare.empty()
    return _spare


@pytest.fixture
def relay(server):
    with Relay(server.port) as relay:
        relay.url = server.url_for(relay.port)
        yield relay


@pytest.fixture
def start(clock):
    stores = []

    def limiter(url, timeout=30, **changes):
        stores.append(open_store(url, timeout))
        return Limiter(make_policy(**changes), stores[-1], None, clock, NO_WAITING)

    yield limiter
    for store in stores:
        store.database.client.close()


def left(limiter):
    decision = limiter.decide(request())
    return None if decision.degraded else decision.remaining


@pytest.mark.parametrize("user", [None, "42"])
def test_a_request_takes_two_round_trips(start, relay, user):
    limiter = start(relay.url, history={}, routes=[{"paths": ["/api/search"], "rate": "99/minute"}])
    limiter.decide(request(user=user))
    before = relay.round_trips
    assert all(limiter.decide(request(user=user)).allowed for _ in range(40))
    assert relay.round_trips - before == 80


def test_workers_that_start_together_make_the_schema_once(start, server):
    with ThreadPoolExecutor(6) as threads:
        limiters = list(threads.map(start, [server.url] * 6))
    assert list(map(left, limiters)) == [49, 48, 47, 46, 45, 44]
    assert server.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


def test_it_works_through_a_transaction_pooler(start, server):
    with pgbouncer(server) as url, ThreadPoolExecutor(8) as threads:
        limiters = [start(f"{url}?pgbouncer=true") for _ in range(4)]
        answers = list(threads.map(lambda n: limiters[n % 4].decide(request()), range(80)))
        limiters[0].accounts.set_plan("user:42", "pro")
        assert limiters[1].decide(request(user="42")).plan == "pro"
        with psycopg.connect(url) as apps_own:
            assert apps_own.execute("SHOW lock_timeout").fetchone() == ("0",)
    assert sorted(each.remaining for each in answers if each.allowed) == list(range(50))


def test_a_purchase_outlasts_a_crash_of_a_server_that_does_not_wait_for_its_disk(start):
    with PostgresServer(["fsync=off", "synchronous_commit=off"]) as server:
        accounts = start(server.url).accounts
        [(writer,)] = server.sql(
            "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'"
        )
        os.kill(writer, signal.SIGSTOP)  # it would soon write what a commit has left in memory
        try:
            accounts.add_credits("user:42", 500)
        finally:
            os.kill(writer, signal.SIGKILL)
        server.stop()
        server.start()
        assert accounts.usage("user:42").credits == 500


class TestFaults:
    def test_a_restart_between_requests_goes_unnoticed(self, start, spare):
        limiter = start(spare.url)
        with ThreadPoolExecutor(8) as threads:  # so that it has several connections
            list(threads.map(left, [limiter] * 20))
        spare.stop()
        spare.start()
        assert left(limiter) == 29

    def test_counting_resumes_after_a_crash(self, start, spare, clock, caplog):
        limiter = start(spare.url, timeout=0.5)
        limiter.accounts.add_credits("user:42", 7)
        spare.stop()
        assert limiter.decide(request(user="42")).degraded
        assert PASSWORD not in caplog.text
        spare.start()
        clock.advance(10)
        assert not limiter.decide(request(user="42")).degraded
        limiter.flush()
        usage = limiter.accounts.usage("user:42")
        assert (usage.used, usage.credits) == (2, 7)

    def test_an_app_may_start_before_its_database(self, start, spare, caplog):
        spare.stop()
        limiter = start(spare.url)
        assert "PostgreSQL did not answer" in caplog.text
        spare.start()
        assert left(limiter) == 49

    def test_a_failover_that_keeps_the_old_connections(self, start, relay, server, spare):
        assert left(start(spare.url)) == 49
        limiter = start(relay.url)
        assert left(limiter) == 49
        relay.target = spare.port  # as after a change of DNS
        server.sql("ALTER SYSTEM SET default_transaction_read_only = on")
        try:
            with psycopg.connect(server.url, autocommit=True) as watcher:
                watcher.execute("SELECT pg_reload_conf()")
                while watcher.execute("SHOW transaction_read_only").fetchone() != ("on",):
                    pass
            server.sql("SELECT 1")  # it accepts this only once it has told every older connection
            assert [left(limiter), left(limiter)] == [48, 47]
            assert left(start(spare.url)) == 46
        finally:
            server.sql("ALTER SYSTEM RESET default_transaction_read_only")
            server.sql("SELECT pg_reload_conf()")
            while server.sql("SHOW transaction_read_only") != [("off",)]:
                pass

    def test_a_failover_to_the_urls_next_host(self, start, server, spare):
        limiter = start(
            spare.url.replace(f":{spare.port}", f":{spare.port},127.0.0.1:{server.port}")
        )
        assert left(limiter) == 49
        spare.stop()
        assert not limiter.decide(request(user="42")).degraded
        assert start(server.url).accounts.usage("user:42").used == 1

    def test_a_hang_ends_with_the_time_out(self, start, relay, clock):
        limiter = start(f"{relay.url}?connect_timeout=2", timeout=0.5)
        while left(limiter) is None:  # a busy machine may take longer to connect
            clock.advance(10)
        relay.is_silent = True
        assert left(limiter) is None
        relay.is_silent = False
        answers = (clock.advance(10) or left(limiter) for _ in range(20))
        assert next(filter(None, answers)) in (47, 48)

    def test_a_row_that_stays_locked_holds_up_only_its_caller(self, start, server):
        assert left(start(server.url)) == 49
        limiter = start(server.url, timeout=1)
        with psycopg.connect(server.url) as frozen:
            frozen.execute("SELECT FROM tierline.records FOR UPDATE")
            with pytest.MonkeyPatch.context() as patch:
                store = limiter.core.store.database
                patch.setattr(store, "_begin", store._begin + "SET LOCAL lock_timeout = 1;")
                held = limiter.decide(request())
            assert (held.status, held.reason) == (429, "rate")
            assert limiter.decide(request(user="42")).remaining == 199
        assert left(limiter) == 48

    def test_having_no_connection_to_spare_is_no_outage(self, server, monkeypatch):
        store = open_store(f"{server.url}?max_connections=1", 30)
        client = store.database.client
        store.write([spend(slot())])
        with client.connection() as taken:
            monkeypatch.setattr(client, "_timeout", 0.05)
            monkeypatch.setattr("time.perf_counter", lambda: client._last_answer)
            with pytest.raises(StoreError, match="every connection to PostgreSQL is in use"):
                store.read(slot())
            assert taken.status == psycopg.pq.ConnStatus.OK
        client.close()


class TestARoleThatMayMakeNothing:
    @pytest.fixture
    def url(self, server):
        server.sql("""DROP ROLE IF EXISTS "my app"; CREATE ROLE "my app" LOGIN PASSWORD 'pw-0'""")
        return server.url_for(server.port, "my%20app", "pw-0")

    def test_is_told_what_to_run_and_is_then_served(self, start, server, url, run):
        with pytest.raises(SettingsError, match=r"tierline table create .* --role"):
            start(url)
        made = run("table", "create", "--store", server.url, "--role", "my app")
        assert "Created" in made.stdout
        limiter = start(url)
        limiter.accounts.set_plan("user:42", "pro")
        assert limiter.decide(request(user="42")).remaining == 4999
        limiter.accounts.forget("user:42")
        assert "already" in run("table", "create", "--store", server.url).stdout

    def test_has_to_exist(self, server, run):
        result = run("table", "create", "--store", server.url, "--role", 'x"; DROP ROLE y; --')
        assert (result.exit_code, "does not exist" in result.stderr) == (1, True)


class TestUrls:
    @pytest.mark.parametrize(
        ("scheme", "options"),
        [
            ("postgres", "?sslmode=disable&supa=base-pooler.x"),
            ("postgresql+psycopg2", ""),
            ("postgresql+asyncpg", "?ssl=prefer&prepared_statement_cache_size=0"),
            ("postgresql", "?schema=public&connection_limit=1&application_name=me@home\n"),
        ],
    )
    def test_an_apps_own_is_taken(self, start, server, scheme, options):
        assert left(start(server.url.replace("postgresql", scheme, 1) + options)) == 49

    @pytest.mark.parametrize(
        ("rest", "expected"),
        [
            ("me:p%40%2F@db/app", {"password": "p@/", "host": "db"}),
            ("me:p@s/s?w#d@db:6543/app", {"password": "p@s/s?w#d", "host": "db", "port": "6543"}),
            ("me@azure:pw@db/app?ssl=true", {"user": "me@azure", "sslmode": "require"}),
            ("me:pw@db/app?sslrootcert=/a@b/c", {"password": "pw", "host": "db"}),
            ("db:5432/app?user=me@example.com", {"user": "me@example.com", "host": "db"}),
            ("me:pw@/app?host=/cloudsql/a:b:c", {"host": "/cloudsql/a:b:c", "dbname": "app"}),
            ("me:pw@[::1]:5433/app", {"host": "::1", "port": "5433"}),
            ("me:pw@a,b/app", {"target_session_attrs": "read-write"}),
            ("db/app?password=a+b&options=-c%20x", {"password": "a+b", "options": "-c x"}),
        ],
    )
    def test_spellings(self, rest, expected):
        assert expected.items() <= read_url(f"postgresql://{rest}").options.items()

    @pytest.mark.parametrize(
        ("url", "cause"),
        [
            ("postgresql+asyncpg://postgres:{0}x@127.0.0.1:{1}/postgres", "authentication failed"),
            ("postgresql://postgres@127.0.0.1:{1}/postgres", "no password"),
            ("postgresql://postgres:{0}@127.0.0.1:{1}/misspelt", "does not exist"),
            ("postgresql://postgres:{0}@127.0.0.1:{1}/postgres?sslmode=require", "SSL"),
            ("postgresql://postgres:{0}@127.0.0.1:{1}/postgres?sslmode={0}", "sslmode"),
            ("postgresql://postgres:{0}@127.0.0.1:{1}/postgres?colour=red", "colour"),
            ("postgresql://postgres:{0}@127.0.0.1:{1}?max_connections=0", "above 0"),
            ("postgresql://postgres:{0}@[::1/postgres", "must be"),
            ("postgresql://127.0.0.1:{0}", "must be"),
        ],
    )
    def test_a_wrong_one_is_refused_without_its_password(self, server, url, cause):
        with pytest.raises(SettingsError, match=cause) as raised:
            open_store(url.format(PASSWORD, server.port), 30)
        assert PASSWORD not in "".join(traceback.format_exception(raised.value))

    def test_a_command_says_why_it_has_no_connection(self, policy_file, monkeypatch):
        policy_file()
        monkeypatch.setenv("TIERLINE_STORE_TIMEOUT", "0.05")
        command = [TIERLINE, "usage", "user:42", "--store", PostgresServer.url_for(free_port())]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (result.returncode, "Connection refused" in result.stderr) == (1, True)
        assert {line.split(":")[0] for line in result.stderr.splitlines()} == {"Warning", "Error"}
        assert PASSWORD not in result.stdout + result.stderr
