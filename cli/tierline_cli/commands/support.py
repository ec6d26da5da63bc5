"""The commands that look at or change one caller. Each ends by showing where the caller stands."""

from collections.abc import Callable, Iterator
from typing import Any

import click

from tierline.accounts.entitlements import DEFAULT, HAND, CurrentPlan
from tierline.accounts.support import BY_ADDRESS, CACHE, Support, Usage
from tierline.identity.callers import Anonymous
from tierline.metering.denials import TRUSTED_FOR
from tierline.policy.rates import MAX_COUNT
from tierline.runtime.clock import SECOND, millis, parse_time
from tierline_cli import options
from tierline_cli.callers import parse_caller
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

    def __init__(self, caller: str, *, writes: bool = True) -> None:
        self.policy = options.chosen_policy()
        self.caller = parse_caller(caller, self.policy)
        self.support = Support(self.policy, options.chosen_store(), options.RETRIES)
        if writes:
            options.confirm_write()
        self.now = options.now()

    @property
    def user(self) -> str:
        if isinstance(self.caller, Anonymous):
            fix = "Only a user can be given a plan. For an address, use addresses.plans."
            raise click.BadParameter(fix, param_hint="CALLER")
        return self.caller.id

    def show(self, as_json: bool) -> None:
        usage = self.support.usage(self.caller, self.now)
        if as_json:
            print_json(self._as_json(usage))
        else:
            print_fields(self._fields(usage))

    def show_top_up(self, as_json: bool) -> None:
        self.show(as_json)
        if isinstance(self.caller, Anonymous) and not as_json:
            click.echo(f"\nA denied address may take {TRUSTED_FOR // SECOND} s to see this.")

    def _as_json(self, usage: Usage) -> dict[str, Any]:
        plan, source, since, until = usage.current
        return {
            "caller": self.caller.name,
            "plan": plan.name,
            "limit": usage.limit,
            "used": usage.counter.used,
            "remaining": usage.remaining,
            "reset": usage.period.end // SECOND,
            "granted": usage.counter.granted,
            "source": source,
            "since": since and since // SECOND,
            "until": until and until // SECOND,
        }

    def _fields(self, usage: Usage) -> Iterator[tuple[str, str]]:
        yield "Caller", self.caller.name
        yield "Plan", usage.current.plan.name
        yield "Why", self._why(usage.current)
        limit = "unlimited" if usage.limit is None else f"{usage.limit:,}"
        granted = f" ({usage.counter.granted:,} granted)" if usage.counter.granted else ""
        yield "Used", f"{usage.counter.used:,} of {limit}{granted}"
        if usage.remaining is not None:
            yield "Remaining", f"{usage.remaining:,}"
        yield "Resets", local_time(usage.period.end, self.policy.calendar.zone)

    def _why(self, current: CurrentPlan) -> str:
        provider, _, subscription = current.source.partition(":")
        source = _SOURCES.get(current.source, f"{provider.title()} subscription {subscription}")
        moments = (("since", current.since), ("until", current.until))
        zone = self.policy.calendar.zone
        times = (f"{word} {local_time(moment, zone)}" for word, moment in moments if moment)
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
    case.support.grant(case.caller, units, case.now)
    case.show_top_up(as_json)


@click.command()
@_about_a_caller
def reset(caller: str, as_json: bool) -> None:
    """Clear CALLER's use in this period. Grants stay."""
    case = _Case(caller)
    case.support.reset(case.caller, case.now)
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
    if name not in case.policy.user_plans:
        fix = f"A user can have one of: {', '.join(case.policy.user_plans)}."
        raise click.BadParameter(f"{name!r:.80} is not a plan. {fix}", param_hint="PLAN")
    ends = None if until is None else _future_time(until, case)
    case.support.set_plan(case.user, name, ends, case.now)
    case.show(as_json)


@plan.command("clear")
@_about_a_caller
def clear_plan(caller: str, as_json: bool) -> None:
    """Take back the plan that CALLER was given by hand."""
    case = _Case(caller)
    case.support.clear_plan(case.user, case.now)
    case.show(as_json)


def _future_time(text: str, case: _Case) -> int:
    try:
        moment = millis(parse_time(text, case.policy.calendar.zone).timestamp())
    except (ValueError, OverflowError):
        fix = "Write a time such as 2030-01-31 or 2030-01-31T18:00:00-03:00."
        raise click.BadParameter(fix, param_hint="--until") from None
    if moment <= case.now:
        raise click.BadParameter("That time has passed.", param_hint="--until")
    return moment
