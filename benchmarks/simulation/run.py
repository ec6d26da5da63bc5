"""One seed's run: a thousand requests from a few callers, across midnight and a billing date."""

import logging
import os
from collections import Counter
from functools import partial
from typing import NamedTuple
from unittest import mock

from benchmarks.simulation import audit, callers, operators
from benchmarks.simulation.journal import Journal
from benchmarks.simulation.offer import MIDNIGHT
from benchmarks.simulation.world import World, iso, policy
from tests.support.builders import JWT_SECRET, STANDARD_SECRET
from tierline import Limiter
from tierline.stores import Store
from tierline.stores.memory import MemoryStore

DECISIONS = 1000
_ACCOUNTS = ("user:1", "user:2", "user:3", "org:acme")
_CALLERS = (*_ACCOUNTS, "ip:203.0.113.7")
_FLOOD, _PARALLEL_CHATS = 80, 15
_START, _END = MIDNIGHT - 18_000, MIDNIGHT + 18_000
_SECRETS = {"TIERLINE_JWT_SECRET": JWT_SECRET, "TIERLINE_STANDARD_SECRET": STANDARD_SECRET}


class Result(NamedTuple):
    violations: list[str]
    counts: Counter[str]


def simulate(seed: int, store: Store | None = None, decisions: int = DECISIONS) -> Result:
    store = store or MemoryStore()
    with mock.patch.dict(os.environ, _SECRETS):
        world = World(store, seed, _START)
        with mock.patch.object(logging.getLogger("tierline"), "filters", [world.note_log]):
            _plan_traffic(world, decisions)
            world.scheduler.run()
            world.scheduler.start(0, world.flush)
            world.scheduler.run()
    violations, counts = [], Counter(world.network.injected)
    for caller, journal in world.network.journals.items():
        _note_balances(caller, journal, store, world.now)
        found = audit.Audit(journal, world.conditions)
        violations += (f"seed {seed}, {caller}: {each}" for each in found.violations())
        counts += found.counts
    return Result(violations, counts)


def _plan_traffic(world: World, decisions: int) -> None:
    """Requests come in volleys from one caller, so that they meet in the store."""
    chance, start = world.chance, world.scheduler.start
    for account in _ACCOUNTS:
        start(0, partial(operators.look_after, world, account, _END))
    if world.conditions.has_outage:
        begins = chance.randrange(_START, _END - 4000)
        world.network.outage = range(begins, begins + chance.randrange(500, 4000))
    crowds = [(_FLOOD, None), (_PARALLEL_CHATS, "/chat"), (_PARALLEL_CHATS, "/chat")]
    while decisions:
        caller, moment = chance.choice(_CALLERS), chance.randrange(_END - _START)
        volley, path = crowds.pop() if crowds else (chance.choice([1, 1, 1, 2, 3, 8]), None)
        for _ in range(volley := min(decisions, volley)):
            start(moment + chance.randrange(10), partial(callers.visit, world, caller, path))
        decisions -= volley


def _note_balances(caller: str, journal: Journal, store: Store, now: int) -> None:
    accounts = Limiter(policy(), store, clock=lambda: now / 1000).accounts
    for line in (each for each in accounts.statement(iso(now)[:7]) if each.caller == caller):
        journal.credits_in_history[line.quota] += line.credits
    for row in () if caller.startswith("ip:") else accounts.history(caller):
        journal.units_in_history[row.quota] += row.units
    usage = accounts.usage(caller)
    journal.balances = {None: usage.credits, "exports": usage.quotas["exports"].credits}
