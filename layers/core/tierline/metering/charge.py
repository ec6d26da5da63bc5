"""One request's calls to the store: one write as a rule, a few more when something is stale."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tierline.accounts.plans import Plans
from tierline.counting.checks import Checks, Denial, LimitCheck
from tierline.counting.counter import Counter
from tierline.counting.history import History
from tierline.counting.limits import Limits, MeteredRequest
from tierline.counting.writes import Adjust, Renewal, Replace, Write, new_write_id
from tierline.errors import StoreContended
from tierline.identity.callers import Account
from tierline.runtime.clock import MAX_SKEW
from tierline.stores import Store

_MAX_ROUNDS = 12


class Outcome(NamedTuple):
    checks: Checks
    counters: Mapping[str, Counter]  # after the request; the quota's is always among them
    denial: Denial | None = None


class Charge:
    """Made for one request, and kept through its retries."""

    def __init__(self, request: MeteredRequest, limits: Limits, store: Store, plans: Plans) -> None:
        self.checks = limits.checks(request, request.now)
        self._request = request
        self._limits = limits
        self._store = store
        self._plans = plans
        self._at = request.now
        self._seen: dict[str, Counter] = {}  # as they are in the store, so far as is known
        self._renewal: Renewal | None = None
        self._has_tried = self._has_stored_with_denial = False

    def run(self, reads_first: bool, opens_period: bool) -> Outcome:
        # A retry reads first too: a flood that gets its own writes throttled must still be denied.
        reads_first, self._has_tried, self._seen = reads_first or self._has_tried, True, {}
        outcome = None if reads_first else self._write_blind(opens_period)
        for _ in range(_MAX_ROUNDS):
            if outcome := outcome or self._round():
                return outcome
        raise StoreContended("a counter kept changing while it was being written")

    def _write_blind(self, opens_period: bool) -> Outcome | None:
        if opens_period and (quota := self.checks.quota):
            history, is_first = self._take_over_history(quota)
            if is_first:  # so this period has no counter yet
                self._seen = {quota.name: Counter()}
                return self._conclude({quota.name: Counter(history=history, carried=True)})
        return self._write([check.spend for check in self.checks.all])

    def _round(self) -> Outcome | None:
        self._read_missing(self.checks.all)
        if any(self._request.write_id in counter.write_ids for counter in self._seen.values()):
            return Outcome(self.checks, self._seen)  # it landed, and the reply was lost
        while (later := self._latest_time_seen()) > self._at:
            self._at, self.checks = later, self._limits.checks(self._request, later)
            self._read_missing(self.checks.all)
        return self._conclude({check.name: self._prepared(check) for check in self.checks.all})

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
        caller = self._request.caller
        if isinstance(caller, Account) and check.spend.plan_in(counter) is None:
            counter = self._renew(caller, counter).terms.cached(counter)
        history = counter.history
        if check.spend.needs_carry and not counter.carried:
            history = history if history != History() else self._take_over_history(check)[0]
            counter = counter._replace(carried=True)
        return counter._replace(history=history.fitted_to(check.spend.spec, self._at))

    def _renew(self, account: Account, counter: Counter) -> Renewal:
        """An earlier round's lookup stands, unless the terms were dropped since.

        Release 1.0 drops them by writing 0, so a counter that holds 0 cannot tell.
        """
        known, mark = self._renewal, counter.plan_until
        if not (known and mark and known.replaces == mark and known.terms.until > self._at):
            known = self._renewal = Renewal(self._plans.terms(account, self._at), mark)
        return known

    def _conclude(self, prepared: Mapping[str, Counter]) -> Outcome | None:
        """Stores what was prepared, along with the request if it fits."""
        if (denial := self.checks.longest_denial(prepared)) is None:
            return self._write([self._counting(c, prepared[c.name]) for c in self.checks.all])
        news = [
            Replace(check.spend.key, counter._replace(revision=counter.revision + 1))
            for check in self.checks.all
            if (counter := prepared[check.name]) != self._seen[check.name]
            and (counter.revision or counter.plan or counter.carried)
        ]
        if news and not self._has_stored_with_denial:
            self._has_stored_with_denial = True  # the answer stands without, so one try is enough
            if self._write(news) is None:
                return None
        return Outcome(self.checks, prepared, denial)

    def _counting(self, check: LimitCheck, prepared: Counter) -> Write:
        """A spend where that will do, because it loses no race to a request or a refund."""
        seen, spend = self._seen[check.name], check.spend
        allowance = {spend.plan or prepared.plan or "": check.allowance_in(prepared)}
        spend = spend._replace(allowances=allowance, seen=seen.history)
        if prepared.plan_until != seen.plan_until and seen.plan_until:
            spend = spend._replace(plan=prepared.plan, renewal=self._renewal)
        return spend if spend.apply(seen) else Replace(spend.key, spend.counted_in(prepared))

    def _write(self, writes: Sequence[Write]) -> Outcome | None:
        applied, self._seen = self._store.write(writes)
        if not applied:
            return None
        self._read_missing([self.checks.quota] if self.checks.quota else [])
        return Outcome(self.checks, self._seen)

    def _take_over_history(self, check: LimitCheck) -> tuple[History, bool]:
        """An earlier period's, and whether nobody had asked for it before.

        Its counter is sealed, so that a slow clock cannot add to it unseen. A day of 23 hours
        with no request in it leaves a day-long burst reaching into the day before.
        """
        reach, is_first = self._at - check.spend.spec.longest_window, True
        for key in self._limits.keys_back_to(reach, self._request.caller, self._at):
            applied, counters = self._store.write([Adjust(key, new_write_id(), seal=True)])
            history, is_first = counters[key.name].history, is_first and applied
            if history != History():
                break
        return history.fitted_to(check.spend.spec, self._at), is_first

    def _read_missing(self, checks: Sequence[LimitCheck]) -> None:
        for check in checks:
            if check.name not in self._seen:
                self._seen[check.name] = self._store.read(check.spend.key)
