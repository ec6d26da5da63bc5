"""The keys under which things are stored. They are part of the stored format."""

import hashlib

from tierline.counting.counter import CounterKey
from tierline.policy.periods import Period
from tierline.runtime.clock import DAY, MINUTE, Expiry

COUNTER_RETENTION = 3 * DAY  # after its period, for the rollup and for support

_MAX_PART_BYTES = 80


def quota_prefix(period: Period) -> str:
    return f"quota#{period.label}#"


def quota_key(period: Period, caller: str, now: int) -> CounterKey:
    key = quota_prefix(period) + _bounded(caller)
    return CounterKey(key, Expiry.of(period.end + COUNTER_RETENTION, now), period.origin)


def rate_key(route: str, window: str, caller: str, needed_until: int, now: int) -> CounterKey:
    route = _bounded(route.replace("%", "%25").replace("#", "%23"))
    return CounterKey(
        f"rate#{route}#{window}#{_bounded(caller)}", Expiry.of(needed_until + MINUTE, now)
    )


def plan_key(caller: str) -> str:
    return f"plan#{_bounded(caller)}"


def summary_key(day: str) -> str:
    return f"summary#{day}"


def _bounded(part: str) -> str:
    """Keeps a counter within one write unit.

    A shortened part is longer than any that is left whole, so the two kinds cannot collide.
    """
    encoded = part.encode()
    if len(encoded) <= _MAX_PART_BYTES:
        return part
    return f"{encoded[:24].decode(errors='ignore')}~{hashlib.sha256(encoded).hexdigest()}"
