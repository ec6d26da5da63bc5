"""The quota, on every store, with two instances taking turns."""

from itertools import cycle

import pytest

from tests.support.builders import ADDRESS, Clock, moment, request

USER = "user:42"
COSTLY = [{"paths": ["/api/search"]}, {"paths": ["/api/leads"], "cost": 2}]


@pytest.mark.parametrize("user", [None, "42"])
def test_a_daily_quota_returns_at_midnight(deploy, clock, user):
    three = {"quota": "3/day"}
    instances = cycle([deploy(plans={"anon": three, "free": three}, routes=COSTLY) for _ in "ab"])
    timeline = [  # when, path, (status, remaining, retry_after)
        ("2030-01-31T23:58:00Z", "/api/leads", (200, 1, None)),
        ("2030-01-31T23:59:00Z", "/api/leads", (429, 1, 60)),
        ("2030-01-31T23:59:30Z", "/api/search", (200, 0, None)),
        ("2030-01-31T23:59:39.3Z", "/api/search", (429, 0, 21)),
        ("2030-01-31T23:59:59.9Z", "/api/search", (429, 0, 1)),
        ("2030-02-01T00:00:00Z", "/api/search", (200, 2, None)),
    ]
    for when, path, expected in timeline:
        clock.set(when)
        got = next(instances).decide(request(path, user=user))
        assert (got.status, got.remaining, got.retry_after) == expected, when


def test_a_month_in_the_owners_zone(deploy, clock):
    monthly = {"free": {"quota": "1/month"}, "pro": {"quota": "9/month"}}
    limiter = deploy(timezone="America/Sao_Paulo", plans=monthly)
    assert limiter.decide(request(user="42")).reset == Clock("2030-02-01T03:00Z")()
    assert limiter.decide(request()).reset == Clock("2030-01-16T03:00Z")()
    clock.set("2030-02-01T02:00Z")
    assert limiter.decide(request(user="42")).retry_after == 3600
    clock.advance(3600)
    assert limiter.decide(request(user="42")).allowed


def test_quotas_of_nothing_and_without_limit(deploy, clock):
    limiter = deploy(plans={"anon": {"quota": "0/day"}, "free": {"quota": "unlimited"}})
    denied = limiter.decide(request())
    assert (denied.reason, denied.limit, denied.remaining) == ("quota", 0, 0)
    for _ in range(3):
        got = limiter.decide(request(user="42"))
        assert (got.plan, got.limit, got.remaining, got.reset) == ("free", None, None, None)
    assert limiter.accounts.usage(USER).used == 3


@pytest.mark.parametrize("user", [None, "42"])
def test_use_survives_a_change_of_policy(deploy, user):
    def under(quota):
        limiter = deploy(plans={"anon": {"quota": quota}, "free": {"quota": quota}})
        decision = limiter.decide(request(user=user))
        return decision.status, decision.remaining

    assert [under("2/day") for _ in range(3)] == [(200, 1), (200, 0), (429, 0)]
    assert under("5/day") == (200, 2)
    assert under("1/day") == (429, 0)


def test_a_plan_by_hand_applies_at_once_and_ends_on_time(deploy, clock):
    limiter = deploy(plans={"free": {"quota": "1/day"}})
    assert [limiter.decide(request(user="42")).status for _ in range(3)] == [200, 429, 429]
    limiter.accounts.set_plan("user:42", "pro", moment(clock.now + 60_000))
    assert limiter.decide(request(user="42")).remaining == 4998
    clock.advance(60)
    assert limiter.decide(request(user="42")).plan == "free"


def test_a_plan_that_the_policy_has_dropped_means_free(deploy, clock):
    before = deploy(plans={"team": {"quota": "900/day"}})
    before.accounts.set_plan("user:42", "team")
    assert before.decide(request(user="42")).remaining == 899
    assert deploy().decide(request(user="42")).remaining == 198


def test_a_grant_reaches_a_denied_address_within_ten_seconds(deploy, clock):
    limiter = deploy(plans={"anon": {"quota": "0/day"}})
    assert not limiter.decide(request()).allowed
    limiter.accounts.grant(f"ip:{ADDRESS}", 2)
    clock.advance(10)
    assert [limiter.decide(request()).status for _ in range(3)] == [200, 200, 429]


def test_a_refund_is_given_once_and_never_below_nothing(deploy, clock):
    limiter = deploy(routes=COSTLY)
    first, second = (limiter.decide(request("/api/leads", user="42")) for _ in range(2))
    assert limiter.refund(second).remaining == 198
    limiter.refund(second)
    assert limiter.accounts.usage(USER).remaining == 198
    limiter.accounts.reset(USER)
    limiter.refund(first)
    assert limiter.accounts.usage(USER).remaining == 200


def test_shadow_mode_counts_as_if_enforcing_and_still_asks_for_tokens(deploy, clock):
    routes = [{"paths": ["/api/search"]}, {"paths": ["/api/me"], "token_required": True}]
    limiter = deploy(mode="shadow", plans={"free": {"quota": "1/day"}}, routes=routes)
    first, second = (limiter.decide(request(user="42")) for _ in range(2))
    assert (first.shadow, first.reason) == (False, None)
    assert (second.status, second.shadow, second.reason) == (200, True, "quota")
    limiter.refund(second)
    assert limiter.accounts.usage(USER).used == 1
    assert limiter.decide(request("/api/me")).status == 401
