import random

import pytest

from tests.support.builders import request
from tierline.counting.stored_keys import credits_key
from tierline.counting.writes import Adjust
from tierline.errors import StoreBusy, StoreUnavailable

TEN = [{"paths": ["/api/search"], "cost": 10}]


def ask(limiter, path="/api/search"):
    return limiter.decide(request(path, user="42"))


def standing(limiter):
    usage = limiter.accounts.usage("user:42", explain=False)
    return usage.used, usage.credits


def test_credits_pay_what_the_quota_cannot_or_nothing_is_taken(deploy, clock):
    limiter = deploy(plans={"free": {"quota": "13/day"}}, routes=TEN)
    limiter.accounts.add_credits("user:42", 6, id="order-1")
    limiter.accounts.add_credits("user:42", 6, id="order-1")
    assert [(d.reason, d.remaining, d.credits) for d in (ask(limiter), ask(limiter))] == [
        (None, 3, 6),
        ("quota", 3, 6),
    ]
    limiter.accounts.add_credits("user:42", 1)
    assert [(d.reason, d.remaining, d.credits) for d in (ask(limiter), ask(limiter))] == [
        (None, 0, 0),
        ("quota", 0, None),
    ]
    limiter.accounts.remove_credits("user:42", 4, id="order-1")
    clock.advance(86400)
    assert (ask(limiter).remaining, standing(limiter)) == (3, (10, -4))


def test_two_calls_at_most_with_credits_and_one_when_they_are_spent(watched, clock):
    limiter, store = watched(plans={"free": {"quota": "2/day"}})
    limiter.accounts.add_credits("user:42", 2)
    ask(limiter)
    calls = [store.during(lambda: ask(limiter)) for _ in range(3)]
    on_credits = ["write"] if store.joins_writes else ["write", "write"]
    assert calls == [["write", "read"], on_credits, on_credits]
    clock.advance(86400)
    ask(limiter)
    assert store.during(lambda: ask(limiter)) == ["write"]


def test_a_stale_hint_costs_no_credit(deploy, clock):
    plans = {"free": {"quota": "0/day", "burst": "3/minute"}}
    one, two = deploy(plans=plans), deploy(plans=plans)
    one.accounts.add_credits("user:42", 9)
    assert [ask(each).credits for each in (one, two)] == [8, 7]
    one.accounts.grant("user:42", 1)
    assert (ask(one).credits, ask(two).reason, standing(one)) == (7, "burst", (1, 7))
    clock.advance(60)
    one.refund(paid := ask(one))
    one.refund(paid)
    assert standing(one) == (1, 7)


def test_a_lost_reply_is_not_paid_twice_however_busy_the_account(deploy, watched):
    plans = {"free": {"quota": "0/day"}}
    (limiter, store), other = watched(plans=plans), deploy(plans=plans)
    other.accounts.add_credits("user:42", 100)
    ask(limiter)

    def lose_it_in_a_crowd():
        assert all(ask(other).allowed for _ in range(33))
        raise StoreUnavailable

    store.once("after", "write", lose_it_in_a_crowd)
    assert ask(limiter).allowed
    assert standing(other) == (0, 65)


@pytest.mark.parametrize("others", [3, 33])
def test_a_debit_that_never_landed_is_made_unless_nothing_can_tell(deploy, watched, others, caplog):
    plans = {"free": {"quota": "0/day"}}
    (limiter, store), other = watched(plans=plans), deploy(plans=plans)
    other.accounts.add_credits("user:42", 100)
    ask(limiter)
    assert all(ask(other).allowed for _ in range(others))

    def drop_it():
        raise StoreUnavailable

    store.once("before", "write", drop_it)
    assert ask(limiter).allowed
    is_free = others > 32 and not store.joins_writes
    assert standing(other) == (0, 98 - others + is_free)
    assert ("'user:42' may have gained 1 credits" in caplog.text) == is_free


def test_a_denied_requests_late_debit_takes_nothing_from_a_top_up(deploy, watched):
    plans = {"free": {"quota": "0/day"}}
    (limiter, store), other = watched(plans=plans), deploy(plans=plans)
    other.accounts.add_credits("user:42", 2)
    assert [ask(limiter).credits, ask(other).credits] == [1, 0]
    late = []

    def hold_it_up(_name, args):
        late.extend(args)
        store.mend()
        raise StoreUnavailable

    store.before = hold_it_up
    assert ask(limiter).reason == "quota"
    other.accounts.add_credits("user:42", 5)
    store.write(*late)
    assert standing(other) == (0, 5)


