"""What happened in a run: who asked for what, what they were told, and what moved in the store."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tierline import Decision


class Move(NamedTuple):
    """One write's effect on one counter."""

    at: int
    counter: str
    period_end: int | None  # of a quota's counter
    units: int
    requests: int
    used: int  # afterwards
    granted: int  # afterwards
    credits: int  # that the same step took
    action: "Action"


@dataclass(kw_only=True, eq=False)
class Action:
    caller: str
    began: int
    ended: float = math.inf
    moves: list[Move] = field(default_factory=list)
    last_fault: str | None = "no call"  # of its latest call
    met_fault: bool = False
    met_load: bool = False  # a call of its was turned away for its caller's other calls
    has_doubt: bool = False  # the log says that a doubt went to the customer


class Standing(NamedTuple):
    """What an account has been sold, or given."""

    paid: str = "free"
    seats: int = 1
    by_hand: str | None = None
    own_limit: int | None = None
    is_blocked: bool = False


@dataclass(kw_only=True)
class Change(Action):
    """A webhook or a command, repeated until it succeeds. An account has one at a time."""

    standing: Standing
    revokes: str | None = None  # a key's id
    credits: tuple[str | None, int] = (None, 0)  # a quota, and the units added to its balance


@dataclass(kw_only=True)
class Correction(Action):
    units: int  # the true cost; 0 for a refund


@dataclass(kw_only=True)
class LateUse(Action):
    """The backlog's writes for the requests that an outage let through."""

    quota: str | None


@dataclass(kw_only=True)
class Visit(Action):
    path: str
    key_id: str | None
    cause: str | None = None  # its `last_fault` when it was decided
    decision: Decision | None = None
    corrections: list[Correction] = field(default_factory=list)


@dataclass
class Journal:
    """Of one caller."""

    visits: list[Visit] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    late_use: list[LateUse] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # by id
    moves: list[Move] = field(default_factory=list)  # in the order in which they landed
    units_in_history: Counter[str | None] = field(default_factory=Counter)  # by quota
    credits_in_history: Counter[str | None] = field(default_factory=Counter)
    has_doubt: bool = False  # the log has owned up to one, in its counters or its history
    balances: dict[str | None, int] = field(default_factory=dict)  # as `usage` ends up showing
