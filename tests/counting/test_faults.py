"""A table that fails, hangs, throttles or loses replies."""

import pytest

from tests.support.builders import NO_WAITING, make_policy, request
from tierline.errors import StoreBusy, StoreUnavailable
from tierline.limiter import Limiter
from tierline.runtime.retries import Retries
from tierline.stores import open_store

ROUTES = [
    {"paths": ["/api/search"]},
    {"paths": ["/export"], "rate": "3/minute"},
    {"paths": ["/api/auth"], "cost": 0, "rate": "9/minute", "on_store_error": "deny"},
]


@pytest.fixture
def store(dynamodb):
    return dynamodb


@pytest.mark.parametrize("path", ["/api/search", "/export"])
@pytest.mark.parametrize("user", [None, "42"])
@pytest.mark.parametrize("fault", ["lose_reply", "throttle", "error"])
@pytest.mark.parametrize("calls_before", range(4))
def test_a_passing_fault_at_any_call_counts_once(deploy, aws, path, user, fault, calls_before):
    three = {"quota": "3/day"}
    limiter = deploy(plans={"anon": three, "free": three}, routes=ROUTES)
    for remaining in (2, 1, 0):
        aws.faults = [None] * calls_before + [fault]
        decision = limiter.decide(request(path, user=user))
        assert (decision.status, decision.remaining) == (200, remaining)


def test_an_outage_follows_the_policy_and_counting_resumes_unaided(deploy, aws, clock):
    limiter = deploy(routes=ROUTES)
    assert limiter.decide(request()).remaining == 49
    aws.outage = "error"
    degraded = limiter.decide(request())
    assert (degraded.status, degraded.degraded, degraded.remaining) == (200, True, None)
    assert limiter.decide(request("/api/auth")).status == 503
    assert not limiter.decide(request("/api/health")).degraded

    aws.calls.clear()
    for _ in range(600):
        clock.advance(0.1)
        assert limiter.decide(request()).degraded
    assert len(aws.calls) <= 8

    aws.outage = None
    clock.advance(10)
    assert [limiter.decide(request()).remaining for _ in range(2)] == [48, 47]


def test_a_hanging_table_is_given_up_on(dynamodb_url, aws, clock):
    limiter = Limiter(make_policy(), open_store(dynamodb_url, 0.05), None, clock, NO_WAITING)
    aws.outage = "hang"
    assert all(limiter.decide(request()).degraded for _ in range(20))
    assert len(aws.calls) <= 3


def test_throttling_of_one_request_does_not_stop_counting(deploy, aws):
    limiter = deploy()
    aws.faults = ["throttle"] * NO_WAITING.attempts
    assert limiter.decide(request()).degraded
    assert limiter.decide(request()).remaining == 49


def test_a_caller_at_the_limit_is_denied_even_when_writes_are_throttled(deploy, aws):
    aws.faults = ["throttle"]
    assert deploy(plans={"anon": {"quota": "0/day"}}).decide(request()).status == 429
    assert aws.calls == ["UpdateItem", "GetItem"]


def test_losing_every_race_is_a_short_wait_and_not_a_free_request(deploy, aws):
    limiter = deploy(routes=ROUTES)
    aws.outage = "conflict"
    lost = limiter.decide(request("/export"))
    assert (lost.status, lost.reason, lost.retry_after) == (429, "rate", 1)
    aws.outage, aws.faults = None, ["conflict"]
    assert limiter.decide(request("/export")).remaining == 49


def test_a_remembered_denial_holds_during_an_outage(deploy, aws):
    limiter = deploy(plans={"anon": {"quota": "0/day"}})
    assert limiter.decide(request()).status == 429
    aws.outage = "error"
    assert limiter.decide(request()).status == 429


def test_shadow_mode_denies_nothing_in_an_outage(deploy, aws):
    aws.outage = "error"
    decision = deploy(mode="shadow", on_store_error="deny").decide(request())
    assert (decision.status, decision.degraded, decision.shadow) == (200, True, True)


def test_a_missing_table_is_named_in_the_log(aws, caplog):
    limiter = Limiter(make_policy(), open_store("dynamodb://misspelt", 30))
    assert limiter.decide(request()).degraded
    assert "There is no table misspelt" in caplog.text


@pytest.mark.parametrize("error", [StoreBusy, StoreUnavailable])
@pytest.mark.parametrize("attempt_takes", [0, 0.1, 0.3, 0.5, 0.6, 0.8])
def test_retries_end_within_a_second_and_a_half(error, attempt_takes):
    spent = []

    def attempt():
        spent.append(attempt_takes)
        raise error

    with pytest.raises(error):
        Retries(sleep=spent.append, stopwatch=lambda: sum(spent)).run(attempt)
    assert sum(spent) - attempt_takes + 0.8 < 1.5
    assert len(spent) > 1 or attempt_takes > 0.6


def test_a_read_that_fails_after_the_count_does_not_count_it_again(watched, deploy):
    (limiter, own), other = watched(), deploy()
    limiter.accounts.add_credits("user:42", 5)
    limiter.decide(request(user="42"))

    def crowd_out_and_fail():
        for _ in range(9):
            other.decide(request(user="42"))
        raise StoreBusy

    own.once("before", "read", crowd_out_and_fail)  # the read of the balance
    assert not limiter.decide(request(user="42")).degraded
    assert limiter.accounts.usage("user:42").used == 11


@pytest.mark.parametrize(("fault", "reason"), [("hot_key", "rate"), ("throttle", None)])
def test_a_hot_key_is_its_callers_doing_and_other_throttling_the_tables(deploy, aws, fault, reason):
    aws.outage = fault
    decision = deploy().decide(request(user="42"))
    assert (decision.reason, decision.degraded) == (reason, not reason)
