"""Looks an account's terms up: in its record, and in the outside plan source if there is one."""

import logging
from typing import NamedTuple

from tierline.accounts.entitlements import (
    HAND,
    CurrentPlan,
    Entitlement,
    current_plan,
    lacking_plans,
    next_edge,
)
from tierline.accounts.record import AccountRecord, Json, body_of, record_from
from tierline.accounts.sources import PlanSource, source_id
from tierline.counting import stored_keys
from tierline.counting.terms import FOREVER, Terms
from tierline.errors import RemoteError, RemoteUnavailable
from tierline.identity.callers import Account
from tierline.policy import FREE, Policy
from tierline.policy.model import SourceKind
from tierline.runtime.breaker import Breaker
from tierline.runtime.clock import SECOND
from tierline.stores import Store, update_document

log = logging.getLogger("tierline")

_CACHE_WHILE_DOWN = 30 * SECOND
_STRANDED = (
    "The quota {} is not in the policy, so its {:,} credits cannot be used. "
    "Add it again: to rename a quota, give it a label."
)


class Lookup(NamedTuple):
    record: AccountRecord
    current: CurrentPlan
    fresh_until: int
    source_problem: str = ""  # why the outside source's answer is of no use

    def terms(self, quota: str | None, now: int) -> Terms:
        record, current, block = self.record, self.current, self.record.live_block(now)
        return Terms(
            plan=current.plan.name,
            until=min(
                self.fresh_until, current.until or FOREVER, block.until if block else FOREVER
            ),
            limit=current.limit if quota is None else None,
            seats=current.seats if current.plan.per_seat else None,
            anchor=current.anchor or (0 if current.plan.renews == "billing" else None),
            paid_until=current.paid_until,
            blocked_until=block.until if block else None,
            keys=record.keys_revision,
            credits=record.credits.get(quota or ""),
        )


class Plans:
    def __init__(self, policy: Policy, store: Store, source: PlanSource | None = None) -> None:
        self._policy = policy
        self._store = store
        self._source = source
        self._source_breaker = Breaker(failures_to_open=3)

    @property
    def source_kind(self) -> SourceKind:
        return self._source.name if self._source else self._policy.plan_source.kind

    def record(self, account: Account) -> AccountRecord:
        return record_from(self._store.load(stored_keys.plan_key(account.name)).body)

    def last_known(self, record: AccountRecord, now: int) -> Lookup:
        """Without asking the outside source."""
        return self._lookup(record, self._source.name if self._source else None, now)

    def as_deployed(self, record: AccountRecord, now: int) -> Lookup:
        """Likewise, for a command or a webhook, which may lack the deployment's source."""
        return self._lookup(record, self.outside_source(record), now)

    def outside_source(self, record: AccountRecord) -> str | None:
        if self.source_kind != "builtin":
            return self.source_kind
        return "plan_for" if "plan_for" in record.entitlements else None  # so the app has one

    def lacking(self, name: str, record: AccountRecord, now: int) -> list[str]:
        """A sentence for each live plan, and each quota with credits, that the policy lacks."""
        problems = lacking_plans(record.entitlements, self._policy, now)
        for quota in record.credits:
            if quota and quota not in self._policy.quota_names:
                balance = self._store.read(stored_keys.credits_key(name, quota)).balance
                problems += [_STRANDED.format(quota, balance)] * (balance > 0)
        return problems

    def confirmed(self, account: Account, known: Lookup, now: int) -> Lookup:
        """The same, once the outside source has had its say."""
        for problem in self.lacking(account.name, known.record, now):
            log.error("%r: %s", account.name, problem)
        if not self._source or known.current.source == HAND:
            return known
        if isinstance(account.name, stored_keys.Shortened):  # the source knows only whole ids
            return known
        try:
            name = self._ask(self._source, account, now)
        except RemoteError as error:
            log.warning("The plan source is down, so the last known plan holds: %s", error)
            problem = f"It is down, so the last known plan holds: {error}."
            fresh_until = min(known.fresh_until, now + _CACHE_WHILE_DOWN)
            return known._replace(fresh_until=fresh_until, source_problem=problem)
        problem = ""
        if name and name not in self._policy.user_plans:
            problem, name = f"It names {name!r:.40}, which the policy lacks. Add that plan.", None
            log.warning("The plan source gave no plan. %s", problem)
        record = self._keep_answer(self._source.name, account, known.record, name, now)
        return self.last_known(record, now)._replace(source_problem=problem)

    def _lookup(self, record: AccountRecord, outside: str | None, now: int) -> Lookup:
        current = current_plan(record.entitlements, self._policy, now, outside)
        fresh_until = min(now + self._policy.plan_source.cache, next_edge(record.entitlements, now))
        return Lookup(record, current, int(fresh_until))

    def _ask(self, source: PlanSource, account: Account, now: int) -> str | None:
        if not self._source_breaker.admits(now):
            raise RemoteError("it failed a moment ago")
        try:
            name = source.plan_of(source_id(account, self._policy), now)
        except RemoteUnavailable:  # not a 404: one odd user must not hold up another's payment
            self._source_breaker.failed(now)
            raise
        self._source_breaker.succeeded()
        return name

    def _keep_answer(
        self, source: str, account: Account, known: AccountRecord, name: str | None, now: int
    ) -> AccountRecord:
        """As the last known plan, when it is news."""
        name = None if name == FREE else name
        last = known.entitlements.get(source)
        if name == (last.plan if last else None):
            return known

        def with_answer(record: AccountRecord) -> AccountRecord:
            others = {n: each for n, each in record.entitlements.items() if n != source}
            answer = {source: Entitlement(now, name)} if name else {}
            return record._replace(entitlements=others | answer)

        def changed(body: Json) -> Json:
            return body_of(with_answer(record_from(body)), body, account.name)

        _, after = update_document(self._store, stored_keys.plan_key(account.name), changed)
        return record_from(after)
