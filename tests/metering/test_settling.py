import pickle

import pytest

from tests.support.builders import request
from tierline import InputError
from tierline.counting.counter import CounterKey
from tierline.errors import StoreContended

ROUTES = [{"paths": ["/api/search"], "cost": 10, "settle": True}, {"paths": ["/api/plain"]}]
POLICY = {"plans": {"free": {"quota": "25/day"}}, "routes": ROUTES}


def ask(limiter, path="/api/search"):
    return limiter.decide(request(path, user="42"))


@pytest.mark.parametrize(
    ("credits", "requests", "units", "after"),
    [
        (0, 1, 0, (0, 0)),
        (0, 1, 25, (25, 0)),
        (0, 1, 40, (40, 0)),  # nothing but the quota paid, so the rest goes on `used`
        (20, 1, 30, (25, 15)),
        (20, 1, 50, (25, -5)),
        (20, 3, 7, (25, 18)),  # the third took 5 and 5, and credits go back first
        (20, 3, 2, (22, 20)),
        (5, 3, 11, (25, -1)),
    ],
)
def test_the_true_cost_replaces_the_estimate_once(deploy, credits, requests, units, after):
    limiter = deploy(**POLICY)
    if credits:
        limiter.accounts.add_credits("user:42", credits)
    *_, last = [ask(limiter) for _ in range(requests)]
    assert limiter.settle(last, units).remaining == max(0, 25 - after[0])
    deploy(**POLICY).settle(last.receipt, 1)
    limiter.refund(last)
    usage = limiter.accounts.usage("user:42")
    assert (usage.used, usage.credits) == after


def test_only_a_refund_lowers_requests_and_both_amend_their_own_day(deploy, store, clock):
    limiter = deploy(**POLICY)
    settled, refunded = ask(limiter), ask(limiter)
    clock.advance(86400)
    limiter.settle(settled.receipt, 0)
    limiter.refund(refunded)
    counter = store.read(CounterKey("quota#2030-01-15#user:42", None))
    assert (counter.used, counter.requests) == (0, 1)


def test_a_settlement_follows_a_reset_an_upgrade_and_forgetting(deploy):
    limiter = deploy(**POLICY)
    accounts, first, second = limiter.accounts, ask(limiter), ask(limiter)
    accounts.reset("user:42")
    assert limiter.settle(first, 1).remaining == 25
    accounts.add_credits("user:42", 9)
    accounts.set_plan("user:42", "pro")
    assert (limiter.settle(second, 110).remaining, accounts.usage("user:42").credits) == (4900, 9)
    third = ask(limiter)
    accounts.forget("user:42")
    limiter.settle(third, 20)
    assert accounts.usage("user:42").used == 0


def test_two_calls_at_most_within_the_quota(watched):
    limiter, store = watched(**POLICY)
    for units in (3, 12):
        decision = ask(limiter)
        assert len(store.during(lambda: limiter.settle(decision, units))) <= 2  # noqa: B023


def test_a_refund_counts_once_however_much_happens_in_between(deploy):
    limiter = deploy(**POLICY)
    served = [ask(limiter, "/api/plain") for _ in range(12)]
    for decision in served[:10] * 3:
        limiter.refund(decision)
    assert limiter.accounts.usage("user:42").used == 2


def test_a_decision_that_settles_can_travel_to_another_process(deploy):
    limiter = deploy(**POLICY)
    decision = ask(limiter)
    copy = pickle.loads(pickle.dumps(decision))
    assert deploy(**POLICY).settle(copy, 4).remaining == 21
    limiter.refund(decision)
    assert limiter.accounts.usage("user:42").used == 4


def test_processes_accept_each_others_receipts_after_their_secret_was_lost(deploy, store, clock):
    old, new = deploy(**POLICY), deploy(**POLICY)
    before = ask(old).receipt
    store.delete("secret#receipts")
    after = ask(new).receipt
    clock.advance(300)
    old.settle(after, 1)
    new.settle(ask(old).receipt, 3)
    new.settle(before, 2)
    assert new.accounts.usage("user:42").used == 1 + 3 + 2


def test_a_request_waits_out_a_run_of_settlements(watched):
    limiter, store = watched(**POLICY)
    conflicts = [StoreContended] * 20

    def conflict(name, _args):
        if name == "write" and conflicts:
            raise conflicts.pop()

    ask(limiter)
    store.before = conflict
    assert ask(limiter).remaining == 5


class TestInMemory:
    @pytest.fixture
    def store(self, memory):
        return memory

    def test_a_receipt_cannot_be_altered_or_kept(self, deploy, clock):
        limiter = deploy(**POLICY)
        receipt = ask(limiter).receipt
        changed = [
            receipt[:n] + chr(ord(receipt[n]) ^ 1) + receipt[n + 1 :] for n in range(len(receipt))
        ]
        for wrong in [*changed, receipt + "=", "", ".", "é.é", None, 7]:
            with pytest.raises(InputError, match="receipt"):
                limiter.settle(wrong, 1)
        for units in (-1, 1.0, "1", True, 10**12 + 1):
            with pytest.raises(InputError, match="units"):
                limiter.settle(receipt, units)
        clock.advance(86401)
        with pytest.raises(InputError, match="24 hours"):
            limiter.settle(receipt, 1)

    def test_a_route_that_does_not_settle_has_no_receipt_and_says_so(self, watched, caplog):
        limiter, store = watched(**POLICY)
        decision = ask(limiter, "/api/plain")
        assert (decision.receipt, limiter.settle(decision, 9).remaining) == (None, 24)
        assert "settle = true" in caplog.text
        assert store.calls.count("load") == 1  # the plan, and not the secret


def test_a_settlement_leaves_no_debt_to_an_account_that_was_forgotten_and_came_back(deploy):
    limiter = deploy(**POLICY)
    limiter.accounts.add_credits("user:42", 50)
    *_, on_credits = (ask(limiter) for _ in range(3))
    limiter.accounts.forget("user:42")
    ask(limiter, "/api/plain")
    limiter.settle(on_credits.receipt, 300)
    limiter.accounts.add_credits("user:42", 100)
    assert limiter.accounts.usage("user:42").credits == 100
