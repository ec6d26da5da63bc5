"""What an allowed request was charged: all that a refund or a settlement needs to know."""

from typing import NamedTuple

from tierline.counting import stored_keys
from tierline.counting.counter import CounterKey
from tierline.policy.periods import Period


class Charged(NamedTuple):
    """A receipt holds these in this order, so add only to the end."""

    id: str
    at: int
    caller: str
    quota: str | None
    period: Period
    plan_quota: int | None  # the plan's, at the time
    from_quota: int
    from_credits: int
    settles: bool

    @property
    def cost(self) -> int:
        return self.from_quota + self.from_credits

    def counter_key(self, now: int) -> CounterKey:
        return stored_keys.quota_key(self.period, self.caller, now, self.quota)
