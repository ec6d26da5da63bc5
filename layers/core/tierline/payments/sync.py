"""Asks a provider what is true now, and stores that as an event of this moment would."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import cast

from tierline.accounts import payers
from tierline.accounts.news import Billing, Outcome, SubscriptionNews
from tierline.errors import InputError, RemoteError, SettingsError
from tierline.identity.callers import Account
from tierline.limiter import Limiter
from tierline.payments import registry
from tierline.payments.api import Api
from tierline.payments.bookkeeper import Bookkeeper
from tierline.payments.delivery import Reading, Rejected
from tierline.payments.on_record import OnRecord
from tierline.payments.sync_stores import Batch, Rehearsal
from tierline.runtime.clock import SECOND
from tierline.runtime.secrets import secret_in, setting_name
from tierline.stores import Store

_FAILURES_IN_A_ROW = 3  # then it is the provider that fails, and not one object


@dataclass
class Tally:
    seen: int = 0
    changed: int = 0
    changes: list[str] = field(default_factory=list)
    unowned: list[str] = field(default_factory=list)
    unplaced: list[str] = field(default_factory=list)  # a warning for each of those that is paid
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # objects that could not be fetched

    def as_json(self) -> dict[str, int]:
        return {"seen": self.seen, "changed": self.changed, "unowned": len(self.unowned)}


def providers_with_keys() -> list[str]:
    return [name for name in registry.installed() if secret_in(setting_name(name, "API_KEY"))]


class Sync:
    """What is not shown to it stays as it is. `tally` holds what was done, also after an error."""

    def __init__(self, limiter: Limiter, name: str, dry_run: bool = False) -> None:
        entries = registry.installed()
        if name not in entries:
            raise InputError(f"{name!r:.40} is no provider. There are: {', '.join(entries)}.")
        self._provider = provider = registry.load(entries[name])
        if not (hasattr(provider, "listing") or hasattr(provider, "fetch_again")):
            raise InputError(f"The provider {name} has no API to ask, so it cannot be synced.")
        self.tally = Tally()
        self._name = name
        self._store = limiter.core.store
        self._dry_run = dry_run
        seen_as = cast(Store, (Rehearsal if dry_run else Batch)(self._store))
        now, retries = limiter.core.now, limiter.core.retries
        own = Limiter(limiter.policy, seen_as, None, lambda: now() / SECOND, retries)
        self._core = own.core
        self._bookkeeper = Bookkeeper(own, name, is_sync=True)
        take_turn = None if hasattr(provider, "listing") else OnRecord(own.core, name).take_turn
        self._api = Api(name, provider.API, now, retries.sleep, take_turn)
        self._api.check_settings()

    def run(
        self,
        customers: Mapping[str, Account] = {},
        after_each: Callable[[Tally], None] = lambda _: None,
    ) -> Tally:
        """`customers` are for payments that name nobody, by the provider's id.

        Raises TierlineError if the provider or the store fails as a whole.
        """
        if customers and not hasattr(self._provider, "listing"):
            raise InputError(f"{self._name} finds its accounts by reference, and takes no map.")
        core, forgotten = self._core, {}
        try:
            for id, account in customers.items():
                if not self._map(customer := f"{self._name}:{id}", account, is_paying=False):
                    forgotten[customer] = account
                after_each(self.tally)
            for reading in self._readings():
                for customer in _paying_customers(reading, core.now()) & forgotten.keys():
                    self._map(customer, forgotten.pop(customer), is_paying=True)
                self._count(reading, self._bookkeeper.store(reading, core.now()))
                after_each(self.tally)
        finally:
            if not self._dry_run:
                core.retries.run(self._store.persist)
        return self.tally

    def _map(self, customer: str, account: Account, is_paying: bool) -> bool:
        """False for a forgotten account, which an old file must not bring back unless it pays."""
        store, now = self._core.store, self._core.now()

        def attempt() -> bool:
            if payers.stays_forgotten(store, account, now, is_paying, now):
                return False
            payers.map_customer(store, customer, account)
            return True

        return self._core.retries.run(attempt)

    def _readings(self) -> Iterator[Reading]:
        if hasattr(self._provider, "listing"):
            try:
                yield from self._provider.listing(self._api, self._bookkeeper.policy)
            except Rejected as error:
                raise RemoteError(f"The listing could not be read: {error}") from None
            return
        on_record, failures, found_any = OnRecord(self._core, self._name), 0, False
        for kept in on_record.all():
            try:
                reading, failures = self._provider.fetch_again(kept, self._api, on_record), 0
            except (Rejected, RemoteError) as error:
                if (failures := failures + isinstance(error, RemoteError)) == _FAILURES_IN_A_ROW:
                    raise
                self.tally.failures.append(f"The {kept.kind} {kept.id!r} was not read: {error}")
            else:
                found_any = found_any or _shows_anything(reading)
                yield reading
        if self.tally.seen and not found_any:
            raise SettingsError(
                f"{self._name} has none of the {self.tally.seen:,} payments and subscriptions on "
                f"record. Check that {setting_name(self._name, 'API_KEY')} and the URL are those "
                "of the account that took them. If all were tests, forget their accounts."
            )

    def _count(self, reading: Reading, outcome: Outcome) -> None:
        tally = self.tally
        tally.seen += 1
        tally.changed += bool(outcome.changes)
        tally.changes += outcome.changes
        if outcome.warning:
            (tally.unplaced if outcome.is_unowned else tally.warnings).append(outcome.warning)
        if outcome.is_unowned:
            news = reading.subscriptions[0]
            ids = (each.partition(":")[2] for each in (news.id, getattr(news, "customer", "")))
            tally.unowned.append(" of the customer ".join(filter(None, ids)))


def _shows_anything(reading: Reading) -> bool:
    seen = (not isinstance(s, Billing) or s.order or s.charges for s in reading.subscriptions)
    return bool(reading.changes or reading.transfers or reading.warning) or any(seen)


def _paying_customers(reading: Reading, now: int) -> set[str]:
    stated = (each for each in reading.subscriptions if isinstance(each, SubscriptionNews))
    return {each.customer for each in stated if each.word and each.word.may_count(now)}
