"""Seeded random histories against a plain model that keeps every request in a list."""

import math
import random
from collections import Counter
from datetime import timedelta

import pytest

from tests.support.builders import NO_WAITING, Clock, make_policy, moment, request
from tierline.errors import StoreBusy, StoreUnavailable
from tierline.identity.callers import Account, Anonymous
from tierline.limiter import Limiter

DAY = 86_400_000
PLANS = {"anon": (6, 3, 5000), "free": (10, 4, 10_000), "pro": (40, 6, 2000)}  # quota, burst
ROUTES = {"/one": (1, None), "/three": (3, None), "/rated": (2, 3), "/login": (0, 2)}  # cost, rate
RATE_WINDOW = 20_000
POLICY = make_policy(
    plans={
        n: {"quota": f"{q}/day", "burst": f"{b}/{w // 1000}s"} for n, (q, b, w) in PLANS.items()
    },
    routes=[
        {"paths": [path], "cost": cost, **({"rate": f"{rate}/20s"} if rate else {})}
        for path, (cost, rate) in ROUTES.items()
    ],
    keys={"prefix": "acme"},
)
ADDRESS = Anonymous("ip:203.0.113.7", "anon")
CALLERS = [ADDRESS, Account("user", "1"), Account("user", "2")]


class Model:
    def __init__(self):
        self.used, self.granted, self.plans = Counter(), Counter(), {}
        self.times = {name: [] for name in [*CALLERS, *ROUTES]}
        self.blocks = Counter()  # when each ends
        self.keys = {}  # each with its owner and its end
        self.expiries = {}  # of keys, as they were made

    def decide_by_key(self, key, path, now):
        owner, ends = self.keys[key]
        if not ROUTES[path][0]:  # a key is no good there, and is ignored
            return self.decide(ADDRESS, path, now)
        return self.decide(owner, path, now) if now < ends else ("key", None, None, None)

    def decide(self, caller, path, now):
        """The reason, the wait, the plan and what remains."""
        cost, rate = ROUTES[path]
        if cost and now < self.blocks[caller]:
            return "blocked", math.ceil((self.blocks[caller] - now) / 1000), None, None
        plan, until, own_limit = self.plans.get(caller, (None, 0, None))
        plan = "anon" if caller is ADDRESS else (plan if now < until else "free")
        quota, burst, window = PLANS[plan]
        quota = own_limit if own_limit and now < until else quota
        day = caller, now // DAY
        left = max(0, quota + self.granted[day] - self.used[day])

        full = []
        if cost > left:
            full.append(("quota", (now // DAY + 1) * DAY))
        if cost and sum(time > now - window for time in self.times[caller]) >= burst:
            full.append(("burst", self.times[caller][-burst] + window))
        if rate and sum(time > now - RATE_WINDOW for time in self.times[path]) >= rate:
            full.append(("rate", self.times[path][-rate] + RATE_WINDOW))
        if full:
            reason, until = max(full, key=lambda limit: limit[1])
            return (
                reason,
                math.ceil((until - now) / 1000),
                *((plan, left) if cost else (None, None)),
            )
        self.used[day] += cost
        self.times[path].append(now)
        self.times[caller].extend([now] * bool(cost))
        return None, None, *((plan, left - cost) if cost else (None, None))


class Flaky:
    """The store, with the next write's reply lost or the write itself throttled when told to."""

    def __init__(self, store):
        self._store, self.joins_writes = store, store.joins_writes
        self.fault = None

    def __getattr__(self, name):
        def call(*args, **kwargs):
            fault = self.fault if name in ("write", "touch") else None
            if fault is StoreBusy:
                self.fault = None
                raise StoreBusy
            result = getattr(self._store, name)(*args, **kwargs)
            if fault and getattr(result, "applied", True):
                self.fault = None
                raise fault
            return result

        return call


def change_plan(chance, support, model, caller, now):
    if chance.random() < 0.2:
        model.plans.pop(caller, None)
        return support.clear_plan(caller.name)
    until, limit = now + chance.choice([1000, 400_000, DAY]), chance.choice([None, 4, 25])
    model.plans[caller] = "pro", until, limit
    return support.set_plan(caller.name, "pro", moment(until), limit)


def change_keys(chance, support, model, caller, now):
    live = [key for key, (owner, ends) in model.keys.items() if owner == caller and now < ends]
    roll, ends = chance.random(), now + chance.choice([3000, 2 * DAY])
    if not live or (roll < 0.3 and len(live) < 5):
        key = support.create_key(caller.name, until=moment(ends))
        model.keys[key], model.expiries[key] = (caller, ends), ends
    elif roll < 0.7:
        support.revoke_key(caller.name, live[0].id)
        model.keys[live[0]] = caller, now
    else:
        successor = support.rotate_key(caller.name, live[0].id, timedelta(seconds=5))
        model.expiries[successor] = model.expiries[live[0]]
        model.keys[successor] = caller, model.expiries[successor]
        model.keys[live[0]] = caller, min(model.keys[live[0]][1], now + 5000)


def change_block(chance, support, model, caller, now):
    if now < model.blocks[caller]:
        del model.blocks[caller]
        return support.unblock(caller.name)
    model.blocks[caller] = now + chance.choice([1000, 8000])
    return support.block(caller.name, moment(model.blocks[caller]))


def play(store, seed, steps):
    chance, clock, model, store = random.Random(seed), Clock(), Model(), Flaky(store)
    instances = [Limiter(POLICY, store, None, clock, NO_WAITING) for _ in range(3)]
    support = instances[0].accounts
    reasons = set()
    for step in range(steps):
        store.fault = chance.choice([None, None, None, StoreUnavailable, StoreBusy])
        caller, roll = chance.choice(CALLERS), chance.random()
        day, user = (caller, clock.now // DAY), None if caller is ADDRESS else caller.id
        if roll < 0.7:
            path, instance = chance.choice(list(ROUTES)), chance.choice(instances)
            if roll < 0.2 and model.keys:
                key = chance.choice(list(model.keys)[-4:])
                got = instance.decide(request(path, headers={"X-API-Key": key.key}))
                expected = model.decide_by_key(key, path, clock.now)
            else:
                got = instance.decide(request(path, user=user))
                expected = model.decide(caller, path, clock.now)
            reason = "key" if got.status == 401 else got.reason
            assert (reason, got.retry_after, got.plan, got.remaining) == expected, (seed, step)
            reasons.add(reason)
        elif roll < 0.81:
            clock.advance(chance.choice([0.001, 0.25, 1, 2, 5, 10, 301]))
        elif roll < 0.84:
            clock.advance(max(0, -clock() % 86400 - chance.choice([0, 0.5, 3])))
        elif roll < 0.96 and user:
            change = chance.choice(
                [change_plan, change_plan, change_keys, change_keys, change_block]
            )
            change(chance, support, model, caller, clock.now)
        elif roll >= 0.96:
            if chance.random() < 0.7:
                model.granted[day] += 3
                support.grant(caller.name, 3)
            else:
                model.used[day] = 0
                support.reset(caller.name)
            clock.advance(0 if user else 10)  # an instance may remember an address's denial
    return reasons


@pytest.mark.parametrize("seed", range(20))
def test_the_rules_follow_the_model(memory, seed):
    assert play(memory, seed, steps=1000) == {None, "quota", "burst", "rate", "blocked", "key"}


@pytest.mark.parametrize("seed", [100, 101])
def test_every_store_follows_the_model(store, seed):
    assert play(store, seed, steps=200) >= {None, "quota", "rate"}
