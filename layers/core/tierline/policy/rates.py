"""Quotas, rates and durations, as a policy spells them."""

import re
from typing import Literal, NamedTuple

from tierline.runtime.clock import DAY, HOUR, MINUTE, SECOND

PeriodKind = Literal["day", "month"]

MAX_COUNT = 10**12
MAX_DURATION = 31 * DAY
EXACT_UP_TO = 60  # a sliding limit this small keeps the time of every request

_UNITS = {"second": SECOND, "minute": MINUTE, "hour": HOUR, "day": DAY}
_SHORT_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR}
_COUNT_PER = re.compile(r"([0-9]{1,13})(?:/|per)(.+)")
_DURATION = re.compile(r"([0-9]{1,7})([smh])|([0-9]{0,7})(second|minute|hour|day)s?")


class Rate(NamedTuple):
    """At most `requests` in `window` milliseconds."""

    requests: int
    window: int

    @property
    def is_exact(self) -> bool:
        return self.requests <= EXACT_UP_TO

    def __str__(self) -> str:
        return f"{self.requests}/{format_duration(self.window)}"


def parse_quota(text: str) -> tuple[int, PeriodKind] | None:
    """The units and their period, or None for "unlimited"."""
    if _squeeze(text) == "unlimited":
        return None
    match _count_per(text):
        case (units, "day"):
            return units, "day"
        case (units, "month"):
            return units, "month"
    raise ValueError('Write "N/day", "N/month" or "unlimited", with N in plain digits.')


def format_quota(units: int | None, period: PeriodKind) -> str:
    """As `parse_quota` reads it."""
    return "unlimited" if units is None else f"{units}/{period}"


def parse_rate(text: str) -> Rate:
    requests, per = _count_per(text) or (0, "")
    window = _duration(per)
    if not requests or not window:
        raise ValueError(
            'Write "N/second", "N/minute", "N/hour", "N/day" or a span such as "N/10s", "N/5m", '
            '"N/2h". N is at least 1, and the span at most 31 days.'
        )
    return Rate(requests, window)


def parse_duration(text: str) -> int:
    if duration := _duration(_squeeze(text)):
        return duration
    raise ValueError('Write a span from 1 second to 31 days, such as "30s", "5m" or "2h".')


def format_duration(duration: int) -> str:
    for name, length in _UNITS.items():
        if duration == length:
            return name
    unit = next(unit for unit in "hms" if duration % _SHORT_UNITS[unit] == 0)
    return f"{duration // _SHORT_UNITS[unit]}{unit}"


def _squeeze(text: str) -> str:
    return "".join(text.lower().split())


def _count_per(text: str) -> tuple[int, str] | None:
    match = _COUNT_PER.fullmatch(_squeeze(text))
    return (int(match[1]), match[2]) if match and int(match[1]) <= MAX_COUNT else None


def _duration(text: str) -> int | None:
    if not (match := _DURATION.fullmatch(text)):
        return None
    unit = _SHORT_UNITS[match[2]] if match[2] else _UNITS[match[4]]
    duration = int(match[1] or match[3] or 1) * unit
    return duration if duration <= MAX_DURATION else None
