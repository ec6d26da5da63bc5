"""Where a caller stands, as `tierline usage` prints it."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

import click

from tierline.accounts import wording
from tierline.accounts.api_keys import KeyInfo
from tierline.accounts.explanations import PlanRecord
from tierline.accounts.usage import QuotaUsage, RecordedChange, Usage
from tierline.policy import Plan, Policy
from tierline.runtime.clock import SECOND, millis
from tierline_cli.output import local_time, print_fields, print_heading

Fields = Iterator[tuple[str, str]]


def print_standing(usage: Usage, policy: Policy) -> None:
    zone = policy.calendar.zone
    print_fields([*_terms(usage, policy.plans[usage.plan], zone), *_figures(usage, zone)])
    for name, figures in usage.quotas.items():
        print_heading(f"The quota {name}" + _shown_as(policy.quota_labels.get(name, "")))
        if figures.limit == figures.used == figures.credits == 0:
            click.echo(f"  The plan {usage.plan} has none of it.")
        else:
            print_fields(_figures(figures, zone), indent=2)
    if others := [record for record in usage.records if not record.counts]:
        print_heading("Records that do not count")
        print_fields((field for record in others for field in _record(record, zone)), indent=2)


def print_keys(keys: Sequence[KeyInfo], zone: tzinfo) -> None:
    for key in keys:
        print_heading(f"The key {key.id}")
        print_fields(_key(key, zone), indent=2)


def print_changes(changes: Sequence[RecordedChange], zone: tzinfo, most: int | None = None) -> None:
    if shown := changes[:most]:
        print_heading("Changes, newest first")
        print_fields((change_field(change, zone) for change in shown), indent=2)
    if earlier := len(changes) - len(shown):
        click.echo(f"  `tierline usage` shows {earlier} more.")


def change_field(change: RecordedChange, zone: tzinfo) -> tuple[str, str]:
    reason = f" (reason: {change.reason})" if change.reason else ""
    return local_time(change.at * SECOND, zone), f"{change.by}: {change.what}{reason}"


def _shown_as(label: str) -> str:
    return f" (shown as {label})" if label else ""


def _terms(usage: Usage, plan: Plan, zone: tzinfo) -> Fields:
    yield "Caller", usage.caller
    if usage.blocked:
        reason = f" (reason: {usage.block_reason})" if usage.block_reason else ""
        yield "Blocked", wording.block_lasts(usage.blocked_until, zone) + reason
    yield "Plan", plan.name + _shown_as(plan.label) + ", not for sale" * (not plan.for_sale)
    yield "Why", wording.why_this_plan(usage, zone)
    if doubt := wording.doubt_about_plan(usage):
        yield "", doubt
    if usage.seats is not None:
        yield "Seats", f"{usage.seats:,}"
    if usage.own_limit is not None:
        yield "Own limit", wording.own_limit(usage.own_limit)


def _figures(quota: QuotaUsage, zone: tzinfo) -> Fields:
    yield "Used", wording.used_of_limit(quota)
    if quota.remaining is not None:
        yield "Remaining", f"{quota.remaining:,}"
    yield "Resets", local_time(quota.reset * SECOND, zone)
    if quota.credits or quota.test_credits:
        yield "Credits", wording.credits_of(quota)


def _record(record: PlanRecord, zone: tzinfo) -> Fields:
    yield wording.source_name(record.source), record.why
    if details := wording.record_details(record, zone):
        yield "", details


def _key(key: KeyInfo, zone: tzinfo) -> Fields:
    if key.name:
        yield "Name", key.name
    yield "Hint", key.hint
    if key.created:
        yield "Created", f"{local_time(millis(key.created.timestamp()), zone)}, by {key.created_by}"
    if key.until:
        yield "Ends", local_time(millis(key.until.timestamp()), zone)
    yield "Last used", f"{key.last_used.astimezone(zone):%Y-%m-%d}" if key.last_used else "never"
