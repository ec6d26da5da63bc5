"""What the store knows of one provider's payments and subscriptions, by that provider's ids."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from tierline.accounts import payers
from tierline.accounts.core import Core
from tierline.accounts.news import Json
from tierline.accounts.purchases import PURCHASE
from tierline.accounts.subscriptions import FOLLOWED_FOR
from tierline.counting import stored_keys
from tierline.runtime.clock import Expiry
from tierline.stores import Document, Save


class Kept(NamedTuple):
    kind: Literal["payment", "subscription"]
    id: str
    charges: tuple[str, ...] = ()  # a subscription's, of the last 400 days


class OnRecord:
    def __init__(self, core: Core, provider: str) -> None:
        self._core = core
        self._provider = provider

    def subscription_of(self, charge: str) -> str:
        """The subscription that the charge was seen to belong to, or ""."""
        key = stored_keys.charge_key(f"{self._provider}:{charge}")
        link = self._core.retries.run(lambda: self._core.store.load(key)).body
        return str(link.get("subscription", ""))

    def take_turn(self) -> int:
        """Higher than any that was taken before, whatever the instances' clocks say."""
        store, key = self._core.store, stored_keys.turn_key(self._provider)

        def attempt() -> int:
            stored, now = store.load(key), self._core.now()
            # The time is only a floor, for a store that has lost the last turn.
            turn: int = max(stored.body.get("turn", 0) + 1, now)
            save = Save.over(key, stored, {"turn": turn}, Expiry.of(turn + FOLLOWED_FOR, now))
            if store.write([save]).applied:
                return turn
            return int(store.load(key).body.get("turn", turn))  # calls that begin together share it

        return self._core.retries.run(attempt)

    def all(self) -> list[Kept]:
        """It scans the store, and leaves out what is long over or whose account was forgotten."""
        return self._core.retries.run(lambda: sorted(set(self._scan())))

    def _scan(self) -> Iterator[Kept]:
        store, now = self._core.store, self._core.now()
        subscriptions = stored_keys.subscription_key(f"{self._provider}:")
        for page in store.records([subscriptions, f"{PURCHASE}#"], now):
            for name, value, _ in page:
                body = value.body if isinstance(value, Document) else {}
                if name.startswith(subscriptions):
                    charges = _recent(body.get("charges", {}), now)
                    if (charges or not body.get("cancelled")) and self._has_account(body["owner"]):
                        yield Kept("subscription", name.removeprefix(subscriptions), charges)
                elif body.get("provider") == self._provider:
                    is_recent = body.get("arrived", now) > now - FOLLOWED_FOR
                    if is_recent and ("payer" not in body or self._has_account(body["payer"])):
                        yield from (Kept("payment", each) for each in body["charges"])

    def _has_account(self, payer: str) -> bool:
        return payers.account_of(self._core.store, payer) is not None


def _recent(charges: Json, now: int) -> tuple[str, ...]:
    dates = {name: max(each["due"], each["paid_at"]) or now for name, each in charges.items()}
    return tuple(sorted(name for name, date in dates.items() if date > now - FOLLOWED_FOR))
