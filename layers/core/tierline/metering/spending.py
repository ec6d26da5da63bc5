"""`limiter.spend`: work that is no request, counted as a request of its cost would be."""

from typing import Any

from tierline.accounts import arguments
from tierline.accounts.core import Core
from tierline.accounts.usage import UsageReader
from tierline.decision import Decision
from tierline.errors import InputError, StoreError
from tierline.identity.addresses import caller_at
from tierline.identity.callers import Account
from tierline.identity.tokens import SignIn
from tierline.metering.decider import Decider
from tierline.metering.identifier import Identity
from tierline.metering.tab import Charge, Tab
from tierline.metering.work_id import Repeated, WorkId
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
    identity = _identity_of(caller, policy)
    if id is None:
        return decider.decide_work(identity, rule, None, now)
    if not (text := arguments.text(id, "id", arguments.MAX_REFERENCE)):
        raise InputError("id is empty. Give the work's own id, or None.")
    try:
        work_id = WorkId(core.store, identity.caller.name, text, now)
        return decider.decide_work(identity, rule, work_id, now)
    except Repeated as repeat:
        return identity.decision(_for_a_repeat(core, decider, identity, repeat.first))


def _for_a_repeat(
    core: Core, decider: Decider, identity: Identity, first: Charge
) -> dict[str, Any]:
    """The first charge, with the figures as they are now."""
    tab = Tab(first, settles=True)
    try:
        usage = core.retries.run(
            lambda: UsageReader(core).usage(identity.caller, core.now(), explain=False)
        )
    except StoreError:  # it has been paid for, and that is the answer
        return {"degraded": True, "tab": tab}
    figures = usage.quotas.get(first.quota or "", usage)
    return {
        "plan": usage.plan,
        "quota": first.quota,
        "limit": figures.limit,
        "remaining": figures.remaining,
        "reset": None if figures.limit is None else figures.reset,
        "credits": figures.credits if figures.credits > 0 else None,
        "receipt": decider.corrections.receipts.issue(first),
        "tab": tab,
    }


def _identity_of(caller: str | Decision, policy: Policy) -> Identity:
    if isinstance(caller, Decision) and caller.is_unasked:
        raise InputError(
            "That decision does not know its user, because its route has no cost and needs no "
            "sign-in. Give the route token_required = true, or pass a caller such as 'user:42'."
        )
    who = arguments.caller(caller.caller if isinstance(caller, Decision) else caller, policy)
    if not isinstance(who, Account):
        return Identity(who, who, SignIn())
    address = caller_at(None, policy.addresses)
    if isinstance(caller, Decision):
        return Identity(
            who, address, SignIn(caller.user, claims=caller.claims), None, caller.key_id
        )
    return Identity(who, address, SignIn(who.id if who.kind == "user" else None))
