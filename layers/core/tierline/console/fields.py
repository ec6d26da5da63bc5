"""The fields of the console's forms, and how what was typed in each is read."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Literal, NamedTuple

from tierline.accounts import arguments
from tierline.console.names import quota_name
from tierline.errors import InputError
from tierline.policy import Policy
from tierline.policy.rates import MAX_COUNT
from tierline.runtime.clock import SECOND, local_time, parse_time

_WHOLE_NUMBER = re.compile(r"[0-9]{1,15}|[0-9]{1,3}(,[0-9]{3}){1,5}")
_SPANS = {"1": "1 hour", "24": "24 hours", "168": "7 days", "720": "30 days"}  # by hours
_LAST_MOMENT = 253_402_214_400 * SECOND  # that is still in the year 9999 in every zone


class Field(NamedTuple):
    name: str  # of the argument of `limiter.accounts` that it fills
    label: str
    read: Callable[[str], Any]  # raises InputError
    kind: Literal["text", "number", "time", "choice", "consent"] = "text"
    hint: str = ""
    is_required: bool = False
    choices: Mapping[str, str] = {}


class Filled(NamedTuple):
    values: dict[str, Any]
    problems: dict[str, str]  # by field


def read_fields(fields: list[Field], form: Mapping[str, str]) -> Filled:
    filled = Filled({}, {})
    for field in fields:
        typed = form.get(field.name, "").strip()
        try:
            if field.is_required and not typed:
                raise InputError(
                    "Tick this to go on." if field.kind == "consent" else "Fill this in."
                )
            if typed and field.choices and typed not in field.choices:
                raise InputError("Choose one from the list.")
            filled.values[field.name] = field.read(typed) if typed else None
        except InputError as error:
            filled.problems[field.name] = str(error)
    return filled


def text(name: str, label: str, longest: int, hint: str, is_required: bool = False) -> Field:
    return Field(
        name, label, lambda typed: arguments.text(typed, "This", longest), "text", hint, is_required
    )


def whole_number(typed: str, name: str, least: int, most: int = MAX_COUNT) -> int:
    value = int(typed.replace(",", "")) if _WHOLE_NUMBER.fullmatch(typed) else typed
    return arguments.units(value, name, least, most)


def number(name: str, label: str, least: int, hint: str = "", is_required: bool = True) -> Field:
    read = partial(whole_number, name="This", least=least)
    return Field(name, label, read, "number", hint, is_required)


def until(policy: Policy, now: int, hint: str) -> Field:
    zone = policy.calendar.zone

    def read(typed: str) -> datetime:
        try:
            moment = parse_time(typed, zone)
        except ValueError:
            raise InputError("Write a time such as 2030-01-31T18:00.") from None
        if moment.timestamp() * SECOND <= now:
            raise InputError("That time has passed.")
        return moment

    return Field("until", "Until", read, "time", f"{hint} The time zone is {zone}.")


def as_typed(moment: int, policy: Policy) -> str:
    """As the field `until` holds it."""
    date, time = local_time(min(moment, _LAST_MOMENT), policy.calendar.zone).split()[:2]
    return f"{date}T{time.removesuffix(':00')}"


def span(name: str, label: str, first: Mapping[str, str], is_required: bool = False) -> Field:
    def read(hours: str) -> timedelta:
        return timedelta(hours=int(hours))

    return Field(name, label, read, "choice", "", is_required, {**first, **_SPANS})


def choice(name: str, label: str, choices: Mapping[str, str], is_required: bool = True) -> Field:
    return Field(name, label, str, "choice", "", is_required, choices)


def quota(policy: Policy) -> list[Field]:
    """No field where there is only the main quota."""
    choices = {"": "The main quota"} | {
        name: quota_name(policy, name) for name in policy.quota_names
    }
    return [choice("quota", "Quota", choices, is_required=False)] if policy.quota_names else []


def consent(statement: str) -> Field:
    return Field("consent", statement, bool, "consent", is_required=True)


REASON = text("reason", "Reason", arguments.MAX_REASON, "For the record of changes.", True)
