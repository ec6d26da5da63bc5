"""After a refused or unanswered write: finds what was stale, mends it, and judges the request."""

from tierline.accounts.core import Core
from tierline.counting.checks import Checks, Denial, LimitCheck
from tierline.counting.counter import Allowance, Counter
from tierline.counting.recent import Recent, RecentSpec
from tierline.counting.terms import Terms
from tierline.counting.writes import Adjust, Replace, Write, new_write_id
from tierline.errors import StoreContended, StoreError
from tierline.identity.callers import Account
from tierline.metering.memory import WRONG_CLOCK, Memory
from tierline.metering.payment import Metered, Payment
from tierline.metering.terms_finder import KeyProof, TermsFinder
from tierline.runtime.clock import MAX_SKEW

_MAX_ROUNDS = 12
_RACES_FOR_A_REPLACE = 2


class Repair:
    """Made for one request, and kept through its retries."""

    def __init__(
        self, core: Core, memory: Memory, payment: Payment, checks: Checks, key: KeyProof | None
    ) -> None:
        self.key = key
        self._core = core
        self._memory = memory
        self._payment = payment
        self._checks = checks
        self._at = self._own_time = payment.request.now  # the first may be moved past a midnight
        self._leads: dict[str, int] = {}
        self._finder: TermsFinder | None = None
        self._has_stored_with_denial = False
        self._replaces_lost = 0

    def run(self) -> Metered:
        """It reads before it writes, so a flood whose writes are throttled is still denied."""
        payment = self._payment
        payment.resolve()
        for _ in range(_MAX_ROUNDS):
            if payment.is_counted:
                return payment.outcome()
            self._catch_up_with_other_clocks()
            if self._find_terms_in_another_counter():
                payment.pay_blind(self._checks, self.key)
            elif denied := self._judge({c.name: self._prepare(c) for c in self._checks.all}):
                return denied
        if payment.is_counted:
            return payment.outcome()
        raise StoreContended("a counter kept changing while it was being written")

    def open_period(self) -> Metered:
        """For an address whose burst reaches back into the period before."""
        (check,) = self._checks.all
        recent, is_first = self._take_over_recent(check)
        if not is_first:
            self._payment.pay_blind(self._checks, self.key)
            return self.run()
        self._payment.seen[check.name] = Counter()  # so this period can have no counter yet
        return self._judge({check.name: Counter(recent=recent, carried=True)}) or self.run()

    def _catch_up_with_other_clocks(self) -> None:
        """Others may have moved the counters on, by a faster clock or while this one waited."""
        moments = [self._at]
        for check in self._checks.all:
            counter = self._payment.read(check)
            if counter.recent.newest > check.spend.stamp:
                self._leads[check.name] = self._memory.learn_lead(check, counter)
            if max(counter.recent.stamps, default=0) > check.spend.stamp:
                self._own_time = max(self._own_time, self._core.now())
                moments.append(self._own_time)  # later requests came first, so it goes as of now
            if counter.sealed and check.period.end <= self._at + MAX_SKEW:
                moments.append(check.period.end)
        self._at, names = max(moments), [check.name for check in self._checks.all]
        self._make_checks(self._checks.terms)
        if names != [check.name for check in self._checks.all]:  # a period has ended
            self._catch_up_with_other_clocks()

    def _find_terms_in_another_counter(self) -> bool:
        """Finds an account's terms. True if they give it another period than was thought."""
        request, check = self._payment.request, self._checks.quota
        if not (check and isinstance(request.caller, Account)):
            return False
        finder = self._finder or TermsFinder(self._core, request.caller, request.rule.quota)
        self._finder = finder
        terms, self.key = finder.find(check.name, self._payment.read(check), self.key, self._at)
        self._make_checks(terms)
        if has_moved := self._checks.all[0].name != check.name:
            self._payment.seen.clear()
        return has_moved

    def _make_checks(self, terms: Terms) -> None:
        checks = self._core.limits.checks(self._payment.request, terms, self._at)
        moved = self._at - self._own_time  # a lead counts from this instance's own clock
        self._checks = self._memory.in_step(checks).led_by(self._leads, less=moved)

    def _prepare(self, check: LimitCheck) -> Counter:
        """The counter as it should be before this request is judged. It is not yet stored."""
        # A present period's counter is sealed only if the policy's time zone has moved west.
        counter = self._payment.read(check)._replace(sealed=False)
        if self._finder and check is self._checks.quota:
            counter = self._checks.terms.cached(counter)
        recent = counter.recent.in_order() if check.spend.lead >= WRONG_CLOCK else counter.recent
        if check.spend.needs_carry and not counter.carried:
            recent = recent if recent != Recent() else self._take_over_recent(check)[0]
            counter = counter._replace(carried=True)
        return counter._replace(recent=recent.fitted_to(check.spend.spec, check.spend.stamp))

    def _take_over_recent(self, check: LimitCheck) -> tuple[Recent, bool]:
        """An earlier period's requests, and whether nobody had asked for them before.

        Its counter is sealed, so that a slow clock cannot add to it unseen. A day of 23 hours
        with no request in it leaves a day-long burst reaching into the day before.
        """
        request, spec, is_first = self._payment.request, check.spend.spec, True
        reach = self._at - spec.longest_window
        for key in self._core.limits.keys_back_to(reach, request, self._checks.terms, self._at):
            applied, counters = self._core.store.write([Adjust(key, new_write_id(), seal=True)])
            recent, is_first = counters[key.name].recent, is_first and applied
            if recent != Recent():
                break
        return recent.fitted_to(spec, check.spend.stamp), is_first

    def _judge(self, prepared: dict[str, Counter]) -> Metered | None:
        """Gives the denial, if that stands. A request that fits is counted, unless it is raced."""
        checks, denial = self._verdict(prepared)
        if denial is None:
            self._count(checks, prepared)
        elif self._store_with_a_denial(prepared):
            return Metered(self._checks, prepared, denial)
        return None

    def _verdict(self, prepared: dict[str, Counter]) -> tuple[Checks, Denial | None]:
        """With the checks under which it would be paid, by credits if the quota falls short."""
        checks, quota = self._checks, self._checks.quota
        if checks.terms.blocked_until:
            return checks, Denial(checks.terms.blocked_until, "blocked")
        if quota and checks.terms.credits:
            left = quota.allowance_in(prepared[quota.name]).remaining(prepared[quota.name])
            if left is not None and (shortfall := quota.spend.cost - left) > 0:
                on_credits = checks.with_credits(shortfall)
                denial = on_credits.longest_denial(prepared)
                if self._payment.has_credits_for(shortfall, must_be_sure=bool(denial)):
                    return on_credits, denial
        return checks, checks.longest_denial(prepared)

    def _store_with_a_denial(self, prepared: dict[str, Counter]) -> bool:
        """Spares the next request this repair. False if a counter has changed meanwhile."""
        news = [
            Replace(check.spend.key, counter._replace(revision=counter.revision + 1))
            for check in self._checks.all
            if (counter := prepared[check.name]) != self._payment.read(check)
            and (counter.revision or counter.plan or counter.carried)
        ]
        if not news or self._has_stored_with_denial:
            return True
        self._has_stored_with_denial = True  # the answer stands without, so one try is enough
        try:
            applied, self._payment.seen = self._core.store.write(news)
        except StoreError:
            return True
        return applied

    def _count(self, checks: Checks, prepared: dict[str, Counter]) -> None:
        writes = [self._write_for(c, prepared[c.name], c is checks.quota) for c in checks.all]
        self._payment.pay(checks, writes)
        self._replaces_lost += any(isinstance(write, Replace) for write in writes)

    def _write_for(self, check: LimitCheck, prepared: Counter, is_quota: bool) -> Write:
        """A spend where that will do, because it loses no race to a request or a refund."""
        seen, allowance = self._payment.read(check), check.allowance_in(prepared)
        plan = check.spend.plan or self._checks.terms.plan
        spend = check.spend._replace(allowances={plan: allowance}, seen=seen.recent)
        if is_quota and self._finder and self._finder.renewal:
            spend = spend._replace(plan=plan, renewal=self._finder.renewal, extras=seen.extras)
        is_foreign = seen.requests and seen.recent.spec != spend.spec.label
        if is_foreign and self._replaces_lost >= _RACES_FOR_A_REPLACE:
            # Instances with another policy keep the recent requests in their own form. This one
            # has been judged by them, and is counted without a place among them.
            quota_alone = {plan: Allowance(allowance.quota)}
            spend = spend._replace(spec=RecentSpec(), allowances=quota_alone, needs_carry=False)
        return spend if spend.apply(seen) else Replace(spend.key, check.spend.counted_in(prepared))
