"""Why a caller gets 429, or does not, and what would mend it."""

from collections.abc import Iterator
from typing import NamedTuple

from tierline.accounts import wording
from tierline.accounts.entitlements import DEFAULT, HAND
from tierline.accounts.usage import CACHE, QuotaUsage, Usage
from tierline.console.search import is_known
from tierline.identity.callers import ADDRESS, USER
from tierline.policy import Policy
from tierline.runtime.clock import SECOND, local_time


class Finding(NamedTuple):
    title: str
    detail: str
    remedies: tuple[str, ...] = ()  # names of actions, the likeliest first
    quota: str | None = None  # that the remedies are for
    is_trouble: bool = True


def findings(usage: Usage, policy: Policy) -> list[Finding]:
    obstacles = [*_block(usage, policy), *_used_up(usage, policy)]
    causes = _of_an_address if usage.caller.startswith(ADDRESS) else _of_an_account
    return [*(obstacles or [_all_clear(usage, policy)]), *causes(usage, policy, bool(obstacles))]


def _block(usage: Usage, policy: Policy) -> Iterator[Finding]:
    if usage.blocked:
        lasts = wording.block_lasts(usage.blocked_until, policy.calendar.zone)
        reason = f" The reason given: {usage.block_reason}" if usage.block_reason else ""
        detail = f"It gets 429 whatever its plan, {lasts}.{reason}"
        if usage.caller.startswith(ADDRESS):  # the block may be on a range around it
            yield Finding("Blocked", f"{detail} Lift the block under Access, below.")
        else:
            yield Finding("Blocked", detail, ("unblock",))


def _used_up(usage: Usage, policy: Policy) -> Iterator[Finding]:
    quotas: dict[str | None, QuotaUsage] = {None: usage}
    for name, quota in (quotas | dict(usage.quotas)).items():
        if quota.remaining is None or (name and not quota.limit and not quota.credits):
            continue  # a quota that the plan lacks is no fault
        left, dearest = quota.remaining + max(quota.credits, 0), _dearest_cost(policy, name)
        if left >= dearest:
            continue
        which = f"The quota {name}" if name else "The quota"
        state = f"has {left:,} left, and a route costs {dearest:,}" if left else "is used up"
        renews = local_time(quota.reset * SECOND, policy.calendar.zone)
        detail = f"It has used {wording.used_of_limit(quota)} on {usage.plan}, until {renews}."
        if policy.mode == "shadow":
            detail += " The policy is in shadow mode, so its requests still pass."
        yield Finding(f"{which} {state}", detail, ("grant", "reset"), name)


def _dearest_cost(policy: Policy, quota: str | None) -> int:
    rules = (policy.router.unlisted, *(route.rule for route in policy.router.routes))
    return max([1, *(rule.cost for rule in rules if rule.quota == quota)])


def _all_clear(usage: Usage, policy: Policy) -> Finding:
    if is_known(usage) or usage.source != DEFAULT:
        title = "Its next request can be paid for"
        detail = "It is not blocked, and has quota or credits left."
    else:
        title = "Nothing is on record for this caller"
        detail = "It has used nothing in this period, and has no plan or change on record."
        if usage.caller.startswith(USER):
            claim = policy.tokens.user_claim
            detail += f" A user's id is the claim {claim} of their token, letter for letter."
    return Finding(title, " ".join([detail, *_other_causes(usage, policy)]), is_trouble=False)


def _other_causes(usage: Usage, policy: Policy) -> Iterator[str]:
    """Of 429s that leave no trace on the caller's quota."""
    if lacked := [name for name, each in usage.quotas.items() if each.limit == 0 >= each.credits]:
        yield f"Its plan has no {' or '.join(lacked)}, so those routes answer 429."
    burst = policy.plans[usage.plan].burst
    limits = [f"the plan's burst of {burst}"] if burst else []
    limits += (
        f"the rate of {each.rate} on {route.paths[0]}"
        for route in policy.router.routes
        for each in route.rule.rates
    )
    if limits:
        yield f"A short 429 can still come from {', or '.join(limits)}."


def _of_an_address(usage: Usage, policy: Policy, is_refused: bool) -> Iterator[Finding]:
    if is_refused and not usage.blocked:
        yield Finding(
            "These requests came without a valid token or key",
            "If this is a paying customer, their requests do not say who they are. The field "
            "token_error of their 429 tells whether a token was sent, and why it was refused.",
            is_trouble=False,
        )


def _of_an_account(usage: Usage, policy: Policy, is_refused: bool) -> Iterator[Finding]:
    if usage.source == CACHE:
        detail = f"The plan {usage.plan} is {wording.why_this_plan(usage, policy.calendar.zone)}."
        yield Finding("A change of plan has not taken effect yet", detail, ("set-plan",))
    idle = [record for record in usage.records if not record.counts and record.source != HAND]
    if idle and (usage.source == DEFAULT or (usage.source == HAND and is_refused)):
        remedy = "clear-plan" if usage.source == HAND else "set-plan"
        for record in idle[:3]:  # the card on the plan lists them all
            title = f"No plan comes from {wording.source_name(record.source)}"
            yield Finding(title, record.why, (remedy,))
    elif usage.source == DEFAULT and is_refused and not usage.blocked:
        yield Finding(
            "No payment for a plan is on record",
            "If they have paid, the event has not arrived, or it named another id: look at your "
            "payment provider's deliveries. Meanwhile, you can give the plan by hand.",
            ("set-plan",),
        )
    is_user = usage.caller.startswith(USER)
    if policy.tokens.org_claim and is_user and (usage.source != DEFAULT or not is_refused):
        yield Finding(
            "In an organisation, this user is counted as the organisation",
            f"When their token has the claim {policy.tokens.org_claim}, the organisation's plan, "
            "credits and block apply in place of these. If they get 429 there, look it up.",
            is_trouble=False,
        )
