"""A Redis keeps a lasting change, or refuses it."""

import pytest
import redis

from tests.support.builders import NO_WAITING, make_policy, request
from tests.support.deliveries import session_event, signed
from tests.support.servers import RedisServer
from tierline import Limiter, StoreError
from tierline.errors import StoreForgets
from tierline.payments.delivery import Delivery
from tierline.payments.receiver import Receiver
from tierline.request import Headers
from tierline.stores import open_store

POLICY = {"keys": {"prefix": "acme"}, "packs": {"small": {"units": 1000}}}
FORGETFUL = {
    "appendonly": {"appendonly": "no"},
    "noeviction": {"maxmemory": "100mb", "maxmemory-policy": "allkeys-lru"},
}
SNAPSHOTS = {"appendonly": "no", "save": "3600 1"}
each_forgetful = pytest.mark.parametrize("remedy", FORGETFUL)


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path, "--appendonly", "no") as server:
        yield server


@pytest.fixture
def client(server):
    with redis.Redis.from_url(server.url) as client:
        yield client


@pytest.fixture
def start(server, client, clock):
    def limiter(settings, options=""):
        for name, value in settings.items():
            client.config_set(name, value)
        store = open_store(server.url + options, 30)
        return Limiter(make_policy(**POLICY), store, None, clock, NO_WAITING)

    return limiter


def buy(limiter, clock):
    headers, body = signed("stripe", session_event(), clock())
    delivery = Delivery(Headers(headers.items()), body.encode())
    return Receiver(limiter).receive("stripe", delivery, clock.now).status


def finish_snapshot(client):
    while client.info("persistence")["rdb_bgsave_in_progress"]:
        pass


@each_forgetful
def test_a_change_that_could_be_lost_is_refused_by_name(start, client, clock, caplog, remedy):
    limiter = start(FORGETFUL[remedy])
    assert remedy in caplog.text
    for change, *rest in [("set_plan", "pro"), ("add_credits", 5), ("create_key",)]:
        with pytest.raises(StoreForgets, match=remedy):
            getattr(limiter.accounts, change)("user:42", *rest)
    assert buy(limiter, clock) >= 500
    assert client.keys() == []


@each_forgetful
def test_counting_and_taking_away_go_on_there(start, caplog, remedy):
    trusting = start(FORGETFUL[remedy], "?lossy=true").accounts
    trusting.set_plan("user:42", "pro")
    key = trusting.create_key("user:42")
    assert caplog.text == ""

    limiter = start({})
    assert limiter.decide(request(user="42")).remaining == 4999
    limiter.accounts.revoke_key("user:42", key.id)
    assert limiter.decide(request(headers={"X-API-Key": key.key})).status == 401
    limiter.accounts.clear_plan("user:42")
    assert limiter.decide(request(user="42")).plan == "free"
    limiter.accounts.block("user:42")
    assert limiter.decide(request(user="42")).reason == "blocked"
    limiter.accounts.forget("user:42")
    assert "The change is being made, but it could be lost" in caplog.text


def test_a_mended_setting_counts_at_once(start, client, clock):
    limiter = start({})
    assert buy(limiter, clock) >= 500
    client.config_set("appendonly", "yes")
    assert buy(limiter, clock) == 200
    assert limiter.accounts.usage("user:42").credits == 1000


def test_a_redis_with_only_snapshots_is_asked_for_one(start, server, client, clock):
    limiter = start(SNAPSHOTS)
    client.mset({f"the app's own {n}": n for n in range(10)})
    client.config_set("rdb-key-save-delay", 10_000)  # microseconds
    client.bgsave()  # which began too early to hold the purchase
    assert buy(limiter, clock) == 200
    finish_snapshot(client)
    server.stop()
    server.start()
    assert limiter.accounts.usage("user:42").credits == 1000


def test_requests_ask_for_no_snapshot(start, client):
    limiter = start(SNAPSHOTS)
    client.config_resetstat()
    assert limiter.decide(request(user="42")).remaining == 199
    assert not {"cmdstat_bgsave", "cmdstat_info"} & client.info("commandstats").keys()


def test_a_failed_snapshot_is_named(start, client, tmp_path):
    limiter = start(SNAPSHOTS | {"stop-writes-on-bgsave-error": "no"})
    (tmp_path / "dump.rdb").mkdir()
    client.bgsave()
    finish_snapshot(client)
    with pytest.raises(StoreError, match="could not save its last snapshot"):
        limiter.accounts.set_plan("user:42", "pro")


def test_a_replica_is_enough(start, server, client, tmp_path_factory):
    client.config_set("repl-diskless-sync-delay", 0)
    folder = tmp_path_factory.mktemp("replica")
    replica = RedisServer(folder, "--replicaof", "127.0.0.1", str(server.port)).start()
    try:
        while not client.info("replication")["connected_slaves"]:
            pass
        limiter = start({})
        limiter.accounts.set_plan("user:42", "pro")
        assert limiter.decide(request(user="42")).plan == "pro"
    finally:
        replica.stop()


@pytest.mark.parametrize("forbidden", [["-config", "-bgsave"], ["-config", "-bgsave", "-info"]])
def test_what_a_host_does_not_disclose_is_trusted(start, client, caplog, forbidden):
    client.execute_command("ACL", "SETUSER", "default", *forbidden)
    limiter = start({})
    limiter.accounts.set_plan("user:42", "pro")
    assert (limiter.decide(request(user="42")).plan, caplog.text) == ("pro", "")


def test_counters_that_may_be_evicted_are_a_warning(start, caplog):
    limiter = start({"appendonly": "yes", "maxmemory": "100mb", "maxmemory-policy": "volatile-lru"})
    assert "Redis evicts counters when it is full" in caplog.text
    limiter.accounts.set_plan("user:42", "pro")
    assert limiter.decide(request(user="42")).plan == "pro"
