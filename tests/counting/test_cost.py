"""What a request costs on DynamoDB: calls, write units, and the size of its expressions."""

import math
import re
from itertools import cycle

import pytest

from tests.support.builders import request
from tests.support.servers import WRITES
from tierline.counting import stored_keys
from tierline.counting.counter import Counter
from tierline.counting.recent import RecentSpec
from tierline.counting.terms import FOREVER, Terms
from tierline.counting.writes import new_write_id
from tierline.policy.periods import Calendar, billing_month
from tierline.policy.rates import parse_rate
from tierline.stores.dynamodb.items import counter_item

BURSTS = [{}, {"burst": "20/second"}, {"burst": "600/minute"}]


@pytest.fixture
def store(dynamodb):
    return dynamodb


@pytest.fixture
def calls(deploy, aws, clock):
    """Three instances take turns; returns the calls that some requests make."""

    def start(**changes):
        instances = cycle([deploy(**changes) for _ in range(3)])

        def make(times, *args, step=0.1, **kwargs):
            aws.reset()
            for _ in range(times):
                clock.advance(step)
                assert not next(instances).decide(request(*args, **kwargs)).degraded
            return aws.calls

        return make

    return start


def test_a_request_with_no_limit_makes_no_call(calls):
    make = calls()
    assert make(1, "/api/health", user="42") + make(1, method="OPTIONS") == []


@pytest.mark.parametrize("burst", BURSTS[:2])
def test_an_address_is_one_write_from_the_first(calls, burst):
    assert calls(plans={"anon": burst})(9) == ["UpdateItem"] * 9


def test_an_address_with_a_large_burst_takes_one_more_call_to_start(calls):
    make = calls(plans={"anon": BURSTS[2]})
    assert make(1) == ["UpdateItem", "PutItem"]
    assert make(9, step=500) == ["UpdateItem"] * 9


@pytest.mark.parametrize("burst", BURSTS)
def test_a_user_is_one_write_until_the_plan_is_renewed(calls, burst):
    make = calls(plans={"free": burst})
    starts = "PutItem" if burst == BURSTS[2] else "UpdateItem"  # buckets have to be laid out
    for renewal in (starts, "UpdateItem"):
        assert make(1, user="42", step=300) == ["UpdateItem", "GetItem", renewal]
        assert make(6, user="42") + make(3, user="42", step=90) == ["UpdateItem"] * 9


def test_carrying_a_burst_over_midnight_costs_one_more_call(calls, clock):
    make = calls(plans={"anon": {"burst": "20/minute"}, "free": {"burst": "20/minute"}})
    clock.set("2030-01-16T00:00:00Z")
    assert [len(make(1)) for _ in range(6)] == [2, 2, 2, 1, 1, 1]
    assert [len(make(1, user="42")) for _ in range(4)] == [4, 1, 1, 1]


@pytest.mark.parametrize(("user", "most_reads"), [(None, 3), ("42", 150)])
@pytest.mark.parametrize("limit", [{"quota": "1/day"}, {"burst": "1/minute"}])
def test_a_flood_of_denied_requests_makes_almost_no_writes(calls, user, most_reads, limit):
    make = calls(plans={"anon": limit, "free": limit})
    make(4, user=user)
    flood = make(150, user=user)
    assert not WRITES.intersection(flood)
    assert len(flood) <= most_reads


def size_of(value):
    """By DynamoDB's published rules."""
    ((kind, content),) = value.items()
    if kind == "N":
        return math.ceil(len(content.strip("-0")) / 2) + 1 + content.startswith("-")
    if kind == "M":
        return 3 + sum(len(name) + size_of(each) + 1 for name, each in content.items())
    return len(content.encode()) if kind == "S" else 1


@pytest.mark.parametrize(
    ("exact", "large", "plan", "most_used"),
    [(60, None, "p" * 32, 10**12), (30, "second", "p" * 32, 10**12), (60, "minute", "pro", 10**4)],
)
def test_a_full_monthly_counter_is_one_write_unit(clock, exact, large, plan, most_used):
    clock.set("2030-01-31T23:50:00.123Z")
    rates = [parse_rate(f"{exact}/minute"), *([parse_rate(f"600/{large}")] if large else [])]
    spec, month = RecentSpec.for_rates(rates), Calendar().period_at("month", clock.now)
    counter = Counter(
        *[most_used - 1] * 3, plan, clock.now, revision=most_used - 1, carried=True, extras=""
    )
    if plan != "pro":
        every = Terms(plan, 0, most_used - 1, 999_999, clock.now, FOREVER, "k" * 10, "c" * 10)
        counter = counter._replace(drawn=most_used - 1, pending=most_used - 1, voided=clock.now)
        counter, month = every.cached(counter), billing_month(clock.now + 10**6, clock.now)
    for number in range(61):
        recent = counter.recent.with_request(clock.now + 1010 * number, spec)
        counter = counter.written_by(new_write_id())._replace(recent=recent)
    item = counter_item(
        stored_keys.quota_key(
            month, "user:" + "é" * 1000, clock.now, None if plan == "pro" else plan
        ),
        counter,
    )
    assert 750 < sum(len(name) + size_of(value) for name, value in item.items()) <= 1024
    assert spec.fits_a_kilobyte == (plan != "pro")  # which is said only of the very worst case


def test_the_largest_policy_fits_dynamodbs_expression_limits(calls, aws):
    plans = {
        f"plan-{n}": {"quota": f"{n}/day", "burst": f"{90 + n}/{20 + n % 4}h"} for n in range(27)
    }
    make = calls(plans=plans | {"free": {"burst": "60/minute"}})
    make(2, user="42")
    write = aws.bodies[-1]
    assert aws.calls[-1] == "UpdateItem"
    assert max(len(write["UpdateExpression"]), len(write["ConditionExpression"])) <= 4096
    assert len(re.findall(r"if_not_exists| - ", write["UpdateExpression"])) <= 300
