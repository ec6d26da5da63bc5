"""Nobody with room is denied, and nothing is forgotten, when calls are slow or limits change."""

import random

import pytest

from tests.support.builders import NO_WAITING, Clock, make_policy, request
from tierline.accounts.sources import PlanSource
from tierline.counting.counter import Counter
from tierline.counting.limits import Limits, MeteredRequest
from tierline.counting.terms import Terms
from tierline.errors import StoreContended
from tierline.identity.callers import Account
from tierline.limiter import Limiter
from tierline.runtime.retries import Retries


class Slow:
    """The store, with something else happening before each of its writes."""

    def __init__(self, store, meanwhile):
        self._store, self._meanwhile = store, meanwhile

    def __getattr__(self, name):
        if name == "write":
            self._meanwhile()
        return getattr(self._store, name)


def allowed(limiter, times, *args, **kwargs):
    return sum(limiter.decide(request(*args, **kwargs)).allowed for _ in range(times))


@pytest.mark.parametrize("quota", [200, 4])
@pytest.mark.parametrize("cause", ["expiry", "invalidation"])
def test_refunds_cannot_starve_a_renewal(deploy, store, clock, cause, quota):
    lookups = []
    source = PlanSource("plan_for", lambda user, _now: lookups.append(user))
    other = deploy(source=source)
    pending = [other.decide(request(user="42")) for _ in range(20)]
    clock.advance(300) if cause == "expiry" else other.invalidate_plan("42")

    busy = Slow(store, lambda: other.refund(pending.pop()))
    policy = make_policy(plans={"free": {"quota": f"{quota}/day"}})
    decision = Limiter(policy, busy, source, clock, NO_WAITING).decide(request(user="42"))
    assert (decision.reason, len(lookups)) == (None if quota == 200 else "quota", 2)


@pytest.mark.parametrize("plan", ["free", "pro"])
def test_a_slow_store_denies_nobody_under_a_large_burst(deploy, store, clock, plan):
    other = deploy(plans={plan: {"burst": "100/second"}})

    def overtake():
        clock.advance(0.3)
        assert other.decide(request(user="42")).allowed

    slow = Limiter(other.policy, Slow(store, overtake), None, clock, NO_WAITING)
    assert allowed(slow, 3, user="42") == 3


def test_nor_under_a_small_one_that_is_nearly_full(deploy, store, clock):
    other = deploy(plans={"anon": {"burst": "6/second"}}, own_clock=lambda: clock() - 0.75)
    waits = [7]  # the first write is held up for longer than the others

    def four_a_second():
        for _ in range(waits.pop() if waits else 3):
            clock.advance(0.25)
            assert other.decide(request()).allowed

    slow = Limiter(other.policy, Slow(store, four_a_second), None, clock, NO_WAITING)
    assert slow.decide(request()).remaining == 50 - 7 - 3 - 1


def test_late_requests_still_fill_a_large_limit(deploy):
    plans = {"anon": {"quota": "99/day", "burst": "61/10s"}}
    on_time, late = (deploy(own_clock=Clock(f"2030-01-15T12:00:0{s}Z"), plans=plans) for s in "50")
    assert (allowed(on_time, 58), allowed(late, 5), allowed(on_time, 1)) == (58, 3, 0)


def test_a_slow_store_does_not_shorten_the_tries_at_a_race():
    tries = []

    def attempt():
        tries.append(0.4)
        raise StoreContended

    with pytest.raises(StoreContended):
        Retries(sleep=lambda _: None, stopwatch=lambda: sum(tries)).run(attempt)
    assert len(tries) == Retries().attempts


@pytest.mark.parametrize("user", [None, "42"])
def test_a_day_long_burst_reaches_over_a_day_of_23_hours(deploy, clock, user):
    plans = {name: {"burst": "2/day"} for name in ("anon", "free")}
    limiter = deploy(timezone="Europe/Berlin", plans=plans)
    clock.set("2030-03-30T23:50+01:00")
    assert allowed(limiter, 3, user=user) == 2
    clock.set("2030-04-01T00:10+02:00")
    assert limiter.decide(request(user=user)).retry_after == 40 * 60
    clock.advance(40 * 60)
    assert allowed(limiter, 3, user=user) == 2


