"""Requests a second that four workers decide on each store, for one account and for many."""

import multiprocessing
import os
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import cache
from itertools import cycle
from statistics import median
from threading import Barrier

from benchmarks.report import conclude, print_table, sized
from benchmarks.servers import STORES
from tests.support.builders import JWT_SECRET, Clock, make_policy, request
from tierline import Limiter
from tierline.stores import configured_store

WORKERS = 4
ROUNDS = 3
SECONDS = sized(8) / 8  # of each turn
LOADS = {"One account": 1, "100 accounts": 100}


def main() -> None:
    os.environ["TIERLINE_JWT_SECRET"] = JWT_SECRET
    os.environ.pop("TIERLINE_JWT_SECRET_ARN", None)
    context, rates, failures = multiprocessing.get_context("spawn"), defaultdict(list), 0
    with ExitStack() as stack:
        urls = {name: stack.enter_context(start()) for name, start in STORES.items()}
        together = stack.enter_context(context.Manager()).Barrier(WORKERS)
        pool = stack.enter_context(context.Pool(WORKERS))
        for _ in range(ROUNDS):
            for name, url in urls.items():
                for load, accounts in LOADS.items():
                    turns = pool.starmap(_turn, [(url, accounts, together)] * WORKERS, chunksize=1)
                    rates[name, load].append(sum(rate for rate, _ in turns))
                    failures += sum(failed for _, failed in turns)
    print_table(
        [f"Requests a second, {WORKERS} workers", *LOADS],
        ([name, *(f"{round(median(rates[name, x]), -1):,.0f}" for x in LOADS)] for name in STORES),
    )
    conclude({f"contention denies no request and leaves none uncounted ({failures})": not failures})


@cache
def _limiter(url: str) -> Limiter:
    policy = make_policy(plans={"free": {"quota": "100000000/day"}})
    return Limiter(policy, configured_store(url=url), clock=Clock())


def _turn(url: str, accounts: int, together: Barrier) -> tuple[float, int]:
    """This worker's rate, and how many requests were not allowed and counted."""
    limiter, requests = _limiter(url), [request(user=str(n)) for n in range(accounts)]
    for each in requests:  # an account's first request also looks its plan up
        limiter.decide(each)
    together.wait(60)
    started, counted, failed, waiting = time.perf_counter(), 0, 0, cycle(requests)
    while (seconds := time.perf_counter() - started) < SECONDS:
        decision = limiter.decide(next(waiting))
        if decision.allowed and not decision.degraded:
            counted += 1
        else:
            failed += 1
    return counted / seconds, failed
