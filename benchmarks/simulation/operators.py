"""What is done to an account while its requests run: by webhook, and by command."""

from functools import partial

from benchmarks.simulation.journal import Change, Standing
from benchmarks.simulation.offer import BILLING_DATE
from benchmarks.simulation.world import World, iso
from tierline.errors import NotFoundError


def look_after(world: World, account: str, until: int) -> None:
    standing = Standing()
    while world.now < until:
        change = Change(caller=account, began=world.now, standing=standing)
        world.begin(change).changes.append(change)
        steps = [_subscribe, _give_plan, _move_credits, _move_credits, _make_key, _revoke, _block]
        (_block if standing.is_blocked else world.chance.choice(steps))(world, change)
        change.ended, standing = world.now, change.standing
        world.scheduler.wait(world.chance.randrange(1, 800 if standing.is_blocked else 2500))


def _subscribe(world: World, change: Change) -> None:
    plan, seats = world.chance.choice(["free", "pro", "team"]), world.chance.randint(1, 3)
    change.standing = change.standing._replace(paid=plan, seats=seats)
    terms = {"plan": plan, "seats": seats, "anchor": iso(BILLING_DATE)}
    world.deliver("plan.changed", _named(change) | terms)


def _give_plan(world: World, change: Change) -> None:
    accounts = world.any_instance().accounts
    if change.standing.by_hand:
        change.standing = change.standing._replace(by_hand=None, own_limit=None)
        world.insist(partial(accounts.clear_plan, change.caller))
    else:
        limit = world.chance.choice([None, 30, 110])
        change.standing = change.standing._replace(by_hand="pro", own_limit=limit)
        world.insist(partial(accounts.set_plan, change.caller, "pro", limit=limit))


def _move_credits(world: World, change: Change) -> None:
    quota = world.chance.choice([None, None, "exports"])
    units = world.chance.choice([4, 11, 25, -6])
    change.credits = quota, units
    order = _named(change) | {"units": abs(units), "quota": quota, "id": f"order-{world.now}"}
    for _ in range(world.chance.randint(1, 2)):  # a provider may repeat itself
        world.deliver("credits.added" if units > 0 else "credits.removed", order)


def _make_key(world: World, change: Change) -> None:
    made = world.insist(partial(world.any_instance().accounts.create_key, change.caller))
    world.keys[change.caller].append(made)


def _revoke(world: World, change: Change) -> None:
    def revoke() -> None:
        try:
            world.any_instance().accounts.revoke_key(change.caller, change.revokes)
        except NotFoundError:  # it was revoked before, perhaps by an attempt that lost its reply
            return

    if keys := world.keys[change.caller][-3:]:
        change.revokes = world.chance.choice(keys).id
        world.insist(revoke)


def _block(world: World, change: Change) -> None:
    accounts, blocks = world.any_instance().accounts, not change.standing.is_blocked
    change.standing = change.standing._replace(is_blocked=blocks)
    world.insist(partial(accounts.block if blocks else accounts.unblock, change.caller))


def _named(change: Change) -> dict[str, object]:
    kind, _, name = change.caller.partition(":")
    return {kind: name}
