"""The guide's recipes to back each store up and to restore it, as they are written."""

import os
import re
import shlex
import subprocess
from pathlib import Path
from string import Template

import boto3
import pytest

from tests.stores.business import Business
from tests.support.postgres import postgres_program
from tests.support.servers import ROOT, RedisServer, program
from tests.test_docs import blocks
from tierline.stores import open_store


def recipe(word):
    (block,) = (each for each in blocks("docs/guides/stores.md", "sh") if word in each)
    return [line for line in block.splitlines() if not line.startswith("#")]


@pytest.fixture
def shell(tmp_path):
    def run(line, **variables):
        subprocess.run(["sh", "-ec", line], cwd=tmp_path, env=os.environ | variables, check=True)

    return run


def lose_a_plan(url):
    open_store(url, 30).delete("plan#user:José")


def test_sqlite(shell, tmp_path, clock):
    program("sqlite3")
    back_up, restore = recipe("VACUUM")
    open_store(url := f"sqlite:///{tmp_path}/tierline.db", 30)
    shell(back_up)  # an earlier night's, which the next replaces
    business = Business(url, clock)
    running = open_store(business.url, 30)
    running.persist()  # its connection keeps the log in use
    shell(back_up)
    lose_a_plan(business.url)

    crashed = tmp_path / "crashed"  # as a killed app leaves it, with its log
    shell(f"mkdir crashed && cp tierline.db* backup.db crashed && cd crashed && {restore}")
    business.check(f"sqlite:///{crashed}/tierline.db")
    assert (tmp_path / "backup.db").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("is_gone", [False, True])
def test_postgres(shell, postgres_url, postgres_server, clock, is_gone):
    path = f"{Path(postgres_program('pg_dump')).parent}:{os.environ['PATH']}"
    back_up, restore = recipe("pg_dump")
    business = Business(postgres_url, clock)
    shell(back_up, DATABASE_URL=postgres_url, PATH=path)
    lose_a_plan(postgres_url)
    if is_gone:
        postgres_server.empty()
    shell(restore, DATABASE_URL=postgres_url, PATH=path)
    business.check(postgres_url)


@pytest.fixture
def guides_redis_url(tmp_path_factory):
    """Spelt as in the guide's table, for a server with a password."""
    options = "--requirepass", "password", "--repl-diskless-sync-delay", "0"
    server = RedisServer(tmp_path_factory.mktemp("redis"), *options).start()
    url = re.search(r"redis://[^`]+", (ROOT / "docs/guides/stores.md").read_text())[0]
    yield url.replace("host:6379", f"127.0.0.1:{server.port}")
    server.stop()


def test_redis(shell, guides_redis_url, tmp_path, clock):
    back_up, restore = recipe("--rdb")
    business = Business(guides_redis_url, clock)
    shell(back_up, REDIS_URL=guides_redis_url)
    server = RedisServer(tmp_path, "--appendonly", "no").start()
    try:
        shell(restore, REDIS_URL=server.url)
        business.check(server.url)
    finally:
        server.stop()


def test_dynamodb(dynamodb_url, run, frozen):
    """The AWS CLI's options are the API's parameters, so boto3 takes them to moto."""
    table, when = dynamodb_url.removeprefix("dynamodb://"), "2030-01-15T12:00:00Z"
    lines = (Template(line).substitute(TABLE=table, WHEN=when) for line in recipe("point-in-time"))
    *restores, create = (shlex.split(line, comments=True) for line in lines)
    business, client = Business(dynamodb_url, frozen), boto3.client("dynamodb")
    for _, _, operation, *options in restores:
        names = (name.title().replace("-", "") for name in options[::2])
        getattr(client, operation.replace("-", "_"))(**dict(zip(names, options[1::2], strict=True)))
    lose_a_plan(dynamodb_url)
    assert run(*create[1:]).exit_code == 0
    expiry = client.describe_time_to_live(TableName="restored")["TimeToLiveDescription"]
    assert expiry["TimeToLiveStatus"] == "ENABLED"
    business.check("dynamodb://restored")
