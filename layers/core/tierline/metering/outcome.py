"""What came of a request in the store, and what an instance keeps of that for the next."""

from collections.abc import Mapping
from typing import NamedTuple

from tierline.counting.checks import Checks, Denial
from tierline.counting.counter import Counter
from tierline.counting.terms import Terms


class Outcome(NamedTuple):
    checks: Checks
    counters: Mapping[str, Counter]  # after the request; the quota's is always among them
    terms: Terms
    denial: Denial | None = None
    credits: Counter | None = None  # after the request, if the account has any
    paid_by_credits: int = 0


class Hint(NamedTuple):
    """How an account last stood. The write's condition tests it, so a wrong one costs a call."""

    terms: Terms
    counter: str = ""  # the name of the one that `remaining` is of
    remaining: int | None = None
    credits: Counter | None = None
