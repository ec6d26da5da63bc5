"""Where a caller stands: what their next request would find, and why. Looking uses up nothing."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from tierline.accounts import address_blocks
from tierline.accounts.changes import changes_of
from tierline.accounts.core import Core
from tierline.accounts.entitlements import DEFAULT, CurrentPlan
from tierline.accounts.explanations import PlanRecord, explained
from tierline.accounts.plans import Lookup
from tierline.accounts.record import AccountRecord
from tierline.counting import stored_keys
from tierline.counting.terms import Terms, in_seconds
from tierline.identity.callers import Account, Anonymous, Caller
from tierline.policy import ANON
from tierline.runtime.clock import SECOND

BY_ADDRESS = "addresses.plans"
CACHE = "cache"

_FOR_THE_OWNER_ALONE = ("source", "block_reason", "records", "changes", "lacking")


@dataclass(frozen=True, kw_only=True)
class QuotaUsage:
    """Times are epoch seconds. `limit` and `remaining` are None for an unlimited quota."""

    limit: int | None
    used: int
    remaining: int | None
    reset: int
    granted: int
    credits: int
    test_credits: int = 0  # how many payments in test mode have given; only with `explain`


@dataclass(frozen=True)
class RecordedChange:
    at: int
    by: str
    what: str
    reason: str
    is_block: bool = False


@dataclass(frozen=True, kw_only=True)
class Usage(QuotaUsage):
    """The main quota's figures, and all else that `tierline usage --json` prints."""

    caller: str
    plan: str
    source: str
    since: int | None
    until: int | None
    quotas: Mapping[str, QuotaUsage]
    blocked: bool
    blocked_until: int | None = None
    block_reason: str = ""
    seats: int | None = None
    own_limit: int | None = None
    ends: bool = False  # the plan stops at `until`, rather than renewing
    test_mode: bool = False  # no real money paid for the plan
    lacking: list[str] = field(default_factory=list)  # what it has that the policy does not
    records: list[PlanRecord] = field(default_factory=list)
    changes: list[RecordedChange] = field(default_factory=list)

    def as_json(self, *, for_the_caller: bool = False) -> dict[str, Any]:
        """The caller themselves is not shown sources, reasons or the record of changes."""
        hidden = _FOR_THE_OWNER_ALONE if for_the_caller else ()
        return {name: value for name, value in asdict(self).items() if name not in hidden}


class UsageReader:
    def __init__(self, core: Core) -> None:
        self._policy = core.policy
        self._limits = core.limits
        self._store = core.store
        self._plans = core.plans

    def usage(self, caller: Caller, now: int, explain: bool) -> Usage:
        """To `explain`, it always asks the outside plan source, and reads the record of changes."""
        quotas = (None, *self._policy.quota_names)
        lacking: list[str] = []
        test_credits: Mapping[str, int] = {}
        if isinstance(caller, Anonymous):
            terms = dict.fromkeys(quotas, Terms(caller.plan))
            source = DEFAULT if caller.plan == ANON else BY_ADDRESS
            current = CurrentPlan(self._policy.plans[caller.plan], source)
            ends, reason, records = self._address_blocked_until(caller, now), "", []
        else:
            lookup, in_force = self._look_up(caller, now, explain)
            terms = {quota: in_force.terms(quota, now) for quota in quotas}
            current, block = in_force.current, lookup.record.live_block(now)
            ends, reason = (block.until, block.reason) if block else (None, "")
            outside = self._plans.outside_source(lookup.record)
            records = explained(lookup, self._policy, outside, now) if explain else []
            if explain:
                lacking = self._plans.lacking(caller.name, lookup.record, now)
                test_credits = self._test_credits(lookup.record)
        figures = {quota: self._figures(caller, terms[quota], quota, now) for quota in quotas}
        for quota, each in figures.items():
            figures[quota] = replace(each, test_credits=test_credits.get(quota or "", 0))
        return Usage(
            **vars(figures.pop(None)),
            caller=caller.name,
            plan=current.plan.name,
            source=current.source,
            since=in_seconds(current.since),
            until=in_seconds(current.until),
            quotas={name: each for name, each in figures.items() if name},
            blocked=ends is not None,
            blocked_until=in_seconds(ends),
            block_reason=reason,
            seats=terms[None].seats,
            own_limit=current.limit,
            ends=current.ends,
            test_mode=current.test_mode,
            lacking=lacking,
            records=records,
            changes=self.changes(caller.name) if explain else [],
        )

    def changes(self, name: str) -> list[RecordedChange]:
        changes = changes_of(self._store, name)
        return [RecordedChange(c.at // SECOND, c.by, c.what, c.reason, c.is_block) for c in changes]

    def terms(self, caller: Caller, quota: str | None, now: int) -> Terms:
        if isinstance(caller, Anonymous):
            return Terms(caller.plan)
        return self._look_up(caller, now, always_asks=False)[1].terms(quota, now)

    def _look_up(self, account: Account, now: int, always_asks: bool) -> tuple[Lookup, Lookup]:
        """As the sources have it, and as it is in force, which a cached plan may make differ."""
        lookup = self._plans.as_deployed(self._plans.record(account), now)
        others = map(Terms, self._policy.user_plans if always_asks else ())
        cached = self._cached_plan(account, [lookup.terms(None, now), *others], now)
        if always_asks or not cached:
            lookup = self._plans.confirmed(account, lookup, now)
        if cached and cached.plan != lookup.current.plan:
            return lookup, lookup._replace(current=cached)
        return lookup, lookup

    def _cached_plan(self, account: Account, terms: list[Terms], now: int) -> CurrentPlan | None:
        """From the first of their counters that has one. Requests believe it, and ask nobody."""
        for key in dict.fromkeys(self._limits.quota_key(account, t, None, now) for t in terms):
            counter = self._store.read(key)
            if counter.terms_until > now and counter.plan in self._policy.user_plans:
                plan = self._policy.user_plans[counter.plan]
                return CurrentPlan(plan, CACHE, until=counter.terms_until)
        return None

    def _figures(self, caller: Caller, terms: Terms, quota: str | None, now: int) -> QuotaUsage:
        counter = self._store.read(self._limits.quota_key(caller, terms, quota, now))
        allowance = self._limits.allowance(terms, quota)
        credits = stored_keys.credits_key(caller.name, quota)
        return QuotaUsage(
            limit=allowance.limit(counter),
            used=counter.used,
            remaining=allowance.remaining(counter),
            reset=self._limits.period(terms, quota, now).end // SECOND,
            granted=counter.granted,
            credits=self._store.read(credits).balance if terms.credits else 0,
        )

    def _test_credits(self, record: AccountRecord) -> Mapping[str, int]:
        if not (record.payer and record.credits):
            return {}
        payer = self._store.load(stored_keys.payer_key(record.payer)).body
        return dict(payer.get("test_credits", {}))

    def _address_blocked_until(self, caller: Anonymous, now: int) -> int | None:
        if not self._policy.addresses.blocks:
            return None
        return address_blocks.blocked_until(address_blocks.load_blocks(self._store), caller, now)
