"""Why a caller gets 429, or does not, and what would mend it."""

from collections.abc import Iterator
from typing import NamedTuple

from tierline.accounts import wording
from tierline.accounts.entitlements import DEFAULT, HAND, is_heeded
from tierline.accounts.explanations import PlanRecord
from tierline.accounts.usage import CACHE, QuotaUsage, Usage
from tierline.console.names import plan_name, quota_name
from tierline.console.search import is_known
from tierline.identity.callers import ADDRESS, USER
from tierline.policy import Policy
from tierline.runtime.clock import SECOND, local_time

_MOST_RECORDS = 3  # the card on the plan lists them all


class Evidence(NamedTuple):
    """All that the findings are drawn from."""

    usage: Usage
    policy: Policy
    now: int
    blocked_ranges: int  # how many are honoured
    plan_source: str | None  # the outside one that decides, as far as this console can tell
    can_ask_source: bool
    may_miss_plan_for: bool  # this console runs apart from an app that may have one


class Finding(NamedTuple):
    title: str
    detail: str
    remedies: tuple[str, ...] = ()  # names of actions, the likeliest first
    quota: str | None = None  # that the remedies are for
    is_trouble: bool = True


def findings(evidence: Evidence) -> list[Finding]:
    used_up = [*_used_up(evidence)]
    verdict = [*_block(evidence), *used_up] or [_all_clear(evidence)]
    if evidence.usage.caller.startswith(ADDRESS):
        return verdict + [_ANONYMOUS] * (bool(used_up) and not evidence.usage.blocked)
    about_the_plan = [*_stale_plan(evidence), *_lacking(evidence), *_idle_records(evidence)]
    if used_up and not about_the_plan and evidence.usage.source == DEFAULT:
        about_the_plan = [_why_free(evidence)]
    return [
        *verdict,
        *about_the_plan,
        *_test_mode(evidence),
        *_unseen_causes(evidence, bool(used_up)),
    ]


_ANONYMOUS = Finding(
    "These requests came without a valid token or key",
    "If this is a paying customer, their requests do not say who they are. The field "
    "token_error of their 429 tells whether a token was sent, and why it was refused.",
    is_trouble=False,
)


def _block(evidence: Evidence) -> Iterator[Finding]:
    usage = evidence.usage
    if usage.blocked:
        lasts = wording.block_lasts(usage.blocked_until, evidence.policy.calendar.zone)
        if usage.caller.startswith(ADDRESS):  # the block may be on a range around it
            detail = f"Every request from it gets 429, even a signed-in customer's, {lasts}."
            yield Finding("Blocked", f"{detail} Lift the block under Access, below.")
        else:
            reason = f" The reason given: {usage.block_reason}" if usage.block_reason else ""
            detail = f"It gets 429 whatever its plan, {lasts}.{reason}"
            yield Finding("Blocked", detail, ("unblock",))


def _used_up(evidence: Evidence) -> Iterator[Finding]:
    usage, policy = evidence.usage, evidence.policy
    quotas: dict[str | None, QuotaUsage] = {None: usage}
    for name, quota in (quotas | dict(usage.quotas)).items():
        if quota.remaining is None or (name and not quota.limit and not quota.credits):
            continue  # a quota that the plan lacks is no fault
        left, dearest = quota.remaining + max(quota.credits, 0), policy.router.costs_from(name)[-1]
        if left >= dearest:
            continue
        which = f"The quota {quota_name(policy, name)}" if name else "The quota"
        state = f"has {left:,} left, and a route costs {dearest:,}" if left else "is used up"
        plan_end = usage.until if usage.ends else None
        ends = local_time(min(quota.reset, plan_end or quota.reset) * SECOND, policy.calendar.zone)
        plan = plan_name(policy, usage.plan)
        detail = f"It has used {wording.used_of_limit(quota)} on {plan}, until {ends}."
        if policy.mode == "shadow":
            detail += " The policy is in shadow mode, so this refuses none of its requests."
        yield Finding(f"{which} {state}", detail, ("grant", "reset"), name)


def _all_clear(evidence: Evidence) -> Finding:
    usage, policy = evidence.usage, evidence.policy
    if is_known(usage) or usage.source != DEFAULT:
        title = "Its next request can be paid for"
        detail = "It has quota or credits left, and no block of its own."
    else:
        title = "Nothing is on record for this caller"
        detail = "It has used nothing in this period, and has no plan or change on record."
        if usage.caller.startswith(USER):
            detail += (
                " A user's id is what your app gives, or the claim "
                f"{policy.tokens.user_claim} of their token, letter for letter."
            )
    return Finding(title, " ".join([detail, *_other_limits(usage, policy)]), is_trouble=False)


def _other_limits(usage: Usage, policy: Policy) -> Iterator[str]:
    """Their 429s leave no trace on the caller's quota."""
    if lacked := [name for name, each in usage.quotas.items() if each.limit == 0 >= each.credits]:
        names = " or ".join(quota_name(policy, name) for name in lacked)
        yield f"Its plan has no {names}, so those routes answer 429."
    burst = policy.plans[usage.plan].burst
    limits = [f"the plan's burst of {burst}"] if burst else []
    limits += (
        f"the rate of {each.rate} on {route.paths[0]}"
        for route in policy.router.routes
        for each in route.rule.rates
    )
    if limits:
        yield f"A short 429 can still come from {', or '.join(limits)}."


