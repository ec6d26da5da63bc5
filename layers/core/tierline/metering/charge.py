"""One request's calls to the store: one write as a rule, a few more when something is stale."""

from collections.abc import Mapping, Sequence

from tierline.counting import stored_keys
from tierline.counting.checks import Denial, LimitCheck
from tierline.counting.counter import Allowance, Counter
from tierline.counting.history import History, HistorySpec
from tierline.counting.limits import Limits, MeteredRequest
from tierline.counting.terms import Terms
from tierline.counting.writes import Adjust, Replace, Write, new_write_id
from tierline.errors import StoreContended
from tierline.metering.credit_payment import CreditPayment
from tierline.metering.outcome import Hint, Outcome
from tierline.metering.terms_finder import TermsFinder
from tierline.runtime.clock import MAX_SKEW
from tierline.stores import Store

_MAX_ROUNDS = 12
_RACES_FOR_A_REPLACE = 2


class Charge:
    """Made for one request, and kept through its retries."""

    def __init__(
        self,
        request: MeteredRequest,
        hint: Hint,
        limits: Limits,
        store: Store,
        finder: TermsFinder | None,  # None where no account's quota is involved
    ) -> None:
        self._request = request
        self._hint = hint
        self._limits = limits
        self._store = store
        self._finder = finder
        self._terms, self._at = hint.terms, request.now
        self._seen: dict[str, Counter] = {}  # as they are in the store, so far as is known
        self._payment: CreditPayment | None = None
        self._has_tried = self._has_landed = self._has_stored_with_denial = False
        self._replaces_lost = 0

        self.checks = limits.checks(request, self._terms, self._at)
        self._from_credits = 0
        quota, left = self.checks.quota, hint.remaining
        if quota and hint.terms.credits and hint.counter == quota.name and left is not None:
            self._from_credits = max(0, request.rule.cost - left)
            self.checks = self.checks.with_credits(self._from_credits)

    def run(self, reads_first: bool, opens_period: bool) -> Outcome:
        if self._has_landed:  # and a read after it failed
            return self._with_credits(self._counted())
        # A retry reads first too: a flood that gets its own writes throttled must still be denied.
        reads_first, self._has_tried, self._seen = reads_first or self._has_tried, True, {}
        outcome = None if reads_first else self._write_blind(opens_period)
        for _ in range(_MAX_ROUNDS):
            if outcome := outcome or self._round():
                return self._with_credits(outcome)
        raise StoreContended("a counter kept changing while it was being written")

    @property
    def has_touched_credits(self) -> bool:
        return self._payment is not None

    def give_credits_back(self) -> None:
        self._hold_credits(0)

    def _write_blind(self, opens_period: bool = False) -> Outcome | None:
        if self._terms.blocked_until or (
            self._finder and not self._finder.vouches_for_key(self._terms)
        ):
            return None
        if opens_period and (quota := self.checks.quota):
            history, is_first = self._take_over_history(quota)
            if is_first:  # so this period has no counter yet
                self._seen = {quota.name: Counter()}
                return self._conclude({quota.name: Counter(history=history, carried=True)})
        if not self._hold_credits(self._from_credits):
            return None
        return self._write([check.spend for check in self.checks.all])

    def _round(self) -> Outcome | None:
        self._read_missing(self.checks.all)
        if any(self._request.write_id in counter.write_ids for counter in self._seen.values()):
            return self._counted()  # it landed, and the reply was lost
        self._rebuild_checks()
        while (later := self._latest_time_seen()) > self._at:
            self._at = later
            self._rebuild_checks()
            self._read_missing(self.checks.all)
        if self._finder and (quota := self.checks.quota):
            self._terms = self._finder.find(quota.name, self._seen[quota.name], self._at)
            self._rebuild_checks()
            if self.checks.all[0].name != quota.name:  # the account's period is another
                self._seen = {}
                return self._write_blind()
        return self._conclude({check.name: self._prepared(check) for check in self.checks.all})

    def _rebuild_checks(self) -> None:
        self.checks = self._limits.checks(self._request, self._terms, self._at)
        self._from_credits = 0

    def _latest_time_seen(self) -> int:
        """Others may have moved the counters on, by a faster clock or while this one waited."""
        moments: list[int] = []
        for check in self.checks.all:
            counter = self._seen[check.name]
            if (newest := max(counter.history.stamps, default=0)) > self._at:
                moments += [newest, self._request.clock()]  # or it would be overtaken again
            if counter.sealed:
                moments.append(check.ends)
        return max((at for at in moments if at <= self._at + MAX_SKEW), default=0)

    def _prepared(self, check: LimitCheck) -> Counter:
        """The counter as it should be before this request is judged. Not yet stored."""
        counter = self._seen[check.name]._replace(sealed=False)  # if so, the time zone moved west
        if self._finder and check is self.checks.quota:
            counter = self._terms.cached(counter)
        history = counter.history
        if check.spend.needs_carry and not counter.carried:
            history = history if history != History() else self._take_over_history(check)[0]
            counter = counter._replace(carried=True)
        return counter._replace(history=history.fitted_to(check.spend.spec, self._at))

    def _conclude(self, prepared: Mapping[str, Counter]) -> Outcome | None:
        """Stores what was prepared, along with the request if it fits."""
        if (denial := self._denial(prepared)) is None:
            return self._count(prepared)
        news = [
            Replace(check.spend.key, counter._replace(revision=counter.revision + 1))
            for check in self.checks.all
            if (counter := prepared[check.name]) != self._seen[check.name]
            and (counter.revision or counter.plan or counter.carried)
        ]
        if news and not self._has_stored_with_denial:
            self._has_stored_with_denial = True  # the answer stands without, so one try is enough
            applied, self._seen = self._store.write(news)
            if not applied:
                return None
        self._hold_credits(0)
        return Outcome(self.checks, prepared, self._terms, denial)

    def _denial(self, prepared: Mapping[str, Counter]) -> Denial | None:
        """Where there is none, the credits that the request needs have been taken."""
        if self._terms.blocked_until:
            return Denial(self._terms.blocked_until, "blocked")
        quota, shortfall = self.checks.quota, 0
        if quota and self._terms.credits:
            left = quota.allowance_in(prepared[quota.name]).remaining(prepared[quota.name])
            shortfall = 0 if left is None else max(0, quota.spend.cost - left)
        paying = self.checks.with_credits(shortfall)
        if denial := paying.longest_denial(prepared):
            if shortfall:
                self._credits().look()
            if not shortfall or self._credits().may_cover(shortfall):
                return denial
        elif self._hold_credits(shortfall):
            self.checks = paying
            return None
        return self.checks.longest_denial(prepared)

    def _count(self, prepared: Mapping[str, Counter]) -> Outcome | None:
        writes = [self._counting(check, prepared[check.name]) for check in self.checks.all]
        outcome = self._write(writes)
        if outcome is None and any(isinstance(write, Replace) for write in writes):
            self._replaces_lost += 1
            quota = self.checks.quota
            seen = self._seen.get(quota.name) if quota else None
            if self._finder and quota and seen and seen.revision and not seen.plan_until:
                # Until it holds a mark, any write at all would beat the renewal.
                mark = Adjust(quota.spend.key, new_write_id(), drop_terms=True)
                self._seen |= self._store.write([mark]).counters
        return outcome

    def _counting(self, check: LimitCheck, prepared: Counter) -> Write:
        """A spend where that will do, because it loses no race to a request or a refund."""
        seen, spend, allowance = self._seen[check.name], check.spend, check.allowance_in(prepared)
        plan = spend.plan or self._terms.plan
        spend = spend._replace(allowances={plan: allowance}, seen=seen.history)
        renewal = self._finder.renewal if self._finder and check is self.checks.quota else None
        if renewal and renewal.replaces:
            spend = spend._replace(plan=plan, renewal=renewal, extras=seen.extras)
        is_foreign = seen.requests and seen.history.spec != spend.spec.label
        if is_foreign and self._replaces_lost >= _RACES_FOR_A_REPLACE:
            # Instances of another release or policy keep the history in their own form. This
            # request has been judged by it, and is counted without a place in it.
            spend = spend._replace(
                spec=HistorySpec(), allowances={plan: Allowance(allowance.quota)}
            )
            spend = spend._replace(needs_carry=False)
        return spend if spend.apply(seen) else Replace(spend.key, check.spend.counted_in(prepared))

    def _write(self, writes: Sequence[Write]) -> Outcome | None:
        applied, self._seen = self._store.write(writes)
        return self._counted() if applied else None

    def _counted(self) -> Outcome:
        """A blind write is made for several plans at once, and its counter says which it was."""
        terms, quota, self._has_landed = self._terms, self.checks.quota, True
        self._read_missing([quota] if quota else [])
        if quota and (counter := self._seen[quota.name]).plan in quota.spend.allowances:
            terms = terms._replace(plan=counter.plan or terms.plan, until=counter.plan_until)
            have_changed = (counter.extras or "") != quota.spend.extras  # an address has none
            if have_changed and (later := Terms.last_in(counter)):
                terms = terms._replace(limit=later.limit, seats=later.seats)
        return Outcome(self.checks, self._seen, terms)

    def _take_over_history(self, check: LimitCheck) -> tuple[History, bool]:
        """An earlier period's, and whether nobody had asked for it before.

        Its counter is sealed, so that a slow clock cannot add to it unseen. A day of 23 hours
        with no request in it leaves a day-long burst reaching into the day before.
        """
        reach, is_first = self._at - check.spend.spec.longest_window, True
        for key in self._limits.keys_back_to(reach, self._request, self._terms, self._at):
            applied, counters = self._store.write([Adjust(key, new_write_id(), seal=True)])
            history, is_first = counters[key.name].history, is_first and applied
            if history != History():
                break
        return history.fitted_to(check.spend.spec, self._at), is_first

    def _read_missing(self, checks: Sequence[LimitCheck]) -> None:
        for check in checks:
            if check.name not in self._seen:
                self._seen[check.name] = self._store.read(check.spend.key)

    def _credits(self) -> CreditPayment:
        key = stored_keys.credits_key(self._request.caller.name, self._request.rule.quota)
        self._payment = self._payment or CreditPayment(
            self._store, key, self._hint.credits, self._at
        )
        return self._payment

    def _hold_credits(self, units: int) -> bool:
        return self._credits().hold(units) if units or self._payment else True

    def _with_credits(self, outcome: Outcome) -> Outcome:
        """An empty balance is not read again until the terms say that it may have changed."""
        if not (outcome.terms.credits and outcome.checks.quota):
            return outcome
        payment, known = self._credits(), self._hint.credits
        if not (known and known.balance <= 0 and outcome.terms == self._hint.terms):
            payment.look()
        return outcome._replace(credits=payment.credits, paid_by_credits=payment.held)
