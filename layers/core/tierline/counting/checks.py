"""What a request asks of each counter, and whether they have room."""

from collections.abc import Mapping
from typing import NamedTuple

from tierline.counting.counter import Allowance, Counter
from tierline.counting.terms import Terms
from tierline.counting.writes import Spend
from tierline.decision import Reason
from tierline.policy.periods import Period


class Denial(NamedTuple):
    until: int
    reason: Reason


class LimitCheck(NamedTuple):
    """One request's demand on one counter."""

    spend: Spend
    period: Period  # or a route's window
    when_used_up: Reason = "rate"
    when_too_fast: Reason = "rate"

    @property
    def name(self) -> str:
        return self.spend.key.name

    def allowance_in(self, counter: Counter) -> Allowance:
        if (plan := self.spend.plan_in(counter)) is None:
            raise LookupError("a limit cannot be judged before the account's terms are known")
        return self.spend.allowances[plan]

    def denials(self, counter: Counter) -> list[Denial]:
        allowance, denials = self.allowance_in(counter), []
        if not allowance.covers(counter, self.spend.cost):
            denials.append(Denial(self.period.end, self.when_used_up))
        if (room_from := allowance.has_room_from(counter) - self.spend.lead) > self.spend.at:
            denials.append(Denial(room_from, self.when_too_fast))
        return denials


class Checks(NamedTuple):
    terms: Terms  # those that they were made for
    quota: LimitCheck | None  # None for a request with no cost
    rates: tuple[LimitCheck, ...]

    @property
    def all(self) -> tuple[LimitCheck, ...]:
        return (self.quota, *self.rates) if self.quota else self.rates

    def with_credits(self, units: int) -> "Checks":
        """The same, where credits pay these units of the cost."""
        if not (self.quota and units):
            return self
        spend = self.quota.spend._replace(cost=self.quota.spend.cost - units, drawn=units)
        return self._replace(quota=self.quota._replace(spend=spend))

    def led_by(self, leads: Mapping[str, int], less: int = 0) -> "Checks":
        """The same, with at least these leads on the sliding limits, by the counter's name."""

        def led(check: LimitCheck) -> LimitCheck:
            lead = max(check.spend.lead, leads.get(check.name, 0), less) - less
            return check._replace(spend=check.spend._replace(lead=lead))

        return Checks(self.terms, self.quota and led(self.quota), tuple(map(led, self.rates)))

    def longest_denial(self, counters: Mapping[str, Counter]) -> Denial | None:
        """Of the limits that have no room, the one that lasts longest. The quota wins a tie."""
        denials = (denial for check in self.all for denial in check.denials(counters[check.name]))
        return max(denials, key=lambda denial: denial.until, default=None)
