"""Time inside tierline is whole milliseconds since the epoch, read once and passed down."""

from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

MAX_SKEW = 5 * MINUTE  # between two instances' clocks; past this, AWS refuses their calls


class Expiry(NamedTuple):
    """When something may be deleted: as a moment, and as a span for a store with its own clock."""

    at: int
    ttl: int

    @classmethod
    def of(cls, at: int, now: int) -> "Expiry":
        return cls(at, max(at - now, SECOND))


def millis(seconds: float) -> int:
    return round(seconds * SECOND)


def seconds_until(moment: int, now: int) -> int:
    """Rounded up, so that waiting this long is enough."""
    return -((now - moment) // SECOND)


def parse_time(text: str, zone: tzinfo = UTC) -> datetime:
    """Reads ISO 8601. A time with no offset is taken to be in `zone`."""
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def local_time(moment: int, zone: tzinfo) -> str:
    try:
        return f"{datetime.fromtimestamp(moment // SECOND, zone):%Y-%m-%d %H:%M:%S} {zone}"
    except (ValueError, OverflowError):  # the last day of the year 9999, in some zones
        return "further notice"
