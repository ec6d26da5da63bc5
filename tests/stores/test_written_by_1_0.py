"""Records dumped from stores that release 1.0 wrote, at noon UTC on 15 January 2030.

Every later release has to read them, so never edit them.
"""

from datetime import date
from pathlib import Path

import pytest

from tests.support.builders import NO_WAITING, request
from tests.support.old_records import store_with
from tierline.limiter import Limiter
from tierline.policy import load_policy
from tierline.reporting.ledger import Ledger

SAMPLES = Path(__file__).with_name("written_by_1_0")
POLICY = load_policy(SAMPLES / "tierline.toml")


@pytest.fixture(params=["dynamodb", "redis"])
def store(request):
    return store_with(SAMPLES, request.param, request.getfixturevalue(f"{request.param}_url"))


@pytest.mark.parametrize("seconds_later", [0, 600])
def test_plans_use_and_rates_carry_on(store, clock, seconds_later):
    clock.advance(seconds_later)
    limiter = Limiter(POLICY, store, None, clock, NO_WAITING)
    users = ["é" * 90, "given", "granted", "paid", "paid"]
    answers = [limiter.decide(request(user=user)) for user in users]
    assert [(each.plan, each.remaining, each.reason) for each in answers] == [
        ("pro", 4998, None),
        ("pro", 4998, None),
        ("free", 204, None),
        ("pro", 4939, None),
        ("pro", 4939, "burst"),
    ]
    waits = [limiter.decide(request(p)).retry_after for p in ("/api/search", "/large", "/fixed")]
    assert [wait + seconds_later for wait in waits] == [3600, 3960, 3600]


def test_a_summary_opens(store, clock):
    summary = Ledger(POLICY, store, NO_WAITING).archive.load(date(2030, 1, 5), clock.now)
    assert (summary.plans["free"].used, summary.top_users[0].caller) == (1, "user:granted")
