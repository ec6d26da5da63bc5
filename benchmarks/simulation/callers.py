"""Requests, and the refunds and settlements that follow them."""

from collections.abc import Callable
from functools import cache, partial

from benchmarks.simulation.journal import Correction, Visit
from benchmarks.simulation.offer import ROUTES
from benchmarks.simulation.world import World
from tests.support.builders import bearer, request
from tierline import Decision

_SHARES = [route.share for route in ROUTES.values()]


def visit(world: World, caller: str, path: str | None = None) -> None:
    chance = world.chance
    path = path or chance.choices(list(ROUTES), _SHARES)[0]
    keys = world.keys[caller][-3:]  # revoked ones among them
    key = chance.choice(keys) if keys and chance.random() < 0.4 else None
    record = Visit(caller=caller, began=world.now, path=path, key_id=key and key.id)
    world.begin(record).visits.append(record)
    headers = {"X-API-Key": key.key} if key else _signed_in(caller)
    address = caller.removeprefix("ip:") if caller.startswith("ip:") else "192.0.2.99"
    record.decision = world.any_instance().decide(request(path, address=address, headers=headers))
    record.ended = world.now
    if record.decision.allowed:
        for _ in range(chance.choice([0, 1, 1, 2]) if ROUTES[path].settles else 0):
            world.scheduler.start(chance.randrange(400), partial(_settle, world, record))
        if chance.random() < 0.06:
            world.scheduler.start(chance.randrange(400), partial(_refund, world, record))


@cache
def _signed_in(caller: str) -> dict[str, str]:
    kind, _, name = caller.partition(":")
    if kind == "ip":
        return {}
    return {"Authorization": bearer("member", org=name) if kind == "org" else bearer(name)}


def _refund(world: World, visit: Visit) -> None:
    _correct(world, visit, 0, world.any_instance().refund)


def _settle(world: World, visit: Visit) -> None:
    units = world.chance.choice([0, 1, 3, 5, 6, 14])

    def by_webhook(decision: Decision) -> Decision | None:
        return world.deliver("usage.settled", {"receipt": decision.receipt, "units": units})

    in_process = partial(world.any_instance().settle, units=units)
    ways = [by_webhook, in_process] if visit.decision.receipt else [in_process]
    _correct(world, visit, units, world.chance.choice(ways))


def _correct(
    world: World, visit: Visit, units: int, send: Callable[[Decision], Decision | None]
) -> None:
    correction = Correction(caller=visit.caller, began=world.now, units=units)
    visit.corrections.append(correction)
    world.begin(correction)
    send(visit.decision)
    correction.ended = world.now