@pytest.mark.parametrize("kind", ["rate", "burst"])
@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ({"61/hour": 8, "10/hour": 3}, [8, 2]),
        ({"60/hour": 58, "61/hour": 5}, [58, 3]),
        ({"70/hour": 59, "61/30m": 5}, [59, 2]),
        ({"9/hour": 2, "61/hour": 4, "8/hour": 3}, [2, 4, 2]),
    ],
)
def test_a_changed_limit_remembers_its_use(deploy, store, clock, kind, rates, expected):
    if "DynamoDB" in type(store).__name__ and sum(expected) > 10:
        pytest.skip("the long ones are slow on moto, and the store has no part in them")
    got = []
    for rate, times in rates.items():
        plan = {"quota": "999/day"} | ({"burst": rate} if kind == "burst" else {})
        route = {"paths": ["/api/search"]} | ({"cost": 0, "rate": rate} if kind == "rate" else {})
        got.append(allowed(limiter := deploy(plans={"anon": plan}, routes=[route]), times))
        clock.advance(30)
    assert got == expected
    clock.advance(limiter.decide(request()).retry_after)
    assert limiter.decide(request()).allowed


@pytest.mark.parametrize("seed", range(20))
def test_no_change_of_rate_admits_too_many(memory, clock, seed):
    chance, admitted = random.Random(seed), []
    for most in (chance.choice([61, 80]), chance.choice([5, 40, 60]), chance.choice([3, 5])):
        route = {"paths": ["/api/search"], "cost": 0, "rate": f"{most}/minute"}
        limiter = Limiter(make_policy(routes=[route]), memory, None, clock, NO_WAITING)
        for _ in range(100):
            clock.advance(chance.choice([0.01, 0.2, 2]))
            if limiter.decide(request()).allowed:
                admitted.append(clock.now)
                assert sum(at > clock.now - 60_000 for at in admitted) <= most


def test_unknown_terms_are_an_error_and_not_room(clock):
    policy, account = make_policy(), Account("user", "42")
    rule = policy.router.rule_for("GET", "/api/search")
    checks = Limits(policy).checks(
        MeteredRequest(rule, account, None, "", 0, "id"), Terms("free"), clock.now
    )
    with pytest.raises(LookupError):
        checks.longest_denial({checks.quota.name: Counter()})


def test_instances_that_keep_another_history_deny_nobody(deploy, store, clock):
    other = deploy(plans={"free": {"burst": "20/second"}})
    busy = Slow(store, lambda: allowed(other, 1, user="42"))
    policy = make_policy(plans={"free": {"burst": "30/second"}})
    assert allowed(Limiter(policy, busy, None, clock, NO_WAITING), 2, user="42") == 2


@pytest.mark.parametrize("ahead", [4, 120, 1800])
@pytest.mark.parametrize("burst", ["4/second", "80/20s"])
def test_one_fast_clock_gets_hardly_anybody_refused_and_is_named(
    memory, clock, caplog, ahead, burst
):
    policy = make_policy(plans={"free": {"quota": "999/day", "burst": burst}})
    clocks = [lambda: clock() + ahead, clock, clock, clock]
    instances = [Limiter(policy, memory, None, each, NO_WAITING) for each in clocks]
    chance, served = random.Random(ahead), 0
    for _ in range(400):
        clock.advance(0.4)
        served += allowed(chance.choice(instances), 1, user="42")
    assert served >= 398  # each instance has to learn of it first
    assert sum(allowed(each, 30, user="42") for each in instances) < 50
    assert "Another instance's clock is at least" in caplog.text


@pytest.mark.parametrize("store", ["memory"], indirect=True)
def test_a_slow_clock_that_is_moved_past_midnight_does_not_overtake_the_fast_one(
    deploy, store, clock
):
    plans = {"anon": {"burst": "5/3s"}}
    fast, slow = deploy(plans=plans), deploy(plans=plans, own_clock=lambda: clock() - 6)
    for moment in ("2030-01-15T23:59:40Z", "2030-01-16T00:00:01Z"):
        clock.set(moment)
        assert all(each.decide(request()).allowed for each in (fast, slow))
    ((_, counter),) = next(store.scan(["quota#2030-01-16"]))
    assert (counter.used, max(counter.recent.stamps)) == (2, clock.now)
