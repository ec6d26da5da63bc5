"""What an outage lets through, and what it keeps from being stored."""

import subprocess
import sys

import pytest

from tests.support.builders import NO_WAITING, make_policy, request
from tests.support.stores import Watched
from tierline import Limiter
from tierline.counting.counter import CounterKey
from tierline.errors import CallerTooFast, StoreError, StoreUnavailable
from tierline.metering import backlog

CHAT = "/api/chat"
POLICY = {
    "plans": {"free": {"quota": "100/day", "quotas": {"exports": "5/day"}}},
    "routes": [
        {"paths": ["/api/search"]},
        {"paths": [CHAT], "cost": 30, "settle": True},
        {"paths": ["/api/export"], "quota": "exports"},
    ],
}


def ask(limiter, path="/api/search", user="42"):
    return limiter.decide(request(path, user=user))


def standing(limiter):
    usage = limiter.accounts.usage("user:42", explain=False)
    return usage.used, usage.credits


def test_use_is_counted_afterwards_beyond_the_limit_and_takes_no_credits(watched):
    limiter, store = watched(**POLICY)
    limiter.accounts.add_credits("user:42", 500)
    running = ask(limiter, CHAT)
    store.fail_from(0, StoreUnavailable)
    limiter.settle(running, 7)
    with pytest.raises(StoreError):
        limiter.settle(running.receipt, 4)
    settled, refunded, late, _ = (ask(limiter, CHAT) for _ in range(4))
    assert all(each.degraded and not each.receipt for each in (settled, refunded, late))
    limiter.refund(limiter.settle(settled, 90))
    limiter.refund(refunded)
    store.mend()
    limiter.flush()
    assert standing(limiter) == (7 + 90 + 30 + 30, 500)
    limiter.settle(late, 50)
    limiter.flush()
    assert standing(limiter) == (7 + 90 + 50 + 30, 500)


def test_it_goes_on_its_own_period_and_quota_in_few_writes(watched, store, clock):
    limiter, own = watched(**POLICY)
    own.fail_from(0, StoreUnavailable)
    clock.set("2030-01-15T23:59:59Z")
    for path in ["/api/search"] * 20 + ["/api/export"]:
        ask(limiter, path)
    clock.advance(1)
    ask(limiter)
    own.mend()
    assert own.during(limiter.flush).count("write") <= 4
    names = ("quota#2030-01-15", "quota:exports#2030-01-15", "quota#2030-01-16")
    counters = [store.read(CounterKey(f"{name}#user:42", None)) for name in names]
    assert [(each.used, each.requests, each.plan) for each in counters] == [
        (20, 20, "free"),
        (1, 1, "free"),
        (1, 1, "free"),
    ]


def test_later_requests_store_it_as_they_must_in_lambda(watched, clock):
    limiter, store = watched(**POLICY)
    store.fail_from(0, StoreUnavailable)
    ask(limiter)
    store.mend()
    clock.advance(10)
    ask(limiter, user="another")
    assert standing(limiter) == (1, 0)


@pytest.mark.parametrize(("on_store_error", "used"), [("allow", 2), ("deny", 1)])
def test_a_write_that_landed_as_the_store_went_down_counts_if_it_was_served(
    watched, on_store_error, used
):
    limiter, store = watched(**POLICY, on_store_error=on_store_error)
    ask(limiter)

    def go_down():
        store.fail_from(0, StoreUnavailable)
        raise StoreUnavailable

    store.once("after", "write", go_down)
    assert ask(limiter).allowed == (on_store_error == "allow")
    store.mend()
    limiter.flush()
    assert standing(limiter) == (used, 0)


def test_a_write_that_comes_after_its_retry_is_shut_out(watched, deploy):
    (limiter, store), other, late = watched(**POLICY), deploy(**POLICY), []
    ask(limiter)

    def hold_it_up(_name, args):
        late.extend(args)
        store.mend()
        raise StoreUnavailable

    store.before = hold_it_up
    assert ask(limiter).remaining == 98
    assert all(ask(other).allowed for _ in range(9))
    assert not store.write(*late).applied


def test_a_lost_reply_counts_once_at_any_rate_and_on_any_clock(watched, deploy, clock):
    (limiter, store), slow = watched(**POLICY), deploy(**POLICY, own_clock=lambda: clock() - 5)
    ask(limiter)

    def lose_it_in_a_crowd():
        assert all(ask(slow).allowed for _ in range(9))
        raise StoreUnavailable

    store.once("after", "write", lose_it_in_a_crowd)
    assert not ask(limiter).degraded
    assert standing(limiter) == (11, 0)


