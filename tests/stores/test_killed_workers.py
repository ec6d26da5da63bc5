"""Workers are killed at random, under traffic and purchases."""

import multiprocessing
import random
from collections import Counter
from contextlib import suppress
from itertools import count
from multiprocessing.connection import wait

import pytest
from werkzeug.test import Client

from tests.support.builders import Clock, make_policy, request
from tests.support.deliveries import session_event, signed
from tierline import Limiter
from tierline.stores import open_store
from tierline.wsgi import QuotaMiddleware

WORKERS, KILLS = 3, 24
QUOTA, PACK = 10, 1000
POLICY = {"plans": {"free": {"quota": f"{QUOTA}/day"}}, "packs": {"small": {"units": PACK}}}


class Shop:
    def __init__(self, url):
        self.limiter = Limiter(make_policy(**POLICY), open_store(url, 30), None, Clock())
        self._client = Client(QuotaMiddleware(None, self.limiter, webhooks="/webhooks"))

    def buy(self, user, payment):
        event = session_event(payment=payment, metadata={"user_id": user, "pack": "small"})
        headers, body = signed("stripe", event, Clock()())
        return self._client.post("/webhooks/stripe", headers=headers, data=body).status_code == 200

    def visit(self, user):
        decision = self.limiter.decide(request(user=user))
        return decision.allowed and not decision.degraded

    def holdings(self, user):
        """Packs that have been bought, and units that have been spent."""
        usage = self.limiter.accounts.usage(f"user:{user}")
        drawn = -usage.credits % PACK
        return (usage.credits + drawn) // PACK, usage.used + drawn


def work(url, number, journal):
    """It notes each step before and after. Half of them are for an account that all share."""
    shop, chance = Shop(url), random.Random(number)
    for step in count():
        user = chance.choice(["shared", f"own-{number}"])
        payment = f"pi_{number}_{step}" if chance.random() < 0.3 else None
        journal.send(("begun", user, payment))
        succeeded = shop.buy(user, payment) if payment else shop.visit(user)
        journal.send(("done" if succeeded else "refused", user, payment))


def run_and_kill(url):
    context, chance = multiprocessing.get_context("forkserver"), random.Random(1)
    context.set_forkserver_preload([__name__, "tierline.stores.sql.postgres"])
    workers, notes, numbers = {}, [], count()

    def kill(journal):
        process = workers.pop(journal)
        assert process.is_alive()
        process.kill()
        process.join()
        with journal, suppress(EOFError):
            while True:
                notes.append(journal.recv())

    try:
        for _ in range(KILLS):
            while len(workers) < WORKERS:
                journal, theirs = context.Pipe(duplex=False)
                workers[journal] = context.Process(target=work, args=(url, next(numbers), theirs))
                workers[journal].start()
                theirs.close()
            for _ in range(chance.randrange(10, 60)):
                notes.append(wait(workers, 60)[0].recv())
            kill(chance.choice(list(workers)))
    finally:
        for journal in list(workers):
            kill(journal)
    return notes


@pytest.mark.parametrize("kind", ["sqlite_url", "postgres_url"])
def test_every_acknowledged_purchase_is_kept_and_nothing_counts_twice(request, kind):
    notes = run_and_kill(url := request.getfixturevalue(kind))
    tally = Counter((state, user, bool(payment)) for state, user, payment in notes)
    shop, users = Shop(url), {user for _, user, _ in notes}
    assert tally["done", "shared", True] > 10
    assert tally["done", "shared", False] > QUOTA
    assert sum(1 if state == "begun" else -1 for state, _, _ in notes) > KILLS / 3  # cut short

    for user in users:
        for held, is_purchase in zip(shop.holdings(user), (True, False), strict=True):
            done, begun, refused = (
                tally[s, user, is_purchase] for s in ("done", "begun", "refused")
            )
            assert done <= held <= begun - refused, (user, is_purchase)

    # The provider sends again what was not answered, and may send the rest again too.
    assert all(shop.buy(user, paid) for state, user, paid in notes if paid and state == "begun")
    assert {u: shop.holdings(u)[0] for u in users} == {u: tally["begun", u, True] for u in users}
