"""Every account that has a record, or use in its present period, and where each stands."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tierline.accounts.core import Core
from tierline.accounts.record import AccountRecord, name_in, record_from
from tierline.counting import stored_keys
from tierline.counting.counter import Counter
from tierline.counting.terms import FOREVER, in_seconds
from tierline.identity.callers import ORG, USER
from tierline.stores import Document

_NO_USE = Counter()


@dataclass(frozen=True)
class AccountLine:
    """The figures are the main quota's. `until` is in epoch seconds."""

    caller: str
    plan: str
    source: str
    until: int | None
    limit: int | None
    used: int
    credits: int
    blocked: bool
    test_mode: bool = field(default=False, repr=False)
    lacking: tuple[str, ...] = field(default=(), repr=False)  # what it names that the policy lacks

    def is_near(self, percent: float) -> bool:
        """A limit of 0 is always used up."""
        return self.limit is not None and self.used * 100 >= percent * self.limit


def all_accounts(core: Core, now: int) -> Iterator[AccountLine]:
    """It asks no outside plan source, and goes by that one's last answer."""
    counters = _accounts_counters(core, now)
    without_a_record = {stored_keys.caller_in(name) for name, c in counters.items() if c.requests}
    testers = _payers_with_test_credits(core, now)
    seen: set[str] = set()
    for page in core.store.records([stored_keys.plan_key("")], now):
        for key, document, expires in page:
            stored = key.removeprefix(stored_keys.plan_key(""))
            if isinstance(document, Document) and stored not in seen and (expires or FOREVER) > now:
                seen.add(stored)
                caller = name_in(document.body) or stored_keys.Shortened(stored)
                line = _line(core, caller, record := record_from(document.body), counters, now)
                yield replace(line, test_mode=True) if record.payer in testers else line
    blank = core.plans.as_deployed(AccountRecord(), now)
    periods = {
        q: core.limits.period(blank.terms(q, now), q, now) for q in (None, *core.policy.quota_names)
    }
    present = [stored_keys.quota_prefix(period, quota) for quota, period in periods.items()]
    for stored in without_a_record - seen:
        if any(counters.get(prefix + stored, _NO_USE).requests for prefix in present):
            yield _line(core, stored_keys.Shortened(stored), blank.record, counters, now)


def _accounts_counters(core: Core, now: int) -> dict[str, Counter]:
    """Those that may be of a present period, and credits, with their figures alone."""
    policy = core.policy
    kinds = {plan.period for plan in policy.user_plans.values()}
    prefixes = [stored_keys.quota_prefix(policy.calendar.period_at(kind, now)) for kind in kinds]
    prefixes += [stored_keys.quota_prefix(None)] if policy.has_billing_months else []
    prefixes += [stored_keys.NAMED_QUOTAS] if policy.quota_names else []
    return {
        name: Counter(*counter[:3])
        for page in core.store.scan([*prefixes, stored_keys.CREDITS])
        for name, counter in page
        if stored_keys.caller_in(name).startswith((USER, ORG))
    }


def _payers_with_test_credits(core: Core, now: int) -> set[str]:
    prefix = stored_keys.payer_key("")
    return {
        key.removeprefix(prefix)
        for page in (core.store.records([prefix], now) if core.policy.packs else ())
        for key, payer, _ in page
        if isinstance(payer, Document) and any(payer.body.get("test_credits", {}).values())
    }


def _line(
    core: Core, caller: str, record: AccountRecord, counters: dict[str, Counter], now: int
) -> AccountLine:
    lookup = core.plans.as_deployed(record, now)
    terms, current = lookup.terms(None, now), lookup.current
    key = stored_keys.quota_key(core.limits.period(terms, None, now), caller, now)
    counter = counters.get(key.name, _NO_USE)
    return AccountLine(
        caller=caller,
        plan=current.plan.name,
        source=current.source,
        until=in_seconds(current.until),
        limit=core.limits.allowance(terms, None).limit(counter),
        used=counter.used,
        credits=counters.get(stored_keys.credits_key(caller, None).name, _NO_USE).balance,
        blocked=terms.blocked_until is not None,
        test_mode=current.test_mode,
        lacking=tuple(core.plans.lacking(caller, record, now)),
    )
