"""An instance's memory of whom it has just denied, because a refused write is billed too."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tierline.counting.counter import Counter
from tierline.counting.tariff import Claim, longest_denial
from tierline.runtime.bounded import Bounded
from tierline.runtime.clock import SECOND

TRUSTED_FOR = 10 * SECOND
_CAPACITY = 2048


class _Sighting(NamedTuple):
    counter: Counter
    at: int


class RecentDenials:
    def __init__(self) -> None:
        self._sightings: Bounded[_Sighting] = Bounded(_CAPACITY)

    def note(self, counters: Mapping[str, Counter], at: int) -> None:
        for key, counter in counters.items():
            self._sightings.put(key, _Sighting(counter._replace(tokens=()), at))

    def forget(self, key: str) -> None:
        self._sightings.discard(key)

    def certain(self, claims: Sequence[Claim]) -> dict[str, Counter] | None:
        """The counter as it was, if it still denies and the store need not be asked.

        Never a user's quota, as they may have paid since. Nor a costly request or one with two
        limits: other requests may still be moving its figures.
        """
        claim, key = claims[0], claims[0].key
        if len(claims) > 1 or claim.spend.plan is None or claim.spend.cost > 1:
            return None
        sighting = self._sightings.get(key)
        if sighting is None or not 0 <= claim.spend.at - sighting.at < TRUSTED_FOR:
            return None
        counters = {key: sighting.counter}
        return counters if longest_denial(claims, counters) else None

    def likely(self, claims: Sequence[Claim]) -> bool:
        """Whether to read before writing. A read costs a fifth as much, and sees an upgrade."""
        for claim in claims:
            sighting = self._sightings.get(claim.key)
            if sighting and longest_denial([claim], {claim.key: sighting.counter}):
                return True
        return False
