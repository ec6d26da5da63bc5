import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from tests.support.builders import NO_WAITING, make_policy, request
from tests.support.servers import RedisServer, free_port
from tierline.limiter import Limiter
from tierline.stores import open_store


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture
def client(server):
    with redis.Redis.from_url(server.url) as client:
        yield client


@pytest.fixture
def limiter(server, clock):
    policy = make_policy(routes=[{"paths": ["/api/search"], "rate": "30/minute"}])
    limiter = Limiter(policy, open_store(server.url, 0.5), None, clock, NO_WAITING)
    assert limiter.decide(request()).remaining == 49
    return limiter


def test_a_request_is_one_script_call_that_also_sets_the_expiry(limiter, client):
    client.config_resetstat()
    for _ in range(5):
        limiter.decide(request())
    assert client.info("commandstats")["cmdstat_evalsha"]["calls"] == 5
    rate, _slot, quota = sorted(client.ttl(key) for key in client.scan_iter())
    assert 60 < rate <= 120
    assert 3 * 86400 < quota <= 3.5 * 86400


def test_forgotten_scripts_are_loaded_again(limiter, client):
    client.script_flush()
    assert limiter.decide(request()).remaining == 48


def test_counting_resumes_after_a_restart(limiter, server, client, clock):
    client.save()
    server.stop()
    assert limiter.decide(request()).degraded
    server.start()
    clock.advance(10)
    assert limiter.decide(request()).remaining == 48


def test_a_restart_between_requests_goes_unnoticed(limiter, server):
    server.stop()
    server.start()
    assert limiter.decide(request()).remaining == 48


def test_a_hang_degrades_and_the_late_writes_count_once(limiter, server, clock):
    server.process.send_signal(signal.SIGSTOP)
    assert all(limiter.decide(request()).degraded for _ in range(20))
    server.process.send_signal(signal.SIGCONT)
    clock.advance(10)
    limiter.decide(request())
    assert limiter.decide(request()).remaining in (46, 47)  # the hung write lands once, or never


def test_a_spike_waits_for_a_connection_and_leaves_nothing_behind(server, clock):
    store = open_store(f"{server.url}?max_connections=4", 30)
    limiter = Limiter(make_policy(), store, None, clock, NO_WAITING)
    server.process.send_signal(signal.SIGSTOP)
    everyone = threading.Barrier(41, lambda: server.process.send_signal(signal.SIGCONT))

    def visit(_):
        everyone.wait()
        return limiter.decide(request()).remaining

    with ThreadPoolExecutor(41) as pool:
        assert sorted(pool.map(visit, range(41))) == list(range(9, 50))
    assert limiter.decide(request(user="42")).remaining == 199


def test_having_no_connection_to_spare_is_no_outage(server, clock):
    store = open_store(f"{server.url}?max_connections=1&timeout=0", 30)
    limiter = Limiter(make_policy(), store, None, clock, NO_WAITING)
    pool = store.client.pool
    taken = pool.get_connection()
    full = limiter.decide(request())
    assert (full.status, full.retry_after) == (503, 1)
    pool.release(taken)
    assert limiter.decide(request()).remaining == 49


def test_counting_resumes_after_a_failover_that_keeps_the_old_connections(server, clock, tmp_path):
    (tmp_path / "new").mkdir()
    new = RedisServer(tmp_path / "new").start()
    store = open_store(server.url, 30)
    limiter, pool = Limiter(make_policy(), store, None, clock, NO_WAITING), store.client.pool
    taken = []
    for _ in range(5):  # so that five connections are in use
        limiter.decide(request())
        taken.append(pool.get_connection())
    for connection in taken:
        connection.port = new.port  # as after a change of DNS
        pool.release(connection)
    try:
        redis.Redis.from_url(server.url).replicaof("127.0.0.1", free_port())
        for remaining in range(49, 44, -1):
            assert limiter.decide(request()).remaining == remaining
            pool.get_connection()
    finally:
        new.stop()


def test_lost_data_is_logged_and_the_receipts_secret_is_put_back(server, client, clock, caplog):
    policy = make_policy(routes=[{"paths": ["/api/search"], "settle": True}])
    old, new = (Limiter(policy, open_store(server.url, 30), None, clock) for _ in range(2))
    old.decide(request(user="42"))
    client.flushall()
    receipts = [each.decide(request(user="42")).receipt for each in (new, old)]
    old.settle(receipts[0], 3)
    new.settle(receipts[1], 4)
    assert new.accounts.usage("user:42").used == 7
    assert "The store has lost writes" in caplog.text
