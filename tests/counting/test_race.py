"""Separate processes race for one caller's last units."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.support import builders
from tests.support.builders import NO_WAITING, Clock, make_policy
from tierline.limiter import Limiter
from tierline.stores import open_store
from tierline.stores.dynamodb import expressions

PROCESSES, EACH, LIMIT = 3, 12, 20
SPAWN = multiprocessing.get_context("spawn")
LIMITS = {
    "quota": {"plans": {"free": {"quota": f"{LIMIT}/day"}}},
    "burst": {"plans": {"free": {"burst": f"{LIMIT}/minute"}}},
    "rate": {"routes": [{"paths": ["/api/search"], "rate": f"{LIMIT}/minute"}]},
}


def racer(url, changes, start, conditional):
    limiter = Limiter(make_policy(**changes), open_store(url, 30), None, Clock(), NO_WAITING)
    with pytest.MonkeyPatch.context() as patch:
        if not conditional:
            patch.setattr(expressions, "_room", lambda *_: [])
        start.wait(60)
        decisions = [limiter.decide(builders.request(user="42")) for _ in range(EACH)]
    return [decision.remaining for decision in decisions if decision.allowed]


@pytest.fixture(scope="module")
def race():
    with SPAWN.Manager() as manager, ProcessPoolExecutor(PROCESSES, SPAWN) as pool:

        def run(url, changes, conditional=True):
            start = manager.Barrier(PROCESSES)
            runs = [pool.submit(racer, url, changes, start, conditional) for _ in range(PROCESSES)]
            return [remaining for each in runs for remaining in each.result()]

        yield run


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("url", ["dynamodb_url", "redis_url", "sqlite_url", "postgres_url"])
def test_exactly_the_limit_is_admitted(race, request, url, limit):
    admitted = race(request.getfixturevalue(url), LIMITS[limit])
    assert len(admitted) == LIMIT
    assert limit != "quota" or sorted(admitted) == list(range(LIMIT))


def test_the_race_is_lost_without_the_writes_condition(race, dynamodb_url):
    assert len(race(dynamodb_url, LIMITS["quota"], conditional=False)) > LIMIT
