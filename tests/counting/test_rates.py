"""Bursts and route rates, on every store."""

import random
from itertools import cycle

import pytest

from tests.support.builders import Clock, request


def statuses(limiter, times, *args, **kwargs):
    return [limiter.decide(request(*args, **kwargs)).status for _ in range(times)]


def test_sign_in_has_ten_a_minute_by_address_and_spends_no_quota(deploy, clock):
    limiter = deploy()
    clock.advance(59)
    assert statuses(limiter, 9, "/api/auth/login") == [200] * 9
    assert limiter.decide(request("/api/auth/register", user="42")).plan is None
    clock.advance(2)
    denied = limiter.decide(request("/api/auth/login"))
    assert (denied.reason, denied.retry_after, denied.remaining) == ("rate", 58, None)
    assert limiter.decide(request("/api/auth/login", address="203.0.113.8")).allowed
    assert limiter.decide(request()).remaining == 49


def test_a_fixed_window_turns_over_with_the_clock(deploy, clock):
    route = {"paths": ["/post"], "cost": 0, "rate": "2/minute", "window": "fixed", "by": "caller"}
    limiter = deploy(routes=[route])
    clock.advance(58)
    assert statuses(limiter, 2, "/post") == [200, 200]
    assert limiter.decide(request("/post")).retry_after == 2
    assert statuses(limiter, 3, "/post", user="42") == [200, 200, 429]
    clock.advance(2)
    assert statuses(limiter, 3, "/post") == [200, 200, 429]


@pytest.mark.parametrize("user", [None, "42"])
def test_a_quota_and_a_rate_are_all_or_nothing(deploy, clock, user):
    three, route = {"quota": "3/day"}, {"paths": ["/export"], "rate": "2/minute"}
    instances = cycle([deploy(plans={"anon": three, "free": three}, routes=[route]) for _ in "ab"])
    timeline = [  # when, (reason, remaining, retry_after)
        ("2030-01-15T12:00:00Z", (None, 2, None)),
        ("2030-01-15T12:00:00Z", (None, 1, None)),
        ("2030-01-15T12:00:00Z", ("rate", 1, 60)),
        ("2030-01-15T23:59:50Z", (None, 0, None)),
        ("2030-01-15T23:59:50Z", ("quota", 0, 10)),
        ("2030-01-16T00:00:00Z", (None, 2, None)),  # the quota's denial took nothing from the rate
        ("2030-01-16T00:00:00Z", ("rate", 2, 50)),
    ]
    for when, expected in timeline:
        clock.set(when)
        got = next(instances).decide(request("/export", user=user))
        assert (got.reason, got.remaining, got.retry_after) == expected, when


def test_the_limit_that_lasts_longest_is_the_reason(deploy, clock):
    route = {"paths": ["/export"], "rate": "1/minute"}
    limiter = deploy(plans={"anon": {"quota": "1/day", "burst": "1/30s"}}, routes=[route])
    for when, reason in (("2030-01-15T23:59:50Z", "rate"), ("2030-01-16T00:00:50Z", "quota")):
        clock.set(when)
        assert [limiter.decide(request("/export")).reason for _ in range(2)] == [None, reason]


def test_an_upgrade_changes_the_burst_and_keeps_its_history(deploy, clock):
    limiter = deploy(plans={"free": {"burst": "2/10s"}, "pro": {"burst": "61/10s"}})
    assert statuses(limiter, 3, user="42") == [200, 200, 429]
    limiter.accounts.set_plan("user:42", "pro")
    assert statuses(limiter, 60, user="42") == [200] * 59 + [429]


@pytest.mark.parametrize("user", [None, "42"])
@pytest.mark.parametrize("most", [4, 61])
def test_midnight_gives_no_second_burst_even_when_clocks_differ(deploy, user, most):
    plan = {"quota": "500/day", "burst": f"{most}/minute"}
    fast, slow = (
        deploy(own_clock=Clock(moment), plans={"anon": plan, "free": plan})
        for moment in ("2030-01-16T00:00:01Z", "2030-01-15T23:59:59Z")
    )
    answers = [each.decide(request(user=user)) for each in [slow, slow, *[fast, slow] * 31]]
    assert sum(answer.allowed for answer in answers) == most
    assert answers[-1].reason == "burst"


def test_moving_the_time_zone_west_reopens_the_day(deploy, clock):
    plans = {"anon": {"burst": "2/hour"}}
    clock.set("2030-01-16T00:10:00Z")
    assert deploy(plans=plans).decide(request()).allowed
    limiter = deploy(plans=plans, timezone="America/Los_Angeles")
    for remaining in (49, 48, 47):
        clock.advance(3600)
        assert limiter.decide(request()).remaining == remaining


@pytest.mark.parametrize(("most", "requests"), [(1, 30), (5, 60), (61, 240)])
def test_never_too_many_and_retry_after_is_exact(deploy, clock, most, requests):
    chance = random.Random(most)
    instances = [deploy(plans={"anon": {"quota": "999/day", "burst": f"{most}/10s"}}) for _ in "ab"]
    clock.set("2030-01-15T23:59:40Z")
    admitted, denials = [], 0

    def ask():
        decision = chance.choice(instances).decide(request())
        admitted.extend([clock.now] * decision.allowed)
        return decision

    for _ in range(requests):
        clock.advance(round(chance.expovariate(most / 5), 3))
        if wait := ask().retry_after:
            denials += 1
            slack = 1000 if most > 60 else 0
            assert clock.now < admitted[-most] + 10_000 + slack
            clock.advance(wait - 1)
            assert not ask().allowed
            clock.advance(1)
            assert ask().allowed
    assert denials
    assert all(
        later - earlier >= 10_000 for earlier, later in zip(admitted, admitted[most:], strict=False)
    )
