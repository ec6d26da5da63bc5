"""What the commands about one caller share: their options, the accounts, and how they end."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import TypedDict

import click

from tierline.errors import StoreError, TierlineError
from tierline.limiter import Limiter
from tierline.policy.rates import parse_duration
from tierline.runtime.clock import parse_time
from tierline_cli import options
from tierline_cli.output import print_json, warn
from tierline_cli.standing import print_standing

Command = Callable[..., None]

reason_option = click.option(
    "--reason", default="", metavar="TEXT", help="Why, for the record of changes."
)
until_option = click.option(
    "--until", metavar="TIME", help="ISO 8601; in the policy's zone unless it has one."
)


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
        raise click.BadParameter("Write a span of up to 31 days, such as 15m, 24h or 7d.") from None


class Signature(TypedDict):
    by: str
    reason: str


class Case:
    """The accounts under the chosen policy and store."""

    def __init__(self) -> None:
        self.policy = options.chosen_policy()
        self.zone = self.policy.calendar.zone
        limiter = Limiter(self.policy, options.chosen_store(), retries=options.RETRIES)
        self.accounts = limiter.accounts

    def time(self, until: str | None) -> datetime | None:
        try:
            return None if until is None else parse_time(until, self.zone)
        except ValueError:
            fix = "Write a time such as 2030-01-31 or 2030-01-31T18:00:00-03:00."
            raise click.BadParameter(fix, param_hint="--until") from None

    @contextmanager
    def changing(self, reason: str, if_it_fails: str = "Run it again.") -> Iterator[Signature]:
        """Goes round every change. `if_it_fails` is for one that must not be made twice."""
        options.confirm_write()
        try:
            yield Signature(by=options.operator(), reason=reason)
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

    def show(self, caller: str, as_json: bool, most_changes: int | None = None) -> None:
        usage = self.accounts.usage(caller)
        if as_json:
            print_json(usage.as_json())
        else:
            print_standing(usage, self.policy, most_changes)

    def show_changed(self, caller: str, as_json: bool) -> None:
        with self.after_the_change(caller, as_json):
            self.show(caller, as_json, most_changes=3)
