"""Bursts and route rates, for all callers at once. Time only moves forward here.

A gate works out a caller's `closed_until` when it admits them, as most requests only ask.
"""

from array import array
from bisect import bisect_right
from collections.abc import Mapping

from tierline.counting.recent import Recent, RecentSpec
from tierline.policy.periods import Calendar
from tierline.policy.rates import Rate


class FixedGate:
    def __init__(self, rate: Rate, calendar: Calendar) -> None:
        self.closed_until: dict[str, int] = {}
        self._rate = rate
        self._calendar = calendar
        self._ends = 0
        self._admitted: dict[str, int] = {}

    def admit(self, caller: str, at: int) -> None:
        if at >= self._ends:
            self._ends = self._calendar.window_at(self._rate.window, at).end
            self._admitted.clear()
            self.closed_until.clear()
        self._admitted[caller] = count = self._admitted.get(caller, 0) + 1
        if count >= self._rate.requests:
            self.closed_until[caller] = self._ends


class SlidingGate:
    def __init__(self, rate: Rate, requests_from: Mapping[str, int]) -> None:
        self.closed_until: dict[str, int] = {}
        self._rate = rate
        self._recall = RecentSpec.for_rates([rate])
        self._most, self._duration = rate.requests, self._recall.duration
        self._admitted = {
            caller: array("q") for caller, total in requests_from.items() if total > rate.requests
        }
        self._recents: dict[str, tuple[Recent, int]] = {}  # with how many requests it has seen

    def admit(self, caller: str, at: int) -> None:
        if (admitted := self._admitted.get(caller)) is None:
            return  # the whole log holds too few of their requests to fill a window
        admitted.append(at)
        if len(admitted) >= self._most and (ends := admitted[-self._most] + self._duration) > at:
            self.closed_until[caller] = ends if self._rate.is_exact else self._by_buckets(caller)

    def _by_buckets(self, caller: str) -> int:
        """A large limit's history is costly, so it only catches up when it could be full."""
        admitted = self._admitted[caller]
        recent, seen = self._recents.get(caller) or (Recent(), 0)
        for at in admitted[bisect_right(admitted, admitted[-1] - self._duration, seen) :]:
            recent = recent.with_request(at, self._recall)
        self._recents[caller] = recent, len(admitted)
        return recent.has_room_from(self._rate)


Gate = FixedGate | SlidingGate
