"""What the commands about one caller share: their options, the accounts, and how they end."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import TypedDict

import click

from tierline.errors import StoreError, StoreForgets, TierlineError
from tierline.limiter import Limiter
from tierline.policy.rates import MAX_COUNT, parse_duration
from tierline.runtime.clock import SECOND, parse_time
from tierline_cli import options
from tierline_cli.output import print_json, warn
from tierline_cli.standing import print_changes, print_standing

Command = Callable[..., None]

reason_option = click.option(
    "--reason", default="", metavar="TEXT", help="Why, for the record of changes."
)


class Units(click.IntRange):
    name = "whole number"

    def __init__(self, least: int) -> None:
        super().__init__(least, MAX_COUNT)


def shared_options(command: Command) -> Command:
    return options.policy_option(options.store_option(options.json_option(command)))


def about_a_caller(command: Command) -> Command:
    return click.argument("caller")(shared_options(command))


def changes_a_caller(command: Command) -> Command:
    return about_a_caller(reason_option(command))


def read_span(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> timedelta | None:
    """An option's callback. Unlike a policy's spans, this one may be 0, or in days as in 7d."""
    if text is None:
        return None
    if re.fullmatch("0+[smhd]?", text):
        return timedelta(0)
    try:
        return timedelta(milliseconds=parse_duration(re.sub(r"(?<=\d)d$", "days", text)))
    except ValueError:
        fix = "Write one of up to 31 days, such as 15m, 24h or 7d."
        raise click.BadParameter(f"{text!r:.40} is not a span. {fix}") from None


def may_end(command: Command) -> Command:
    """The two ways to give an end, which `Case.end` reads."""
    help = "How long it lasts, such as 24h or 7d. Past 31 days, use --until."
    span = click.option("--for", "span", metavar="SPAN", callback=read_span, help=help)
    help = "When it ends, in ISO 8601; in the policy's zone unless it has one."
    return span(click.option("--until", metavar="TIME", help=help)(command))


class Signature(TypedDict):
    by: str
    reason: str


class Case:
    """The accounts under the chosen policy and store."""

    def __init__(self) -> None:
        self.policy = options.chosen_policy()
        self.zone = self.policy.calendar.zone
        limiter = Limiter(self.policy, options.chosen_store(), retries=options.RETRIES)
        self.core = limiter.core
        self.accounts, self.core = limiter.accounts, limiter.core
        if options.store_url().startswith("memory:"):
            warn("memory:// ends with this command, and no app shares it. Name the app's store.")

    def end(self, span: timedelta | None, until: str | None) -> datetime | None:
        if span is not None:
            if until is not None or not span:
                raise click.BadParameter("Give a span above 0, or --until.", param_hint="--for")
            return datetime.fromtimestamp(options.now() / SECOND, UTC) + span
        try:
            return None if until is None else parse_time(until, self.zone)
        except ValueError:
            fix = "Write one such as 2030-01-31 or 2030-01-31T18:00:00-03:00."
            message = f"{until!r:.40} is not a time. {fix}"
            raise click.BadParameter(message, param_hint="--until") from None

    @contextmanager
    def changing(self, reason: str, if_it_fails: str = "Run it again.") -> Iterator[Signature]:
        """Goes round every change. `if_it_fails` is for one that must not be made twice."""
        options.confirm_write()
        try:
            yield Signature(by=options.operator(), reason=reason)
        except StoreForgets:
            raise
        except StoreError as error:
            doubt = f"The change may or may not have been made. {if_it_fails}"
            raise StoreError(f"{str(error).rstrip('.')}. {doubt}") from error

    @contextmanager
    def after_the_change(self, caller: str, as_json: bool) -> Iterator[None]:
        """A failure to show the result is no failure: a script would make the change again."""
        try:
            yield
        except TierlineError as error:
            warn(f"The change was made, but its result could not be read: {error}")
            if as_json:
                print_json({"caller": caller})

    def show_changed(self, caller: str, as_json: bool) -> None:
        with self.after_the_change(caller, as_json):
            usage = self.accounts.usage(caller)
            if as_json:
                print_json(usage.as_json())
            else:
                print_standing(usage, self.policy)
                print_changes(usage.changes, self.zone, most=3)