def test_credits_for_a_request_that_could_not_be_counted_go_back(watched):
    limiter, store = watched(plans={"free": {"quota": "0/day"}}, on_store_error="deny")
    limiter.accounts.add_credits("user:42", 5)
    ask(limiter)

    def throttle_the_counter(_name, args):
        if "'quota#" in repr(args):
            raise StoreBusy

    def go_down():
        store.fail_from(0, StoreUnavailable)
        raise StoreUnavailable

    store.before = throttle_the_counter
    assert ask(limiter).status == 503
    store.mend()
    store.once("after", "write", go_down)
    assert ask(limiter).status == 503
    store.mend()
    assert standing(limiter) == (0, 3)
    limiter.flush()
    assert standing(limiter) == (0, 4)


@pytest.mark.parametrize(("cost", "left"), [(4, (24, 50)), (5, (25, 45)), (0, (0, 50))])
@pytest.mark.parametrize("seed", range(2))
def test_credits_pay_last_in_whatever_order_requests_settle(deploy, cost, left, seed):
    routes = [{"paths": ["/api/search"], "cost": 10, "settle": True}]
    limiter = deploy(plans={"free": {"quota": "25/day"}}, routes=routes)
    limiter.accounts.add_credits("user:42", 50)
    running = [ask(limiter) for _ in range(6)]
    assert standing(limiter) == (25, 15)
    for decision in random.Random(seed).sample(running, 6):
        limiter.settle(decision.receipt if seed else decision, cost)
    assert standing(limiter) == left


def test_a_refund_returns_credits_that_another_request_drew_and_a_grant_returns_none(deploy):
    limiter = deploy(plans={"free": {"quota": "10/day"}}, routes=TEN)
    limiter.accounts.add_credits("user:42", 50)
    on_the_quota, _ = ask(limiter), ask(limiter)
    limiter.accounts.grant("user:42", 100)
    assert standing(limiter) == (10, 40)
    assert limiter.refund(on_the_quota).credits == 50
    assert standing(limiter) == (10, 50)


@pytest.mark.parametrize("seed", range(2))
def test_bought_less_taken_back_less_spent_is_the_balance(watched, seed):
    """The quota is 0, so that every unit is a credit."""
    chance = random.Random(seed)
    routes = [{"paths": ["/api/search"], "cost": 3, "settle": True}]
    instances = [watched(plans={"free": {"quota": "0/day"}}, routes=routes) for _ in range(2)]
    orders, costs, open_decisions, done = {}, {}, [], set()
    for _ in range(60):
        limiter, store = chance.choice(instances)
        faulty_call = chance.randrange(5)
        moment, error = chance.choice([("after", StoreUnavailable), ("before", StoreBusy)])

        def fault(_name, _args, store=store, faulty_call=faulty_call, error=error):
            if len(store.calls) == faulty_call:
                raise error

        store.calls = []
        setattr(store, moment, fault)
        action = chance.choice(["add", "add", "remove", "ask", "ask", "ask", "settle", "refund"])
        balance = sum(orders.values()) - sum(costs.values())
        if action in ("add", "remove"):
            order, units = chance.randrange(9), chance.randint(1, 25 if action == "add" else 5)
            orders.setdefault((action, order), units if action == "add" else -units)
            getattr(limiter.accounts, f"{action}_credits")("user:42", units, id=str(order))
        elif action == "ask":
            decision = ask(limiter)
            assert (decision.allowed, decision.degraded) == (balance >= 3, False)
            if decision.allowed:
                costs[decision.receipt] = 3
                open_decisions.append(decision)
        elif open_decisions:
            decision, units = chance.choice(open_decisions), chance.randint(0, 6)
            limiter.settle(decision.receipt, units) if action == "settle" else limiter.refund(
                decision
            )
            if decision.receipt not in done:
                costs[decision.receipt] = units if action == "settle" else 0
            done.add(decision.receipt)
        store.mend()
    assert done
    assert standing(limiter) == (0, sum(orders.values()) - sum(costs.values()))


def test_a_refund_lands_after_release_1_1_has_given_the_credits_back(deploy, store):
    limiter = deploy()
    limiter.accounts.add_credits("user:42", 100)
    early = limiter.decide(request(user="42"))
    limiter.spend("user:42", 229)
    store.write([Adjust(credits_key("user:42", None), "by 1.1", units=-30)])
    assert limiter.refund(early).remaining == 1
    assert limiter.accounts.usage("user:42").credits == 100
