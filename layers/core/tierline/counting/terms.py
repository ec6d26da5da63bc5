"""What an account is entitled to, as its counter caches it."""

from typing import NamedTuple

from tierline.counting.counter import Counter


class Terms(NamedTuple):
    plan: str
    until: int  # when they have to be looked up again

    @classmethod
    def cached_in(cls, counter: Counter, now: int) -> "Terms | None":
        is_fresh = counter.plan is not None and counter.plan_until > now
        return cls(counter.plan or "", counter.plan_until) if is_fresh else None

    def cached(self, counter: Counter) -> Counter:
        return counter._replace(plan=self.plan, plan_until=self.until)
