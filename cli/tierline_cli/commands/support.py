"""The commands that look at or change one caller. Each ends by showing where the caller stands."""

import getpass
from collections.abc import Callable, Iterator
from datetime import datetime

import click

from tierline.accounts.entitlements import DEFAULT, HAND
from tierline.accounts.usage import BY_ADDRESS, CACHE, Usage
from tierline.identity.callers import ADDRESS
from tierline.limiter import Limiter
from tierline.metering.denials import TRUSTED_FOR
from tierline.policy.rates import MAX_COUNT
from tierline.runtime.clock import SECOND, parse_time
from tierline_cli import options
from tierline_cli.output import local_time, print_fields, print_json

_SOURCES = {
    DEFAULT: "the default, as nothing gives another plan",
    HAND: "given by hand",
    BY_ADDRESS: "the policy's addresses.plans",
    CACHE: "cached from an earlier lookup",
    "standard": "a standard webhook",
    "dynamodb": "your DynamoDB table",
    "http": "your HTTP endpoint",
    "plan_for": "the last answer of your app's plan_for",
}


class _Case:
    """One caller, under the chosen policy and store."""

    def __init__(self, caller: str, writes: bool = True) -> None:
        self.policy, self.caller, self.by = options.chosen_policy(), caller, getpass.getuser()
        self.accounts = Limiter(
            self.policy, options.chosen_store(), retries=options.RETRIES
        ).accounts
        if writes:
            options.confirm_write()

    def show(self, as_json: bool) -> None:
        usage = self.accounts.usage(self.caller)
        if as_json:
            print_json(usage.as_json())
        else:
            print_fields(self._fields(usage))

    def show_top_up(self, as_json: bool) -> None:
        self.show(as_json)
        if self.caller.startswith(ADDRESS) and not as_json:
            click.echo(f"\nA denied address may take {TRUSTED_FOR // SECOND} s to see this.")

    def _fields(self, usage: Usage) -> Iterator[tuple[str, str]]:
        yield "Caller", usage.caller
        yield "Plan", usage.plan
        yield "Why", self._why(usage)
        limit = "unlimited" if usage.limit is None else f"{usage.limit:,}"
        granted = f" ({usage.granted:,} granted)" if usage.granted else ""
        yield "Used", f"{usage.used:,} of {limit}{granted}"
        if usage.remaining is not None:
            yield "Remaining", f"{usage.remaining:,}"
        yield "Resets", local_time(usage.reset * SECOND, self.policy.calendar.zone)
        for record in usage.records:
            yield "Record", f"{record.source}: {record.why}"

    def _why(self, usage: Usage) -> str:
        provider, _, subscription = usage.source.partition(":")
        source = _SOURCES.get(usage.source, f"{provider.title()} subscription {subscription}")
        moments = (("since", usage.since), ("until", usage.until))
        zone = self.policy.calendar.zone
        times = (f"{word} {local_time(at * SECOND, zone)}" for word, at in moments if at)
        return ", ".join([source, *times])


def _about_a_caller(command: Callable[..., None]) -> Callable[..., None]:
    shared = options.policy_option(options.store_option(options.json_option(command)))
    return click.argument("caller")(shared)


@click.command()
@_about_a_caller
def usage(caller: str, as_json: bool) -> None:
    """Show CALLER's plan, why they have it, and what is left.

    CALLER is user:<id> or ip:<address>. Looking uses up nothing.
    """
    _Case(caller, writes=False).show(as_json)


@click.command()
@_about_a_caller
@click.argument("units", metavar="N", type=click.IntRange(1, MAX_COUNT))
def grant(caller: str, units: int, as_json: bool) -> None:
    """Add N units to CALLER's quota for this period."""
    case = _Case(caller)
    case.accounts.grant(caller, units, by=case.by)
    case.show_top_up(as_json)


@click.command()
@_about_a_caller
def reset(caller: str, as_json: bool) -> None:
    """Clear CALLER's use in this period. Grants stay."""
    case = _Case(caller)
    case.accounts.reset(caller, by=case.by)
    case.show_top_up(as_json)


@click.group()
def plan() -> None:
    """Give a user a plan by hand, or take it back."""


@plan.command("set")
@_about_a_caller
@click.argument("name", metavar="PLAN")
@click.option("--until", metavar="TIME", help="ISO 8601; in the policy's zone unless it has one.")
def set_plan(caller: str, name: str, until: str | None, as_json: bool) -> None:
    """Give CALLER a plan that outranks every other source."""
    case = _Case(caller)
    ends = None if until is None else _time(until, case)
    case.accounts.set_plan(caller, name, ends, by=case.by)
    case.show(as_json)


@plan.command("clear")
@_about_a_caller
def clear_plan(caller: str, as_json: bool) -> None:
    """Take back the plan that CALLER was given by hand."""
    case = _Case(caller)
    case.accounts.clear_plan(caller, by=case.by)
    case.show(as_json)


def _time(text: str, case: _Case) -> datetime:
    try:
        return parse_time(text, case.policy.calendar.zone)
    except ValueError:
        fix = "Write a time such as 2030-01-31 or 2030-01-31T18:00:00-03:00."
        raise click.BadParameter(fix, param_hint="--until") from None
