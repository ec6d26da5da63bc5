from urllib.parse import quote

import pytest
import redis

from tests.support.builders import NO_WAITING, make_policy, request
from tests.support.servers import RedisServer, free_port
from tierline import SettingsError
from tierline.limiter import Limiter
from tierline.stores import open_store


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path, "--unixsocket", "redis.sock") as server:
        yield server


@pytest.fixture
def cluster(tmp_path):
    options = "--cluster-enabled", "yes", "--cluster-port", str(free_port())
    with RedisServer(tmp_path, *options) as server:
        yield server


@pytest.fixture
def limiter_at(clock):
    return lambda url: Limiter(make_policy(), open_store(url, 5), None, clock, NO_WAITING)


def command(server, *words):
    with redis.Redis.from_url(server.url) as client:
        return client.execute_command(*words)


@pytest.mark.parametrize("has_slots", [True, False])
@pytest.mark.parametrize("ending", ["", "/2", "?prefix={shop}:", "?protocol=2"])
def test_cluster_mode_is_refused_by_name(cluster, has_slots, ending):
    if has_slots:
        command(cluster, "CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    with pytest.raises(SettingsError, match="cluster mode, as ElastiCache Serverless"):
        open_store(cluster.url + ending, 5)


def test_a_cluster_that_was_down_at_the_start_is_named_and_counts_nothing(
    cluster, limiter_at, caplog
):
    command(cluster, "CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    cluster.stop()
    limiter = limiter_at(cluster.url)
    cluster.start()
    assert all(limiter.decide(request()).degraded for _ in range(3))
    assert caplog.text.count("is in cluster mode") == 3


def test_an_app_may_start_before_its_server(server, limiter_at):
    server.stop()
    limiter = limiter_at(server.url)
    server.start()
    assert limiter.decide(request()).remaining == 49


def test_a_user_who_may_run_only_the_stores_own_commands(server, limiter_at):
    allowed = "+evalsha", "+script|load", "+@read", "+@write", "-@dangerous"
    command(server, "ACL", "SETUSER", "app", "on", ">secret", "~tierline:*", *allowed)
    assert limiter_at(server.url.replace("//", "//app:secret@")).decide(request()).remaining == 49


def test_a_socket_reaches_the_same_counters(server, limiter_at, tmp_path):
    urls = f"{server.url}/3?prefix=shop:", f"unix://{tmp_path}/redis.sock?db=3&prefix=shop:"
    assert [limiter_at(url).decide(request()).remaining for url in urls] == [49, 48]


@pytest.mark.parametrize("url", ["unix://", "unix://redis.sock", "unix:///redis.sock?prefx=a"])
def test_a_wrong_socket_url_is_refused(url):
    with pytest.raises(SettingsError, match="unix:///"):
        open_store(url, 5)


def test_each_prefix_has_counters_of_its_own_and_is_only_text(server, limiter_at):
    prefixes = ["tierline:", "ab:", "a*:", "a?:", "a[b]:", "a\\b:", "loja é#&:"]
    urls = [server.url, *(f"{server.url}?prefix={quote(prefix)}" for prefix in prefixes[1:])]
    assert {limiter_at(url).decide(request()).remaining for url in urls} == {49}
    found = [
        [key for page in open_store(url, 5).scan(["quota#"]) for key, _ in page] for url in urls
    ]
    (key,) = found[0]
    assert found == [[key]] * len(urls)
    assert set(command(server, "KEYS", "*quota#*")) == {
        (prefix + key).encode() for prefix in prefixes
    }
