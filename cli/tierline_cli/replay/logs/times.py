"""Timestamps, read in two parts that each repeat: the hour, and the time within it."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from operator import add

from tierline.runtime.clock import HOUR, MINUTE, SECOND, millis, parse_time

NO_TIME = -(2**60)  # still negative when the other part is added

TIME = r"(?P<hour>[^:]{10,11}+:..|[-\d]{10}[T ]\d\d):(?P<rest>[^\]]*+)"  # common, or ISO

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_COMMON_TIME = re.compile(rf"\[?{TIME}")
_REST = re.compile(r"([0-5]\d):([0-5]\d|60)(\.\d+)?(?:Z| ?([+-])([01]\d):?([0-5]\d))?")
_EPOCH = re.compile(r"\d{9,19}(?:\.\d+)?|\d\.\d+[eE]\+?(?:0?9|1[0-8])")
_LATEST = millis(parse_time("9999-01-01").timestamp())  # a calendar needs room after it


def joined_times(hours: Iterable[str], rests: Iterable[str]) -> list[int]:
    """From "17/May/2015:10" or "2015-05-17T10", and "05:03 +0200". With no offset, it is UTC."""
    return list(map(add, map(_hours, hours), map(_rests, rests)))


def any_times(texts: Sequence[str]) -> list[int]:
    """From either of those whole, or from seconds since the epoch, down to nanoseconds."""
    if "/" in texts[0]:  # the common form, which is quicker to cut than to match
        times = joined_times([text[:14] for text in texts], [text[15:] for text in texts])
        if min(times) >= 0:
            return times
    if all(map(_EPOCH.fullmatch, texts)):  # these seldom repeat, so remembering them only costs
        return list(map(_epoch, texts))
    return list(map(_any_times, texts))


def _iso(text: str) -> int:
    return millis(parse_time(text).timestamp())


def _hour(text: str) -> int:
    if "/" not in text:
        return _iso(text)
    day, month, year, hour = text.replace(":", "/").split("/")
    return _iso(f"{year}-{_MONTHS.index(month.lower()) + 1:02}-{day:0>2}T{hour}")


def _rest(text: str) -> int:
    if not (match := _REST.fullmatch(text)):
        return NO_TIME
    minutes, seconds, fraction, sign, zone_hours, zone_minutes = match.groups("0")
    offset = int(zone_hours) * HOUR + int(zone_minutes) * MINUTE
    local = int(minutes) * MINUTE + int(seconds) * SECOND + millis(float(fraction))
    return local + offset if sign == "-" else local - offset


def _epoch(text: str) -> int:
    number = float(text)
    while number >= 1e14:
        number /= 1000
    return round(number) if number >= 1e11 else millis(number)


def _any_time(text: str) -> int:
    if _EPOCH.fullmatch(text):
        return _epoch(text)
    if "/" in text and (match := _COMMON_TIME.match(text)):
        return _hours(match["hour"]) + _rests(match["rest"])
    return _iso(text) if ":" in text else NO_TIME


def _remembered(parse: Callable[[str], int]) -> Callable[[str], int]:
    @lru_cache(50_000)
    def checked(text: str) -> int:
        try:
            moment = parse(text)
        except (ValueError, OverflowError):
            return NO_TIME
        return moment if moment < _LATEST else NO_TIME

    return checked


_hours = _remembered(_hour)
_rests = _remembered(_rest)
_any_times = _remembered(_any_time)
