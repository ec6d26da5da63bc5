"""What an allowed request was charged, and what has been said of its cost since."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tierline.counting import stored_keys
from tierline.counting.counter import CounterKey
from tierline.policy.periods import Period


class Charge(NamedTuple):
    """All that a refund or a settlement needs. A receipt has this order, so add at the end."""

    id: str  # empty unless it has a receipt, with which any process can settle it
    at: int
    caller: str
    quota: str | None
    period: Period
    plan_quota: int | None  # the plan's, at the time
    from_quota: int
    from_credits: int
    settles: bool
    drawn: int = 0  # what it added to `Counter.drawn`, which release 1.1 does not keep
    pending: int = 0  # likewise, to `Counter.pending`
    is_late: bool = False  # the backlog counted it, so credits never pay for it
    row: str = ""  # its name in history
    is_work: bool = False  # see `Rule.is_work`

    @classmethod
    def read(cls, fields: Sequence[Any]) -> "Charge":
        """From JSON, to which a later release may have added."""
        charge = cls(*fields[: len(cls._fields)])
        return charge._replace(period=Period(*charge.period))

    @property
    def marker(self) -> str:
        """The key that says that it has been settled, if it has an id."""
        return stored_keys.marker_key("settled", self.id, self.caller, str(self.at))

    @property
    def cost(self) -> int:
        return self.from_quota + self.from_credits

    def counter_key(self, now: int) -> CounterKey:
        return stored_keys.quota_key(self.period, self.caller, now, self.quota)


class Correction(NamedTuple):
    """A settlement or a refund."""

    units: int  # the true cost
    is_refund: bool = False  # so the request no longer counts as one


REFUND = Correction(0, is_refund=True)


@dataclass
class Tab:
    """Every copy of a decision shares this. Only `Corrections` changes it."""

    charge: Charge | None  # None while the request waits in the backlog
    settles: bool
    # An adapter sees the answer end, so the estimate is this process's to take off `pending`.
    is_watched: bool = False
    has_ended: bool = False
    correction: Correction | None = None  # the first settlement or refund
    is_corrected: bool = False  # the store has been told of that, or the backlog will tell it
