import gc
import logging
import os
import time
import uuid
from types import SimpleNamespace

import pytest
import redis
from click.testing import CliRunner
from hypothesis import settings

from tests.support import builders
from tests.support.loopback import loopback
from tests.support.postgres import PostgresServer
from tests.support.servers import FaultyAws, RedisServer
from tests.support.stores import Watched
from tierline.limiter import Limiter
from tierline.stores import open_store
from tierline.stores.memory import MemoryStore
from tierline_cli.local.aws import sdk_settings
from tierline_cli.main import cli
from tierline_cli.table import create_table

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

PATIENT = 30  # seconds for a call: moto on a busy machine is no DynamoDB


def pytest_collection_finish():
    """moto makes so many objects that the collector would take a seventh of the run."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def _moto():
    """For the whole session, so that no test can reach anything else."""
    aws = FaultyAws()
    with loopback(aws) as aws.url, pytest.MonkeyPatch.context() as patch:
        for name in [n for n in os.environ if n.startswith(("TIERLINE_", "AWS_PROFILE"))]:
            patch.delenv(name)
        for name, value in sdk_settings(aws.url).items():
            patch.setenv(name, value)
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        patch.setenv("SAM_CLI_TELEMETRY", "0")
        patch.setenv("TIERLINE_JWT_SECRET", builders.JWT_SECRET)
        patch.setenv("TIERLINE_PROXY_SECRET", builders.PROXY_SECRET)
        patch.setenv("TIERLINE_STRIPE_SECRET", builders.STRIPE_SECRET)
        patch.setenv("TIERLINE_STANDARD_SECRET", builders.STANDARD_SECRET)
        yield aws


@pytest.fixture(autouse=True)
def _plain_logging():
    """A Lambda handler takes the library's logger over; give it back."""
    yield
    logger = logging.getLogger("tierline")
    logger.handlers, logger.propagate = [], True


@pytest.fixture(autouse=True)
def timers(monkeypatch):
    """Those that are set. None goes off by itself: a test calls `timers.pop().ring()`."""
    started = []

    def timer(delay, ring):
        assert delay < 10
        this = SimpleNamespace(ring=ring, start=lambda: started.append(this))
        return this

    monkeypatch.setattr("tierline.runtime.background.Timer", timer)
    return started


@pytest.fixture
def aws(_moto):
    _moto.reset()
    yield _moto
    _moto.released.set()
    _moto.reset()


@pytest.fixture
def dynamodb_url(aws):
    name = f"test-{uuid.uuid4().hex[:12]}"
    create_table(name)
    aws.reset()
    return f"dynamodb://{name}"


@pytest.fixture(scope="session")
def _redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_url(_redis):
    with redis.Redis.from_url(_redis.url) as client:
        client.flushall()
    return _redis.url


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    postgres_server.empty()
    return postgres_server.url


@pytest.fixture
def sqlite_url(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/tierline.db"


@pytest.fixture
def memory():
    return MemoryStore()


@pytest.fixture
def dynamodb(dynamodb_url):
    return open_store(dynamodb_url, PATIENT)


@pytest.fixture
def redis_store(redis_url):
    return open_store(redis_url, PATIENT)


@pytest.fixture
def sqlite(sqlite_url):
    return open_store(sqlite_url, PATIENT)


@pytest.fixture
def postgres(postgres_url):
    store = open_store(postgres_url, PATIENT)
    yield store
    store.database.client.close()


@pytest.fixture(params=["memory", "sqlite", "postgres", "redis_store", "dynamodb"])
def store(request):
    """Each store in turn. A module that needs only one overrides this."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def clock():
    return builders.Clock()


@pytest.fixture
def deploy(store, clock):
    """Starts an instance over the store, with the base policy and these changes."""

    def start(*, source=None, own_clock=None, **changes):
        policy = builders.make_policy(**changes)
        return Limiter(policy, store, source, own_clock or clock, builders.NO_WAITING)

    return start


@pytest.fixture
def policy_file(tmp_path, monkeypatch):
    """Writes the base policy with these changes, and makes it TIERLINE_POLICY."""

    def write(**changes):
        file = tmp_path / "tierline.toml"
        file.write_text(builders.policy_text(**changes), encoding="utf-8")
        monkeypatch.setenv("TIERLINE_POLICY", str(file))
        return file

    return write


@pytest.fixture
def frozen(clock, monkeypatch):
    """Puts handlers and commands, which read the system's clock, on `clock`."""
    monkeypatch.setattr(time, "time", clock)
    return clock


@pytest.fixture
def run(frozen):
    """Runs a command in this process. A traceback fails the test."""
    runner = CliRunner()
    return lambda *args, **more: runner.invoke(
        cli, [*map(str, args)], catch_exceptions=False, **more
    )


@pytest.fixture
def watched(store, clock):
    """Like `deploy`, but gives the instance and a `Watched` store that only it uses."""

    def start(*, source=None, on_notice=None, **changes):
        policy, own = builders.make_policy(**changes), Watched(store)
        return Limiter(policy, own, source, clock, builders.NO_WAITING, None, on_notice), own

    return start
