"""How many requests were refused in a day, and why."""

from collections.abc import Mapping
from typing import NamedTuple

REASONS = {
    "quota": "Quota used up",
    "burst": "Over the plan's burst",
    "rate": "Over a route's rate",
    "blocked": "Blocked",
    "path": "Ambiguous path",
}


class Denials(NamedTuple):
    by_reason: Mapping[str, int] = {}  # the 429s, by the keys of REASONS
    only_in_shadow: int = 0  # requests that shadow mode let through

    @property
    def refused(self) -> int:
        return sum(self.by_reason.values())
