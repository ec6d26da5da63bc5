"""Where a caller stands, as `tierline usage` prints it."""

from collections.abc import Iterator
from datetime import tzinfo

import click

from tierline.accounts.entitlements import DEFAULT, HAND
from tierline.accounts.explanations import PlanRecord
from tierline.accounts.usage import BY_ADDRESS, CACHE, QuotaUsage, RecordedChange, Usage
from tierline.policy import Policy
from tierline.runtime.clock import SECOND
from tierline_cli.output import local_time, print_fields, print_heading

Fields = Iterator[tuple[str, str]]

_SOURCES = {
    HAND: "given by hand",
    BY_ADDRESS: "the policy's addresses.plans",
    CACHE: "cached from an earlier lookup",
    "standard": "a standard webhook",
    "dynamodb": "your DynamoDB table",
    "http": "your HTTP endpoint",
    "plan_for": "the last answer of your app's plan_for",
}


def print_standing(usage: Usage, policy: Policy, most_changes: int | None) -> None:
    zone = policy.calendar.zone
    print_fields([*_terms(usage, zone), *_figures(usage, zone)])
    for name, figures in usage.quotas.items():
        print_heading(f"The quota {name}")
        print_fields(_figures(figures, zone), indent=2)
    if others := [record for record in usage.records if not record.counts]:
        print_heading("Records that do not count")
        print_fields((field for record in others for field in _record(record, zone)), indent=2)
    if changes := usage.changes[:most_changes]:
        print_heading("Changes, newest first")
        print_fields((_change(change, zone) for change in changes), indent=2)
        if earlier := len(usage.changes) - len(changes):
            click.echo(f"  `tierline usage` shows {earlier} more.")


def block_lasts(until: int | None, zone: tzinfo) -> str:
    return f"until {local_time(until * SECOND, zone)}" if until else "until it is unblocked"


def _terms(usage: Usage, zone: tzinfo) -> Fields:
    yield "Caller", usage.caller
    if usage.blocked:
        reason = f" (reason: {usage.block_reason})" if usage.block_reason else ""
        yield "Blocked", block_lasts(usage.blocked_until, zone) + reason
    yield "Plan", usage.plan
    if usage.source != DEFAULT:
        yield "Why", ", ".join([_source(usage.source), *_times(usage, zone)])
    elif usage.records:
        yield "Why", "the default, as none of the records below counts"
    else:
        yield "Why", "the default, as nothing gives another plan"
    if usage.seats is not None:
        yield "Seats", f"{usage.seats:,}"
    if usage.own_limit is not None:
        yield "Own limit", f"{usage.own_limit:,}, in place of the plan's quota"


def _figures(quota: QuotaUsage, zone: tzinfo) -> Fields:
    limit = "unlimited" if quota.limit is None else f"{quota.limit:,}"
    granted = f" ({quota.granted:,} granted)" if quota.granted else ""
    yield "Used", f"{quota.used:,} of {limit}{granted}"
    if quota.remaining is not None:
        yield "Remaining", f"{quota.remaining:,}"
    yield "Resets", local_time(quota.reset * SECOND, zone)
    if quota.credits > 0:
        yield "Credits", f"{quota.credits:,}"
    elif quota.credits < 0:
        yield "Credits", f"a debt of {-quota.credits:,}, which the next addition pays off"


def _record(record: PlanRecord, zone: tzinfo) -> Fields:
    gives = [f"the plan {record.plan}"] if record.plan else record.prices
    details = ", ".join([*gives, *_times(record, zone)])
    yield _source(record.source), record.why
    if details:
        yield "", details


def _change(change: RecordedChange, zone: tzinfo) -> tuple[str, str]:
    reason = f" (reason: {change.reason})" if change.reason else ""
    return local_time(change.at * SECOND, zone), f"{change.by}: {change.what}{reason}"


def _source(source: str) -> str:
    provider, _, subscription = source.partition(":")
    known = _SOURCES.get(source, source)
    return f"{provider.title()} subscription {subscription}" if subscription else known


def _times(of: Usage | PlanRecord, zone: tzinfo) -> list[str]:
    moments = (("since", of.since), ("until", of.until))
    return [f"{word} {local_time(at * SECOND, zone)}" for word, at in moments if at]
