"""`limiter.accounts`: the one API behind the commands, the console and an owner's own code."""

import logging
import math
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import TypeVar

from tierline.accounts import address_blocks, arguments, payers, purchases
from tierline.accounts.api_keys import ApiKeys, KeyInfo, NewKey
from tierline.accounts.changes import Change, Commit, Marker, commit
from tierline.accounts.core import Core
from tierline.accounts.credits import change_credits
from tierline.accounts.editor import Edit, Editor
from tierline.accounts.entitlements import HAND, MAX_SEATS, Entitlement, given_by_hand
from tierline.accounts.forgetting import forget
from tierline.accounts.keeping import PASSING
from tierline.accounts.listing import AccountLine, all_accounts
from tierline.accounts.news import PaymentNews
from tierline.accounts.record import AccountRecord, Block
from tierline.accounts.usage import RecordedChange, Usage, UsageReader
from tierline.counting.terms import FOREVER, in_seconds
from tierline.counting.writes import Adjust, new_write_id
from tierline.errors import InputError, PolicyError
from tierline.history.reading import HistoryRow, StatementLine
from tierline.identity.api_keys import new_key
from tierline.identity.callers import ADDRESS, Account
from tierline.policy.rates import MAX_DURATION
from tierline.reporting.archive import Archive
from tierline.runtime.clock import Expiry, local_time, millis

T = TypeVar("T")

log = logging.getLogger("tierline")

APP = "app"  # who made a change, unless the call says


