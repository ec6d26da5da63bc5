"""What a sliding limit remembers of recent requests."""

from collections.abc import Iterable, Mapping
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from tierline.policy.rates import EXACT_UP_TO, Rate
from tierline.runtime.clock import SECOND

BUCKETS_PER_WINDOW = 10
# A request weighs on its own bucket and on a whole window after it, so none is forgotten early.
SPAN = BUCKETS_PER_WINDOW + 1

Arrivals = list[tuple[int, int]]  # a time and the number of requests made by then, newest first


def bucket_width(window: int) -> int:
    return window // BUCKETS_PER_WINDOW


class Buckets(NamedTuple):
    """For a large limit: `counts[i]` requests weigh on bucket number `bucket + i`."""

    bucket: int = 0
    counts: tuple[int, ...] = ()

    def with_requests(self, bucket: int, requests: int) -> "Buckets":
        """Buckets only move forward, so a request that comes late joins the latest."""
        bucket = max(bucket, self.bucket)
        ahead = self.counts[bucket - self.bucket :]
        return Buckets(bucket, tuple(n + requests for n in ahead + (0,) * (SPAN - len(ahead))))

    def arrivals(self, window: int, now: int) -> Arrivals:
        """Each request at the last moment at which it can have been made."""
        made = (count - later for count, later in pairwise((*self.counts, 0)))
        ends = ((self.bucket - SPAN + n) * bucket_width(window) - 1 for n in range(2, SPAN + 2))
        return [(min(end, now), n) for end, n in zip(ends, made, strict=True) if n][::-1]


class RecentSpec(NamedTuple):
    """How much some limits need to remember between them."""

    stamps: int = 0
    windows: tuple[int, ...] = ()  # of the large limits
    longest_window: int = 0
    duration: int = 0  # for how long a request has to be remembered
    label: str = ""  # tells this spec from another in a stored counter

    @classmethod
    def for_rates(cls, rates: Iterable[Rate]) -> "RecentSpec":
        if not (rates := list(rates)):
            return cls()
        stamps = max((rate.requests for rate in rates if rate.is_exact), default=0)
        windows = tuple(sorted({rate.window for rate in rates if not rate.is_exact}))
        longest = max(rate.window for rate in rates)
        duration = max([longest, *(SPAN * bucket_width(window) for window in windows)])
        label = ",".join(map(str, [stamps, *(window // SECOND for window in windows)]))
        return cls(stamps, windows, longest, duration, label)

    @property
    def fits_a_kilobyte(self) -> bool:
        """Whatever else the counter holds. A window's buckets take the room of 30 stamps."""
        return self.stamps + 30 * len(self.windows) <= EXACT_UP_TO


class Recent(NamedTuple):
    stamps: tuple[int, ...] = ()  # the times of the latest requests, newest first
    buckets: Mapping[int, Buckets] = {}  # by the window's length
    spec: str = ""  # the label of the spec that it was kept for

    @property
    def newest(self) -> int:
        """The latest moment that the clock of any of its writers is known to have shown."""
        starts = (each.bucket * bucket_width(window) for window, each in self.buckets.items())
        return max([*self.stamps, *starts], default=0)

    def in_order(self) -> "Recent":
        """With no request later than one that came after it, as differing clocks can make it."""
        return self._replace(stamps=tuple(accumulate(self.stamps, min)))

    def has_room_from(self, rate: Rate) -> int:
        """The moment from which `rate` admits one more request."""
        if rate.is_exact:
            is_full = len(self.stamps) >= rate.requests
            return self.stamps[rate.requests - 1] + rate.window if is_full else 0
        first, counts = self.buckets.get(rate.window, Buckets())
        full_buckets = sum(count >= rate.requests for count in counts)
        return (first + full_buckets) * bucket_width(rate.window) if full_buckets else 0

    def with_request(self, at: int, spec: RecentSpec) -> "Recent":
        if not spec.label:
            return self
        buckets = {
            window: self.buckets.get(window, Buckets()).with_requests(at // bucket_width(window), 1)
            for window in spec.windows
        }
        return Recent((at, *self.stamps)[: spec.stamps], buckets, spec.label)

    def fitted_to(self, spec: RecentSpec, now: int) -> "Recent":
        """The same requests in the form that `spec` needs, so that a new limit forgets none."""
        if spec.label in ("", self.spec):
            return self
        # Format 1 lets stamps or buckets stay behind that no limit keeps up any more.
        newest = self.newest
        stamps = self.stamps if newest in self.stamps else ()
        current = {w: b for w, b in self.buckets.items() if b.bucket >= newest // bucket_width(w)}

        records = [[(at, 1) for at in stamps], *(b.arrivals(w, now) for w, b in current.items())]
        fullest = max(records, key=lambda arrivals: sum(requests for _, requests in arrivals))
        times = (at for at, requests in fullest for _ in range(requests))
        return Recent(
            (*stamps, *islice(times, len(stamps), spec.stamps))[: spec.stamps],
            {w: current.get(w) or _bucketed(fullest, w, now) for w in spec.windows},
            spec.label,
        )


def _bucketed(arrivals: Arrivals, window: int, now: int) -> Buckets:
    buckets = Buckets()
    for at, requests in [*reversed(arrivals), (now, 0)]:
        buckets = buckets.with_requests(at // bucket_width(window), requests)
    return buckets