class TestInMemory:
    @pytest.fixture
    def store(self, memory):
        return memory

    def test_a_caller_who_was_last_seen_blocked_stays_refused(self, watched, clock):
        limiter, store = watched(**POLICY)
        for user in ("13", "42"):
            limiter.accounts.block(f"user:{user}")
            assert ask(limiter, user=user).reason == "blocked"
        limiter.accounts.unblock("user:42")
        ask(limiter)
        store.fail_from(0, StoreUnavailable)
        assert ask(limiter, "/api/export", "13").reason == "blocked"
        assert ask(limiter).degraded

    def test_a_hot_item_is_no_outage(self, watched):
        limiter, store = watched(**POLICY)
        store.fail_from(0, CallerTooFast)
        refused = ask(limiter)
        assert (refused.status, refused.reason, refused.retry_after) == (429, "rate", 1)
        store.mend()
        assert (ask(limiter).remaining, standing(limiter)) == (99, (1, 0))

    def test_the_authorizer_leaves_out_what_nobody_could_settle(self, watched):
        limiter, store = watched(**POLICY)
        limiter.decider.settles_by_receipt_alone = True
        store.fail_from(0, StoreUnavailable)
        assert all(ask(limiter, path).degraded for path in (CHAT, "/api/search"))
        store.mend()
        limiter.flush()
        assert standing(limiter) == (1, 0)

    def test_it_is_bounded_and_says_what_it_drops(self, watched, monkeypatch, caplog, clock):
        monkeypatch.setattr(backlog, "MAX_REQUESTS", 3)
        limiter, store = watched(**POLICY)
        served = ask(limiter)
        store.fail_from(0, StoreError("no such table"))
        for user in ("42", "42", "42", "7"):
            ask(limiter, user=user)
        limiter.refund(served)
        limiter.flush()
        assert "The backlog is full" in caplog.text
        assert "lost if this process ends: 3 units that 'user:42' used" in caplog.text
        store.mend()
        limiter.flush()
        assert standing(limiter) == (3, 0)

        store.fail_from(0, StoreError("no such table"))
        ask(limiter)
        clock.advance(86401)
        limiter.flush()
        assert "for a day, so it is lost: 1 units that 'user:42' used" in caplog.text

    def test_a_timer_tries_until_the_store_is_back(self, store, clock, timers):
        own = Watched(store)
        limiter = Limiter(make_policy(), own, None, clock, NO_WAITING, has_timer=True)
        own.fail_from(0, StoreUnavailable)
        ask(limiter)
        timers.pop().ring()
        own.mend()
        timers.pop().ring()
        assert standing(limiter) == (1, 0)


FORKS_IN_AN_OUTAGE = """
import os, sys
from tierline import Limiter, Request, StoreError

limiter = Limiter.from_file(sys.argv[1], sys.argv[2], clock=lambda: float(sys.argv[3]))
def visit():
    return limiter.decide(Request("GET", "/api/search", "", [("Authorization", sys.argv[4])]))
def fail(writes):
    raise StoreError("it is down")
visit()
limiter.core.store.write = fail
assert visit().degraded
del limiter.core.store.write
if os.fork():
    os.wait()
visit()
"""


def test_it_is_stored_at_exit_and_by_the_parent_of_a_fork_alone(policy_file, redis_url, clock):
    token = request(user="42").headers.last("authorization")
    arguments = [policy_file(), redis_url, str(clock()), token]
    done = subprocess.run(
        [sys.executable, "-c", FORKS_IN_AN_OUTAGE, *arguments], capture_output=True, text=True
    )
    assert (done.returncode, "has lost writes" in done.stderr) == (0, False), done.stderr
    assert standing(Limiter.from_file(arguments[0], redis_url, clock=clock)) == (4, 0)


def test_a_request_whose_reply_was_lost_for_long_still_gives_its_notice(watched):
    notices = []
    limiter, store = watched(on_notice=notices.append, notify_at=[50], **POLICY)
    limiter.spend("user:42", 49)

    def go_down():
        store.fail_from(0, StoreUnavailable)
        raise StoreUnavailable

    store.once("after", "write", go_down)
    assert ask(limiter).degraded
    store.mend()
    limiter.flush()
    assert [each["used"] for each in notices] == [50]
    assert not ask(limiter).degraded  # the backlog has shown that the store is back