class Accounts:
    """A caller is `user:<id>`, `org:<id>` or `ip:<address>`, and times are aware datetimes.

    Each change is recorded with `by` and `reason`. A wrong argument raises InputError and changes
    nothing. After a StoreError the change may have been made. The call can be made again, but a
    grant, a new key, or credits without an `id` would then count twice.
    """

    def __init__(self, core: Core, marker: Marker | None = None) -> None:
        self._marker = marker
        self._policy = core.policy
        self._limits = core.limits
        self._store = core.store
        self._retries = core.retries
        self._scanning = core.retries._replace(patience=math.inf)  # a fault may come minutes in
        self._core = core
        self._clock = core.now
        self._editor = Editor(core)
        self._keys = ApiKeys(self._editor)
        self._reader = UsageReader(core)

    def usage(self, caller: str, *, explain: bool = True) -> Usage:
        """Without `explain` it is cheaper, and has no `records` or `changes`."""
        who, now = arguments.caller(caller, self._policy), self._clock()
        return self._retries.run(lambda: self._reader.usage(who, now, explain))

    def changes(self, caller: str) -> list[RecordedChange]:
        """Newest first, as in `usage`. `caller` may also be `ip:<range>`."""
        name = arguments.name_of(caller, self._policy)
        return self._retries.run(lambda: self._reader.changes(name))

    def set_plan(
        self,
        caller: str,
        plan: str,
        until: datetime | None = None,
        limit: int | None = None,
        seats: int | None = None,
        *,
        by: str = APP,
        reason: str = "",
    ) -> None:
        """A plan that outranks every other source. `limit` replaces its main quota.

        It keeps the month that is in force, and the seats unless `seats` is given.
        """
        account = self._account(caller, "be given a plan. For an address, use addresses.plans")
        plan, change = arguments.plan(plan, self._policy), self._change(by, reason)
        ends = arguments.future(until, "until", change.at)
        limit = None if limit is None else arguments.units(limit, "limit")
        seats = None if seats is None else arguments.units(seats, "seats", 1, MAX_SEATS)
        if seats and not self._policy.plans[plan].per_seat:
            raise InputError(f"The plan {plan} has no seats. Give it per_seat = true, or a limit.")

        def editing(record: AccountRecord) -> Edit:
            in_force = self._editor.plans.as_deployed(record, change.at).current
            given = Entitlement(change.at, plan, until=ends, limit=limit)
            given = given_by_hand(given, seats, in_force, self._policy)
            what = f"set the plan {plan}" + ("" if limit is None else f" with a limit of {limit:,}")
            what += f" for {seats:,} seats" if seats else ""
            what += f" until {local_time(ends, self._policy.calendar.zone)}" if ends else ""
            return Edit(record._replace(entitlements={**record.entitlements, HAND: given}), what)

        self._edit(account, change, editing)

    def clear_plan(self, caller: str, *, by: str = APP, reason: str = "") -> None:
        def editing(record: AccountRecord) -> Edit:
            others = {name: each for name, each in record.entitlements.items() if name != HAND}
            return Edit(record._replace(entitlements=others), "cleared the plan given by hand")

        self._edit(self._account(caller, "be given a plan"), self._change(by, reason), editing)

    def grant(
        self, caller: str, units: int, quota: str | None = None, *, by: str = APP, reason: str = ""
    ) -> None:
        """Adds units to this period alone."""
        units = arguments.units(units, "units", least=1)
        self._adjust(caller, quota, self._change(by, reason), f"granted {units:,}", units, False)

    def reset(
        self, caller: str, quota: str | None = None, *, by: str = APP, reason: str = ""
    ) -> None:
        """Clears this period's use. Grants stay."""
        self._adjust(caller, quota, self._change(by, reason), "reset the use", 0, True)

    def add_credits(
        self,
        caller: str,
        units: int,
        id: str | None = None,
        quota: str | None = None,
        *,
        by: str = APP,
        reason: str = "",
    ) -> bool:
        """With an `id`, such as an order's number, it counts once: a repeat returns False."""
        change = self._change(by, reason)
        return self._credit(caller, arguments.units(units, "units"), id, quota, change)

    def remove_credits(
        self,
        caller: str,
        units: int,
        id: str | None = None,
        quota: str | None = None,
        *,
        by: str = APP,
        reason: str = "",
    ) -> bool:
        """Removing more than there are leaves a debt. An `id` works as in `add_credits`."""
        change = self._change(by, reason)
        return self._credit(caller, -arguments.units(units, "units"), id, quota, change)

    def add_pack(
        self, caller: str, pack: str, id: str, quantity: int = 1, *, by: str = APP, reason: str = ""
    ) -> bool:
        """Records a payment, which counts once. `id` is unique among all accounts."""
        news = purchases.pack_added(self._account(caller, "buy a pack"), pack, id, quantity)
        try:
            return self._purchase(news, self._change(by, reason))
        except PolicyError:
            known = ", ".join(self._policy.packs) or "none"
            raise InputError(f"{pack!r:.80} is not a pack. The policy has: {known}.") from None

    def return_pack(self, id: str, *, by: str = APP, reason: str = "") -> bool:
        """Undoes the payment for good, even if `add_pack` has yet to record it."""
        return self._purchase(purchases.pack_returned(id), self._change(by, reason))

    def reference(self, caller: str, item: str | None = None) -> str:
        """Text for a checkout that stands for the account, and for a plan or a pack if named."""
        account, item = self._account(caller, "pay"), arguments.item(item, self._policy)
        return self._retries.run(lambda: payers.make_reference(self._store, account, item))

    def create_key(
        self,
        caller: str,
        name: str | None = "",
        until: datetime | None = None,
        *,
        by: str = APP,
        reason: str = "",
    ) -> NewKey:
        account, change = self._account(caller, "have keys"), self._change(by, reason)
        label = arguments.words(name, "name", arguments.MAX_NAME)
        ends, secret = arguments.future(until, "until", change.at), self._new_secret()
        return self._retries.run(lambda: self._keys.create(account, secret, label, ends, change))

    def keys(self, caller: str) -> list[KeyInfo]:
        """The live ones, oldest first."""
        account, now = self._account(caller, "have keys"), self._clock()
        return self._retries.run(lambda: self._keys.live(account, now))

    def owner_of_key(self, key: str) -> str | None:
        """The account that a key was made for, as when one has leaked."""
        return self._retries.run(lambda: self._keys.owner_of(key.strip()))

    def revoke_key(self, caller: str, id: str, *, by: str = APP, reason: str = "") -> None:
        """Raises NotFoundError if the account has no such key."""
        account, change = self._account(caller, "have keys"), self._change(by, reason)
        self._retries.run(lambda: self._keys.revoke(account, str(id), change))

    def rotate_key(
        self,
        caller: str,
        id: str,
        overlap: timedelta = timedelta(hours=24),
        *,
        by: str = APP,
        reason: str = "",
    ) -> NewKey:
        """Makes a key with the same name and expiry, and ends the old one after `overlap`."""
        account, change = self._account(caller, "have keys"), self._change(by, reason)
        span = millis(overlap.total_seconds()) if isinstance(overlap, timedelta) else -1
        if not 0 <= span <= MAX_DURATION:
            raise InputError(f"overlap must be a timedelta of 0 to 31 days, not {overlap!r:.60}.")
        secret = self._new_secret()
        return self._retries.run(lambda: self._keys.rotate(account, str(id), secret, span, change))

    def block(
        self, caller: str, until: datetime | None = None, reason: str | None = "", *, by: str = APP
    ) -> None:
        """`caller` may also be `ip:<range>`."""
        change = self._change(by, reason)
        self._set_block(caller, arguments.future(until, "until", change.at) or FOREVER, change)

    def unblock(self, caller: str, *, by: str = APP, reason: str = "") -> None:
        """For an address, it lifts the block on just that address or range."""
        self._set_block(caller, None, self._change(by, reason))

    def blocked_ranges(self) -> dict[str, int | None]:
        """The live blocks on addresses, with the end of each in epoch seconds."""
        blocks, now = (
            self._retries.run(lambda: address_blocks.load_blocks(self._store)),
            self._clock(),
        )
        ends = {address_blocks.range_name(each): end for each, end in blocks if end > now}
        return {name: in_seconds(end) for name, end in ends.items()}

    def forget(self, caller: str, *, by: str = APP, reason: str = "") -> bool:
        """Removes its plans, keys, credits, counters and history. False if it has none.

        It may scan the store, and it cancels no subscription.
        """
        account, change = self._account(caller, "be forgotten"), self._change(by, reason)
        archive = Archive(self._policy.calendar, self._store, self._retries)
        return self._scanning.run(lambda: forget(self._editor, archive, account, change))

    def history(
        self, caller: str, start: date | None = None, end: date | None = None
    ) -> list[HistoryRow]:
        """Oldest first. Both days count, in the policy's zone; the default is the last 30."""
        reader, account = self._core.history(), self._account(caller, "have a history")
        return self._retries.run(lambda: reader.rows(account.name, *reader.span(start, end)))

    def statement(self, month: str) -> list[StatementLine]:
        """What each account used in a calendar month, such as "2026-04". It scans the history."""
        reader = self._core.history()
        return self._scanning.run(lambda: reader.statement(*reader.month(month)))

    def all(
        self, *, plan: str | None = None, near: float | None = None, blocked: bool = False
    ) -> list[AccountLine]:
        """Every account with a record or with use, by name. `near` is a percentage of its limit."""
        if plan is not None:
            arguments.plan(plan, self._policy)
        if not (near is None or (type(near) in (int, float) and 0 <= near <= 100)):
            raise InputError(f"near must be a percentage from 0 to 100, not {near!r:.40}.")

        def is_wanted(line: AccountLine) -> bool:
            is_near = near is None or line.is_near(near)
            return plan in (None, line.plan) and is_near and (line.blocked or not blocked)

        def listing() -> list[AccountLine]:
            return list(filter(is_wanted, all_accounts(self._core, self._clock())))

        return sorted(self._scanning.run(listing), key=lambda line: line.caller)

    def _account(self, caller: str, purpose: str) -> Account:
        return arguments.account(caller, self._policy, purpose)

    def _change(self, by: str, reason: str | None) -> Change:
        by = arguments.text(by, "by", arguments.MAX_NAME)
        reason = arguments.words(reason, "reason", arguments.MAX_REASON)
        return Change.new(self._clock(), by, reason)._replace(marker=self._marker)

    def _new_secret(self) -> str:
        if self._policy.keys is None:
            raise PolicyError('API keys are off. Add [keys] to the policy, with a prefix = "…".')
        return new_key(self._policy.keys.prefix)

    def _edit(
        self, account: Account, change: Change, editing: Callable[[AccountRecord], Edit]
    ) -> None:
        self._retries.run(lambda: self._editor.edit(account, change, editing))

    def _adjust(
        self, caller: str, quota: str | None, change: Change, what: str, grant: int, clear: bool
    ) -> None:
        who, now = arguments.caller(caller, self._policy), change.at
        quota = arguments.quota(quota, self._policy)
        is_account = isinstance(who, Account)
        expiry = None if is_account else Expiry.of(now + address_blocks.ADDRESS_CHANGES_KEPT, now)

        def prepare() -> Commit:
            key = self._limits.quota_key(who, self._reader.terms(who, quota, now), quota, now)
            adjustment = Adjust(key, new_write_id(), grant=grant, clear_use=clear)
            return Commit(f"{what} of {quota}" if quota else what, [adjustment], expiry, PASSING)

        self._retries.run(lambda: commit(self._store, who.name, change, prepare))

    def _credit(
        self, caller: str, units: int, reference: str | None, quota: str | None, change: Change
    ) -> bool:
        account, quota = self._account(caller, "have credits"), arguments.quota(quota, self._policy)
        reference = arguments.text(reference, "id", arguments.MAX_REFERENCE)
        return self._retries.run(
            lambda: change_credits(self._editor, account, quota, units, reference, change)
        )

    def _purchase(self, news: PaymentNews, change: Change) -> bool:
        outcome = self._retries.run(purchases.Purchase(self._editor, news, change).record)
        if outcome.warning:
            log.warning("%s", outcome.warning)
        return bool(outcome.changes)

    def _set_block(self, caller: str, until: int | None, change: Change) -> None:
        what, change = "blocked" if until else "unblocked", change._replace(is_block=bool(until))
        if until and until != FOREVER:
            what += f" until {local_time(until, self._policy.calendar.zone)}"
        if not (isinstance(caller, str) and caller.startswith(ADDRESS)):
            block = Block(change.at, until, change.reason) if until else None
            account = self._account(caller, "be blocked")
            self._edit(account, change, lambda record: Edit(record._replace(block=block), what))
            return
        network = arguments.address_range(caller, self._policy)
        if until and not self._policy.addresses.blocks:
            raise PolicyError(
                "The policy does not honour blocks on addresses. Set addresses.blocks = true, "
                "and deploy it."
            )
        self._retries.run(
            lambda: address_blocks.set_block(self._store, network, until, what, change)
        )
