"""Takes one request through the store: one write as a rule, a few more when something is stale."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tierline.accounts.book import PlanBook
from tierline.counting import stored_keys
from tierline.counting.counter import Amend, Counter, Swap, Write
from tierline.counting.tariff import Claim, Denial, Tariff, longest_denial
from tierline.errors import StoreContended
from tierline.identity.callers import Account, Caller
from tierline.metering.denials import RecentDenials
from tierline.policy.routes import Rule
from tierline.runtime.bounded import Bounded
from tierline.runtime.clock import MAX_SKEW
from tierline.stores import Store

Counters = dict[str, Counter]

_MAX_ROUNDS = 12
_CARRIED_CAPACITY = 4096


class Charge(NamedTuple):
    """One request. The token makes it safe to charge again after a lost reply."""

    rule: Rule
    caller: Caller
    address: Caller
    now: int
    token: str


class Tally(NamedTuple):
    claims: Sequence[Claim]
    counters: Mapping[str, Counter]  # after the request; the quota's is always among them
    denial: Denial | None = None


class Round(NamedTuple):
    seen: Counters  # as they are in the store, so far as is known
    tally: Tally | None = None  # the outcome, once there is one


class Meter:
    def __init__(self, tariff: Tariff, store: Store, plans: PlanBook) -> None:
        self._tariff = tariff
        self._store = store
        self._plans = plans
        self._denials = RecentDenials()
        self._carried: Bounded[bool] = Bounded(_CARRIED_CAPACITY)

    def recall_denial(self, charge: Charge) -> Tally | None:
        """A denial that needs no call to the store."""
        claims = self._claims(charge, charge.now)
        counters = self._denials.certain(claims)
        return Tally(claims, counters, longest_denial(claims, counters)) if counters else None

    def charge(self, charge: Charge, is_retry: bool = False) -> Tally:
        tally = self._settle(charge, is_retry)
        if tally.denial:
            self._denials.note(tally.counters, charge.now)
        for claim in tally.claims:
            if not tally.denial:
                self._denials.forget(claim.key)
            if claim.spend.needs_carry:
                self._carried.put(claim.key, True)
        return tally

    def amend(self, amendment: Amend) -> None:
        self._store.amend(amendment)
        self._denials.forget(amendment.slot.key)

    def _settle(self, charge: Charge, is_retry: bool) -> Tally:
        claims = self._claims(charge, charge.now)
        # A retry reads first too: a flood that gets its own writes throttled must still be denied.
        reads_first = is_retry or self._denials.likely(claims)
        seen, tally = Round({}) if reads_first else self._write_blind(claims)
        for _ in range(_MAX_ROUNDS):
            if tally:
                return tally
            seen = self._with_missing(claims, seen)
            if any(charge.token in counter.tokens for counter in seen.values()):
                return Tally(claims, seen)  # an earlier attempt landed, and its reply was lost
            if (later := _time_to_catch_up_to(claims, seen)) > claims[0].spend.at:
                claims = self._claims(charge, later)
            else:
                renewed = {claim.key: self._renewed(claim, seen[claim.key]) for claim in claims}
                seen, tally = self._conclude(claims, seen, renewed)
        raise StoreContended("a counter kept changing while it was being written")

    def _write_blind(self, claims: Sequence[Claim]) -> Round:
        claim, key = claims[0], claims[0].key
        is_lone_address = len(claims) == 1 and claim.spend.plan is not None
        if is_lone_address and claim.spend.needs_carry and not self._carried.get(key):
            previous = self._seal_previous(claim)
            if not previous.sealed:  # nobody has been here, so this period has no counter yet
                opened = Counter(history=previous.history, carried=True)
                return self._conclude(claims, {key: Counter()}, {key: opened})
        return self._write(claims, [claim.spend for claim in claims])

    def _renewed(self, claim: Claim, counter: Counter) -> Counter:
        """The counter as it should be before this request is judged. Not yet stored."""
        counter = counter._replace(sealed=False)  # if still sealed, the time zone has moved west
        if isinstance(claim.caller, Account) and claim.spend.plan_in(counter) is None:
            standing, until = self._plans.look_up(claim.caller.id, claim.spend.at)
            counter = counter._replace(plan=standing.plan.name, plan_until=until)
        if claim.spend.needs_carry and not counter.carried:
            history = counter.history if counter.requests else self._seal_previous(claim).history
            counter = counter._replace(history=history, carried=True)
        return counter

    def _conclude(self, claims: Sequence[Claim], seen: Counters, renewed: Counters) -> Round:
        """Stores what was renewed, along with the request if it fits.

        A webhook that came after a counter was read has raised its revision, so a lookup that
        began earlier cannot put the old plan back.
        """
        if (denial := longest_denial(claims, renewed)) is None:
            return self._write(claims, [_counting(claim, seen, renewed) for claim in claims])
        if renewed != seen:
            counter = renewed[claims[0].key]
            swap = Swap(claims[0].spend.slot, counter._replace(revision=counter.revision + 1))
            if not (written := self._store.write([swap])).applied:
                return Round(written.counters)
        return Round(renewed, Tally(claims, renewed, denial))

    def _write(self, claims: Sequence[Claim], writes: Sequence[Write]) -> Round:
        written = self._store.write(writes)
        if not written.applied:
            return Round(written.counters)
        counters = self._with_missing([c for c in claims if c.is_quota], written.counters)
        return Round(counters, Tally(claims, counters))

    def _seal_previous(self, claim: Claim) -> Counter:
        """The previous period's counter, closed so that a slow clock cannot add to it unseen."""
        slot = self._tariff.previous_slot(claim.caller, claim.spend.at)
        return self._store.amend(Amend(slot, stored_keys.new_token(), seal=True))

    def _with_missing(self, claims: Sequence[Claim], seen: Counters) -> Counters:
        missing = (claim for claim in claims if claim.key not in seen)
        return seen | {claim.key: self._store.read(claim.spend.slot) for claim in missing}

    def _claims(self, charge: Charge, at: int) -> list[Claim]:
        return self._tariff.claims(charge.rule, charge.caller, charge.address, at, charge.token)


def _counting(claim: Claim, seen: Counters, renewed: Counters) -> Write:
    """The spend itself where that will do, because it cannot lose a race."""
    spend = claim.spend
    if spend.apply(seen[claim.key]):
        return spend
    return Swap(spend.slot, spend.counted_in(renewed[claim.key]))


def _time_to_catch_up_to(claims: Sequence[Claim], seen: Counters) -> int:
    """The time that an instance with a faster clock has already moved these counters to."""
    moments = []
    for claim in claims:
        moments.append(seen[claim.key].history.not_before(claim.spend.recall))
        if seen[claim.key].sealed and claim.ends - claim.spend.at <= MAX_SKEW:
            moments.append(claim.ends)
    return max(moments)
