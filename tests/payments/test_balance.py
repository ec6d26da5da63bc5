"""Credits bought, less taken back, less spent, are the balance, whatever the order or fault."""

import random

import pytest

from tests.payments.conftest import Shop
from tests.support import builders
from tests.support.deliveries import (
    credits_event,
    dispute_event,
    refund_event,
    session_event,
    settled_event,
)
from tierline.errors import StoreUnavailable

QUOTA, COST, PACK, PRICE = 25, 10, 100, 1900
POLICY = {
    "plans": {"free": {"quota": f"{QUOTA}/day"}},
    "packs": {"small": {"units": PACK}},
    "routes": [{"paths": ["/api/search"], "cost": COST, "settle": True}],
}


class LosingStore:
    """Applies every write, and loses the replies to those whose numbers are in `losses`."""

    def __init__(self, store):
        self._store, self._writes, self.losses = store, 0, ()

    def __getattr__(self, name):
        return getattr(self._store, name)

    def lose(self, first, count):
        self.losses = range(self._writes + first, self._writes + first + count)

    def write(self, writes):
        written = self._store.write(writes)
        self._writes += 1
        if self._writes in self.losses:
            raise StoreUnavailable("the reply was lost")
        return written


def payments(chance):
    """Deliveries, and the credits that they leave."""
    events, kept = [], 0
    for payment in ("pi_A", "pi_B", "pi_C"):
        refunds = chance.sample(range(PRICE + 1), chance.randint(0, 2))
        funds = ["withdrawn", "reinstated"][: chance.randint(0, 2)]
        events += [session_event(payment=payment)]
        events += [refund_event(each, payment=payment) for each in refunds]
        events += [dispute_event(each, payment=payment) for each in funds]
        kept += 0 if len(funds) == 1 else PACK - PACK * max(refunds, default=0) // PRICE
    added, removed = chance.randint(30, 60), chance.randint(1, 30)
    own = [credits_event(units=added), credits_event("removed", units=removed)]
    deliveries = [("stripe", each) for each in events] + [("standard", each) for each in own]
    return deliveries, kept + added - removed


def check(store, clock, seed):
    chance, losing = random.Random(seed), LosingStore(store)
    shop = Shop(losing, clock, **POLICY)
    waiting, kept = payments(chance)
    waiting += chance.choices(waiting, k=4) + ["request"] * 10
    cost_of_all = 0
    while waiting:
        step = waiting.pop(chance.randrange(len(waiting)))
        if step == "request":
            losing.lose(chance.randint(1, 3), 1)
            decision = shop.limiter.decide(builders.request(user="42"))
            assert not decision.degraded
            if decision.allowed:
                units = chance.choice([0, COST, chance.randint(1, 3 * COST)])
                waiting += [("standard", settled_event(decision.receipt, units))] * 2
                cost_of_all += units
        else:
            losing.lose(chance.randint(1, 3), chance.choice([1, 99]))
            if (status := shop.deliver(*step).status) != 200:
                assert status == 503
                waiting.append(step)
    usage = shop.usage()
    spent = cost_of_all - usage.used
    assert usage.credits == kept - spent
    return spent


def test_on_every_store(store, clock):
    assert check(store, clock, seed=0) > 0


@pytest.mark.parametrize("seed", range(1, 40))
def test_more_histories_in_memory(memory, clock, seed):
    check(memory, clock, seed)
