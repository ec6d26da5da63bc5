"""What a sliding limit remembers of recent requests."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tierline.policy.rates import Rate

BUCKETS_PER_WINDOW = 10
# A request weighs on its own bucket and on a whole window after it, so none is forgotten early.
SPAN = BUCKETS_PER_WINDOW + 1


def bucket_width(window: int) -> int:
    return window // BUCKETS_PER_WINDOW


class Load(NamedTuple):
    """For a large limit: `counts[i]` requests weigh on bucket number `bucket + i`."""

    bucket: int
    counts: tuple[int, ...]

    def counts_from(self, bucket: int) -> tuple[int, ...]:
        ahead = self.counts[bucket - self.bucket :]
        return ahead + (0,) * (SPAN - len(ahead))


class HistorySpec(NamedTuple):
    """How much history some limits need between them."""

    stamps: int = 0
    windows: tuple[int, ...] = ()
    duration: int = 0

    @classmethod
    def for_rates(cls, rates: Iterable[Rate]) -> "HistorySpec":
        rates = list(rates)
        large = {rate.window for rate in rates if not rate.is_exact}
        durations = [rate.window for rate in rates] + [SPAN * bucket_width(w) for w in large]
        return cls(
            stamps=max((rate.requests for rate in rates if rate.is_exact), default=0),
            windows=tuple(sorted(large)),
            duration=max(durations, default=0),
        )


_NO_LOAD = Load(0, ())


class History(NamedTuple):
    stamps: tuple[int, ...] = ()  # the times of the latest requests, newest first
    loads: Mapping[int, Load] = {}  # by the window's length

    def has_room_from(self, rate: Rate) -> int:
        """The moment from which `rate` admits one more request."""
        if rate.is_exact:
            is_full = len(self.stamps) >= rate.requests
            return self.stamps[rate.requests - 1] + rate.window if is_full else 0
        load = self.loads.get(rate.window, _NO_LOAD)
        full_buckets = sum(count >= rate.requests for count in load.counts)
        return (load.bucket + full_buckets) * bucket_width(rate.window) if full_buckets else 0

    def not_before(self, recall: HistorySpec) -> int:
        """Buckets only move forward, so a slow clock has to record its request no earlier."""
        starts = (self.loads.get(w, _NO_LOAD).bucket * bucket_width(w) for w in recall.windows)
        return max(starts, default=0)

    def with_request(self, at: int, recall: HistorySpec) -> "History":
        loads = {}
        for window in recall.windows:
            bucket = at // bucket_width(window)
            counts = self.loads.get(window, _NO_LOAD).counts_from(bucket)
            loads[window] = Load(bucket, tuple(count + 1 for count in counts))
        return History((at, *self.stamps)[: recall.stamps], loads)
