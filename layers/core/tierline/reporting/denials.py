"""How many requests were refused in a day, and why."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple, get_args

from tierline.counting import stored_keys
from tierline.counting.counter import CounterKey
from tierline.decision import Reason
from tierline.policy.periods import Calendar
from tierline.runtime.clock import DAY, Expiry
from tierline.stores import Store

SHADOW = "shadow"  # in place of a reason, for a request that shadow mode let through
UNKNOWN = "unknown"
REASONS = {
    "quota": "Quota used up",
    "burst": "Over the plan's burst",
    "rate": "Over a route's rate",
    "blocked": "Blocked",
    "path": "Ambiguous path",
    UNKNOWN: "Reason not known",
}

_RETENTION = 400 * DAY  # as long as a day's other figures
_WRITE_IDS_KEPT = 32  # every process writes to these counters


class Denials(NamedTuple):
    by_reason: Mapping[str, int] = {}  # the 429s, by the keys of REASONS
    only_in_shadow: int = 0  # requests that shadow mode let through

    @property
    def refused(self) -> int:
        return sum(self.by_reason.values())

    def plus(self, other: "Denials") -> "Denials":
        sums = {r: self.by_reason.get(r, 0) + other.by_reason.get(r, 0) for r in REASONS}
        by_reason = {reason: count for reason, count in sums.items() if count}
        return Denials(by_reason, self.only_in_shadow + other.only_in_shadow)


def denials_key(calendar: Calendar, day: date, reason: str, now: int) -> CounterKey:
    expiry = Expiry.of(calendar.end_of(day) + _RETENTION, now)
    name = stored_keys.denials_key(day.isoformat(), reason)
    return CounterKey(name, expiry, write_ids_kept=_WRITE_IDS_KEPT)


def stored_denials(calendar: Calendar, store: Store, day: date, now: int) -> Denials | None:
    """None where it cannot tell: the Lambda functions keep theirs in metrics, not in the table."""
    reasons = (*get_args(Reason), SHADOW)
    counts = {r: n for r in reasons if (n := store.read(denials_key(calendar, day, r, now)).used)}
    if not counts and store.may_serve_a_stack:
        return None
    only_in_shadow = counts.pop(SHADOW, 0)
    return Denials(counts, only_in_shadow)
