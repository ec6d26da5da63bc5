"""How the commands and the console put a caller's standing into words."""

from datetime import tzinfo

from tierline.accounts.entitlements import DEFAULT, HAND, PACKS
from tierline.accounts.explanations import PlanRecord
from tierline.accounts.usage import BY_ADDRESS, CACHE, QuotaUsage, Usage
from tierline.identity.callers import ADDRESS
from tierline.runtime.clock import SECOND, local_time

FORGETTING_LEAVES = "This cancels no subscription: do that at the payment provider. A block stays."

_SOURCES = {
    HAND: "given by hand",
    BY_ADDRESS: "the policy's addresses.plans",
    CACHE: "cached from an earlier lookup",
    "standard": "a standard webhook",
    "dynamodb": "your DynamoDB table",
    "http": "your HTTP endpoint",
    "plan_for": "the last answer of your app's plan_for",
}
_PROVIDERS = {"mercadopago": "Mercado Pago"}


def why_this_plan(usage: Usage, zone: tzinfo) -> str:
    if usage.source != DEFAULT:
        return ", ".join([source_name(usage.source), *_times(usage, zone)])
    if usage.records:
        return "the default, as none of the records below counts"
    return "the default, as nothing on record gives another plan"


def doubt_about_plan(usage: Usage) -> str:
    """For a command, which runs apart from the app. Empty if `plan_for` could change nothing."""
    if usage.source == "plan_for":
        return "A command cannot ask your app, whose answer may have changed since."
    if usage.source == DEFAULT and not usage.caller.startswith(ADDRESS):
        return "If your app passes plan_for, that may give another: a command cannot ask it."
    return ""


def source_name(source: str) -> str:
    provider, _, subscription = source.partition(":")
    if source.startswith(PACKS):
        return f"packs of time on {subscription}"
    if subscription:
        return f"{_PROVIDERS.get(provider, provider.title())} subscription {subscription}"
    return _SOURCES.get(source, source)


def record_details(record: PlanRecord, zone: tzinfo) -> str:
    gives = [f"the plan {record.plan}"] if record.plan else record.prices
    return ", ".join([*gives, *_times(record, zone)])


def own_limit(limit: int) -> str:
    return f"{limit:,}, in place of the plan's quota"


def used_of_limit(quota: QuotaUsage) -> str:
    limit = "unlimited" if quota.limit is None else f"{quota.limit:,}"
    granted = f" ({quota.granted:,} granted)" if quota.granted else ""
    return f"{quota.used:,} of {limit}{granted}"


def balance(credits: int) -> str:
    if credits < 0:
        return f"a debt of {-credits:,}, which the next addition pays off"
    return f"{credits:,}"


def credits_of(quota: QuotaUsage) -> str:
    tested = f" (payments in test mode gave {quota.test_credits:,})" if quota.test_credits else ""
    return balance(quota.credits) + tested


def block_lasts(until: int | None, zone: tzinfo) -> str:
    return f"until {local_time(until * SECOND, zone)}" if until else "until it is unblocked"


def _times(of: Usage | PlanRecord, zone: tzinfo) -> list[str]:
    moments = (("since", of.since), ("until", of.until))
    times = [f"{word} {local_time(at * SECOND, zone)}" for word, at in moments if at]
    return times + ["when it ends"] * (of.ends and of.source != HAND) + ["test mode"] * of.test_mode
