"""`limiter.spend`: work that is no request, counted as a request of its cost would be."""

from tierline.accounts import arguments
from tierline.accounts.core import Core
from tierline.decision import Decision
from tierline.errors import InputError
from tierline.identity.addresses import caller_at
from tierline.identity.callers import Account
from tierline.identity.tokens import SignIn
from tierline.metering.decider import Decider
from tierline.metering.identifier import Identity
from tierline.metering.work_id import WorkId
from tierline.policy import Policy
from tierline.policy.routes import Rule

MAX_ROUTE_NAME = 500


def spend(
    core: Core,
    decider: Decider,
    caller: str | Decision,
    units: int,
    quota: str | None,
    id: str | None,
    name: str | None,
) -> Decision:
    policy, now = core.policy, core.now()
    rule = Rule(
        cost=arguments.units(units, "units", least=1),
        quota=arguments.quota(quota, policy),
        name=arguments.text(name, "name", MAX_ROUTE_NAME),
        on_store_error=policy.router.unlisted.on_store_error,
        settles=True,
        is_work=True,
    )
    identity, work_id = _identity_of(caller, policy), None
    if id is not None:
        if not (text := arguments.text(id, "id", arguments.MAX_REFERENCE)):
            raise InputError("id is empty. Give the work's own id, or None.")
        work_id = WorkId(core.store, identity.caller.name, text, now)
    return decider.decide_work(identity, rule, work_id, now)


def _identity_of(caller: str | Decision, policy: Policy) -> Identity:
    who = arguments.caller(caller.caller if isinstance(caller, Decision) else caller, policy)
    if not isinstance(who, Account):
        return Identity(who, who, SignIn())
    address = caller_at(None, policy.addresses)
    if isinstance(caller, Decision):
        return Identity(who, address, SignIn(caller.user, claims=caller.claims), None, caller.key_id)
    return Identity(who, address, SignIn(who.id if who.kind == "user" else None))
