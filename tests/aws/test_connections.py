import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest

from tests.support import builders
from tests.support.aws_server import HANG_UP, AwsServer, certificate
from tierline.counting.counter import CounterKey
from tierline.counting.writes import Replace
from tierline.limiter import Limiter
from tierline.runtime.aws import AwsUnavailable, connect
from tierline.stores import open_store
from tierline.stores.base import Save


@pytest.fixture(params=["http", "https"])
def server(request, on_lambda, tmp_path):
    trusted = certificate(tmp_path / "trusted.pem")
    with AwsServer(trusted if request.param == "https" else None) as running:
        on_lambda(AWS_ENDPOINT_URL=running.url, AWS_CA_BUNDLE=trusted)
        yield running


def is_echoed(client, operation="update_item", name="quotas"):
    return client.call(operation, {"TableName": name}) == {"TableName": name}


def connections(server):
    return len({each.port for each in server.received})


@pytest.mark.parametrize(
    ("flaw", "is_trusted", "complaint"),
    [
        ({}, False, "self.signed"),
        ({"address": "127.0.0.2"}, True, "mismatch|doesn't match"),
        ({"last_year": 2001}, True, "expired"),
    ],
)
def test_nothing_is_sent_past_a_bad_certificate(
    on_lambda, either, tmp_path, flaw, is_trusted, complaint
):
    file = certificate(tmp_path / "server.pem", **flaw)
    with AwsServer(file) as server:
        on_lambda(AWS_ENDPOINT_URL=server.url, **({"AWS_CA_BUNDLE": file} if is_trusted else {}))
        with pytest.raises(AwsUnavailable, match=complaint):
            is_echoed(either())
    assert not server.received


def test_a_connection_is_kept_until_the_server_closes_it(server, either):
    client = either()
    assert all(is_echoed(client) for _ in range(3))
    server.close_connections()
    assert is_echoed(client)
    assert (len(server.received), connections(server)) == (4, 2)


def test_a_connection_is_not_trusted_after_a_long_freeze(server, frozen):
    client = connect("dynamodb", 30)
    for rest, expected in ((0, 1), (45, 1), (45, 1), (55, 2)):
        frozen.seconds += rest
        assert is_echoed(client)
        assert connections(server) == expected


def test_a_connection_that_died_unseen_repeats_a_read_but_no_write(server):
    client = connect("dynamodb", 30)
    assert is_echoed(client)
    server.replies = [HANG_UP]
    assert is_echoed(client, "get_item")
    server.replies = [HANG_UP]
    with pytest.raises(AwsUnavailable):
        is_echoed(client, "update_item")
    assert len(server.received) == 4


def test_a_connection_that_dies_under_a_write_costs_no_count(aws, dynamodb_url, either, clock):
    store = open_store(dynamodb_url, 30)
    limiter = Limiter(builders.make_policy(), store, None, clock, builders.NO_WAITING)
    first = limiter.decide(builders.request(user="42"))
    aws.faults = ["lose_reply"]
    second = limiter.decide(builders.request(user="42"))
    assert (aws.faults, second.degraded, second.remaining) == ([], False, first.remaining - 1)
    assert limiter.accounts.usage("user:42").used == 2


def test_each_thread_gets_its_own_answer(server, either):
    client = either()
    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(lambda n: is_echoed(client, name=f"table{n}"), range(80)))
    assert connections(server) <= 8


def test_a_forks_child_leaves_the_parents_connection_alone(server, either):
    client = either()
    assert is_echoed(client)
    child = multiprocessing.get_context("fork").Process(target=is_echoed, args=(client,))
    child.start()
    child.join()
    assert is_echoed(client)
    before, childs, after = (each.port for each in server.received)
    assert child.exitcode == 0
    assert before == after != childs


@pytest.mark.parametrize("together", [False, True])
def test_unknown_attributes_survive_a_rewrite(dynamodb_url, either, together):
    client, table = boto3.client("dynamodb"), dynamodb_url.split("/")[-1]
    later = {"blob": {"B": b"\xff\x00"}, "nested": {"M": {"blobs": {"BS": [b"\x80"]}}}}
    for name, more in (("counter", {}), ("document", {"body": {"S": "{}"}})):
        item = {"pk": {"S": name}, "rev": {"N": "1"}} | later | more
        client.put_item(TableName=table, Item=item)

    store, key = open_store(dynamodb_url, 30), CounterKey("counter", None)
    steps = [
        Replace(key, store.read(key).written_by("ours")),
        Save.over("document", store.load("document"), {"changed": True}),
    ]
    for writes in [steps] if together else [[step] for step in steps]:
        assert store.write(writes).applied
    for item in client.scan(TableName=table)["Items"]:
        assert (later | {"rev": {"N": "2"}}).items() < item.items()