def _stale_plan(evidence: Evidence) -> Iterator[Finding]:
    usage, policy = evidence.usage, evidence.policy
    if usage.source == CACHE:
        why = wording.why_this_plan(usage, policy.calendar.zone)
        detail = f"Requests still go by {plan_name(policy, usage.plan)}, {why}."
        yield Finding("A change of plan has not taken effect yet", detail, ("look-up-plan",))


def _lacking(evidence: Evidence) -> Iterator[Finding]:
    if evidence.usage.lacking:
        yield Finding("It has something that the policy lacks", " ".join(evidence.usage.lacking))


def _test_mode(evidence: Evidence) -> Iterator[Finding]:
    usage = evidence.usage
    has_credits = any(quota.test_credits > 0 for quota in (usage, *usage.quotas.values()))
    if gave := ["its plan"] * usage.test_mode + ["credits"] * has_credits:
        yield Finding(
            f"Payments in test mode gave {' and '.join(gave)}",
            "Nobody paid for this, but it counts like a real payment. Cancel or refund those "
            "payments while the test endpoint is connected, or forget the account.",
        )


def _idle_records(evidence: Evidence) -> list[Finding]:
    idle = (record for record in evidence.usage.records if not record.counts)
    return [*filter(None, (_why_idle(record, evidence) for record in idle))][:_MOST_RECORDS]


def _why_idle(record: PlanRecord, evidence: Evidence) -> Finding | None:
    """None where nobody would expect a plan from the record, or it only gives less."""
    source, name = evidence.usage.source, wording.source_name(record.source)
    if record.source == evidence.plan_source and record.since is None:
        return Finding("The plan source gave no answer that counts", record.why, ("set-plan",))
    has_ended = record.until is not None and record.until * SECOND <= evidence.now
    is_live = bool(record.plan or record.prices) and not has_ended
    if record.source == HAND:  # while it is live, it either counts or is among the lacking
        is_missed = has_ended and source == DEFAULT
        detail = f"It was {wording.record_details(record, evidence.policy.calendar.zone)}."
        return (
            Finding("A plan given by hand has ended", detail, ("set-plan",)) if is_missed else None
        )
    if not is_heeded(record.source, evidence.plan_source):
        is_missed = is_live and source == DEFAULT
        return Finding(f"No plan comes from {name}", record.why) if is_missed else None
    if record.unlisted_prices:
        return Finding(f"No plan comes from {name}", record.why, ("set-plan",))
    if is_live and record.plan not in evidence.policy.user_plans:
        return None  # `_lacking` has it
    if is_live and source == HAND:
        given = plan_name(evidence.policy, record.plan or "")
        detail = f"It outranks {name}, for {given}."
        return Finding("A plan given by hand hides another", detail, ("clear-plan",))
    if source == DEFAULT:
        return Finding(f"No plan comes from {name}", record.why, ("set-plan",))
    return None


def _why_free(evidence: Evidence) -> Finding:
    if evidence.plan_source:
        whose = "app's plan_for" if evidence.plan_source == "plan_for" else "plan source"
        when = "just now" if evidence.can_ask_source else "when it was last asked"
        detail = f"That was its answer {when}. If they have paid, look at your own records."
        return Finding(f"Your {whose} gives it no paid plan", detail, ("set-plan",))
    deliveries = "the event has not arrived, or it named another id: look at its deliveries."
    if not evidence.may_miss_plan_for:
        detail = f"If they have paid your payment provider, {deliveries}"
        return Finding("No payment for a plan is on record", detail, ("set-plan",))
    detail = (
        "If your app has plan_for, that gave none when it was last asked, and this console cannot "
        f"ask it. If they have paid a payment provider, {deliveries}"
    )
    return Finding("No paid plan is on record", detail, ("look-up-plan", "set-plan"))


def _unseen_causes(evidence: Evidence, is_used_up: bool) -> Iterator[Finding]:
    """What can make an account's requests fare otherwise than its own figures say."""
    usage = evidence.usage
    if evidence.plan_source and not evidence.can_ask_source and usage.source not in (HAND, DEFAULT):
        yield Finding(
            "This is the last known plan",
            f"This page cannot ask {evidence.plan_source}, which may answer otherwise by now.",
            ("look-up-plan",),
            is_trouble=False,
        )
    if evidence.blocked_ranges and not usage.blocked:
        yield Finding(
            "A blocked address refuses customers too",
            f"Blocks on addresses in force: {evidence.blocked_ranges:,}. This account gets 429 "
            "when it calls from one. Its addresses are not recorded, so ask for theirs and search "
            "for it.",
            is_trouble=False,
        )
    is_explained = is_used_up and usage.source == DEFAULT
    if evidence.policy.organisations and usage.caller.startswith(USER) and not is_explained:
        yield Finding(
            "In an organisation, this user is counted as the organisation",
            "When they act for one, the organisation's plan, credits and block apply in place of "
            "these. If they get 429 there, look it up.",
            is_trouble=False,
        )
