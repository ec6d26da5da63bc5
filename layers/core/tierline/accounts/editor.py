"""Changes an account's record, so that the very next request on every instance sees it."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

from tierline.accounts.changes import Change, Commit, commit
from tierline.accounts.core import Core
from tierline.accounts.entitlements import PACKS, Entitlement, billing_dates, gives_more, with_event
from tierline.accounts.keeping import LASTING, URGENT
from tierline.accounts.record import AccountRecord, body_of, record_from
from tierline.counting import stored_keys
from tierline.counting.counter import CounterKey
from tierline.counting.terms import Terms
from tierline.counting.writes import Adjust, new_write_id
from tierline.identity.callers import Account
from tierline.policy import FREE
from tierline.policy.periods import GRACE
from tierline.runtime.clock import MAX_SKEW
from tierline.stores import Save, Step


class Edit(NamedTuple):
    record: AccountRecord
    what: str  # for the record of changes
    writes: Sequence[Step] = ()  # that land in the same step
    takes_away: bool = False  # and gives nothing, whatever its writes


class Editor:
    """Every method is safe to repeat with the same `Change`."""

    def __init__(self, core: Core) -> None:
        self.policy = core.policy
        self.store = core.store
        self.plans = core.plans
        self._limits = core.limits

    def edit(
        self, account: Account, change: Change, editing: Callable[[AccountRecord], Edit | None]
    ) -> tuple[AccountRecord, AccountRecord]:
        """Returns the record before and after."""
        key = stored_keys.plan_key(account.name)
        versions: list[AccountRecord] = []

        def prepare() -> Commit | None:
            stored = self.store.load(key)
            before = record_from(stored.body)
            edit = editing(before)
            if edit is None or (edit.record == before and not edit.writes):
                versions[:] = before, before
                return None
            after = self._with_former_anchors(before, edit.record, change.at)
            versions[:] = before, after
            expiry = after.expiry(change.at)
            body = body_of(after, stored.body, account.name)
            save = Save.over(key, stored, body, expiry)
            is_urgent = edit.takes_away or _only_takes_away(before, edit, change.at)
            return Commit(edit.what, [save, *edit.writes], expiry, URGENT if is_urgent else LASTING)

        commit(self.store, account.name, change, prepare)
        before, after = versions or [self.plans.record(account)] * 2
        # Also when nothing changed: an earlier attempt may have failed between the two steps.
        # That one left a record. Without any, a counter would only store a forgotten name again.
        if before != after or self.store.load(key).revision:
            self.drop_terms(account, change.at, after)
        self.store.persist()
        return before, after

    def record_event(
        self, account: Account, source: str, entitlement: Entitlement, change: Change
    ) -> bool:
        """Stores it, unless the source has given a later one. True if that is an upgrade."""

        def editing(record: AccountRecord) -> Edit:
            merged = with_event(record.entitlements, source, entitlement, self.policy, change.at)
            best = entitlement.may_count(change.at) and entitlement.best_plan(self.policy)
            what = f"{source} gave {f'the plan {best.plan.name}' if best else 'no plan'}"
            is_gift = gives_more(
                entitlement, record.entitlements.get(source), self.policy, change.at
            )
            return Edit(record._replace(entitlements=merged), what, takes_away=not is_gift)

        records = self.edit(account, change, editing)
        before, after = (self.plans.last_known(each, change.at).current for each in records)
        return after.size > before.size

    def drop_terms(self, account: Account, now: int, record: AccountRecord | None = None) -> None:
        """From every counter that could hold them. Given the record, a report sees it at once."""
        lookup = record and self.plans.as_deployed(record, now)
        for quota in (None, *self.policy.quota_names):
            terms = lookup.terms(quota, now) if lookup else None
            own = terms and self._limits.quota_key(account, terms, quota, now).name
            for key in self.counters_of(account, quota, now, record):
                drop = Adjust(key, new_write_id(), drop_terms=True)
                if key.name == own:
                    drop = drop._replace(shows=terms)
                self.store.write([drop._replace(leaves=own not in (None, key.name))])

    def counters_of(
        self, account: Account, quota: str | None, now: int, record: AccountRecord | None
    ) -> list[CounterKey]:
        """Under any plan and billing date; near the end of a period, on both sides of it."""
        plans = self.policy.user_plans.values()
        candidates = [Terms(plan.name) for plan in plans]
        lingering: list[tuple[Terms, int]] = []
        if self.policy.has_billing_months:
            record = record or self.plans.record(account)
            anchors = billing_dates(record.entitlements, self.policy)
            anchors |= {anchor for anchor, _ in record.former_anchors}
            candidates += (Terms(plan.name, anchor=date) for plan, date in product(plans, anchors))
            entries = record.entitlements.items()
            if record.former_anchors or any(e.spans or s.startswith(PACKS) for s, e in entries):
                # The last month that was paid for goes on, through an overrun and then grace.
                monthly = (plan.name for plan in plans if plan.quota_named(quota).period == "month")
                billed = (Terms(name, anchor=date) for name, date in product(monthly, anchors))
                lingering += ((terms, now - 2 * GRACE - MAX_SKEW) for terms in billed)
        pairs = [*product(candidates, [now - MAX_SKEW, now + MAX_SKEW]), *lingering]
        keys = (self._limits.quota_key(account, terms, quota, moment) for terms, moment in pairs)
        return list({key.name: key for key in keys}.values())

    def _with_former_anchors(
        self, before: AccountRecord, after: AccountRecord, now: int
    ) -> AccountRecord:
        """Their months may cache the old terms, and a repeated change has to find them too."""
        lately = now - self.policy.plan_source.cache - MAX_SKEW
        former = {anchor: at for anchor, at in before.former_anchors if at > lately}
        old, new = (billing_dates(each.entitlements, self.policy) for each in (before, after))
        former |= dict.fromkeys(old - new, now)
        return after._replace(former_anchors=tuple(sorted(former.items())))


def _only_takes_away(before: AccountRecord, edit: Edit, now: int) -> bool:
    """As revoking, blocking, ending a plan and forgetting do."""
    after = edit.record
    gives_a_plan = any(
        each.may_count(now) and each.plan != FREE and each != before.entitlements.get(source)
        for source, each in after.entitlements.items()
    )
    unblocks = before.live_block(now) and not after.block
    return not (gives_a_plan or unblocks or edit.writes)
