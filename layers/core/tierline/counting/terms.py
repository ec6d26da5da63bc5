"""What an account is entitled to, in the form that its counters cache."""

from contextlib import suppress
from typing import NamedTuple

from tierline.counting.counter import Counter
from tierline.runtime.clock import SECOND

FOREVER = 10**14 - 1  # the largest number that every store keeps exactly

# The letter under which each of the extras is stored: a counter has to stay small.
_LETTERS = {"l": "limit", "s": "seats", "a": "anchor", "b": "blocked_until", "g": "paid_until"}
_REVISIONS = {"k": "keys", "c": "credits"}
_EXTRAS = tuple((_LETTERS | _REVISIONS).items())
_NO_EXTRAS = (None,) * len(_EXTRAS)


class Terms(NamedTuple):
    """Facts of the account alone. The policy gives the limits, so a new one applies at once."""

    plan: str
    until: int = FOREVER  # when they have to be looked up again
    limit: int | None = None  # of its own, in place of the plan's main quota
    seats: int | None = None  # set on a plan that is sold by the seat
    anchor: int | None = None  # set on a plan with billing months; 0 where no date is known
    blocked_until: int | None = None
    keys: str | None = None  # a revision that changes whenever a key stops working
    credits: str | None = None  # a revision that changes with each addition to this quota's
    paid_until: int | None = None  # set where the last month goes on, for an overrun or for grace

    @property
    def extras(self) -> str:
        """All but the plan and the time, as text that a write's condition can compare."""
        if self[2:] == _NO_EXTRAS:
            return ""
        values = ((letter, getattr(self, name)) for letter, name in _EXTRAS)
        return ",".join(f"{letter}{value}" for letter, value in values if value is not None)

    @classmethod
    def last_in(cls, counter: Counter) -> "Terms | None":
        """However old they are. None if there are none, or if a later release wrote them."""
        with suppress(KeyError, ValueError):
            parts = {part[0]: part[1:] for part in (counter.extras or "").split(",") if part}
            revisions = {name: parts.pop(letter, None) for letter, name in _REVISIONS.items()}
            figures = {_LETTERS[letter]: int(value) for letter, value in parts.items()}
            if counter.plan:
                return cls(counter.plan, counter.terms_until, **figures, **revisions)  # type: ignore[arg-type]
        return None

    def cached(self, counter: Counter) -> Counter:
        return counter._replace(plan=self.plan, terms_until=self.until, extras=self.extras)


def in_seconds(moment: int | None) -> int | None:
    """As owners are shown a start or an end: epoch seconds, or None where there is none."""
    return moment // SECOND if moment and moment != FOREVER else None
