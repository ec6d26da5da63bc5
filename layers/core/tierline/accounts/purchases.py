"""Packs of credits or of time. Each counts once, and is worth what is still paid of it."""

import math
from fractions import Fraction
from typing import Any

from tierline.accounts import arguments, payers
from tierline.accounts.changes import Change
from tierline.accounts.credits import moving_credits
from tierline.accounts.editor import Edit, Editor
from tierline.accounts.entitlements import PACKS, with_entry
from tierline.accounts.keeping import LASTING, URGENT, check_keeping
from tierline.accounts.news import Json, Outcome
from tierline.accounts.news import PaymentNews as PaymentNews
from tierline.accounts.paid_time import time_from_packs
from tierline.accounts.payment_facts import share_taken, was_paid, with_news
from tierline.accounts.record import AccountRecord
from tierline.counting import stored_keys
from tierline.errors import InputError, PolicyError, StoreBusy
from tierline.identity.callers import Account
from tierline.policy.model import Pack
from tierline.runtime.clock import DAY, Expiry
from tierline.stores import Save, Store
from tierline.stores.base import MAX_CONFLICTS

PURCHASE = "purchase"  # starts the keys of these records
OWN = "own:"  # stands before an id that the owner chose, in place of a provider's name
AWAITS_ITS_BUYER = 90 * DAY
MAX_QUANTITY = 1000

_BY_HAND = "Give the pack with `tierline pack add`, or refund the payment."


def pack_added(buyer: Account, pack: object, id: object, quantity: object = 1) -> PaymentNews:
    """A payment under an id of the owner's own. Raises InputError."""
    if not (isinstance(pack, str) and pack):
        raise InputError(f"pack must be the name of a pack, not {pack!r:.40}.")
    count = arguments.units(quantity, "quantity", 1, MAX_QUANTITY)
    return PaymentNews(OWN + arguments.payment_id(id), buyer, pack, quantity=count)


def pack_returned(id: object) -> PaymentNews:
    return PaymentNews(OWN + arguments.payment_id(id), refunded=Fraction(1))


def buyer_of(store: Store, id: str) -> Account | None:
    """Of a pack that was added under an id of the owner's own."""
    payer = store.load(stored_keys.marker_key(PURCHASE, OWN + id)).body.get("payer")
    return payers.account_of(store, payer) if payer else None


class Purchase:
    """The facts are stored first. Then one step gives or takes what follows from them.

    A sync leaves an account alone when nothing has changed for it.
    """

    def __init__(
        self, editor: Editor, news: PaymentNews, change: Change, is_sync: bool = False
    ) -> None:
        self._is_sync = is_sync
        self._editor = editor
        self._store = editor.store
        self._news = news
        self._change = change
        self._key = stored_keys.marker_key(PURCHASE, news.payment)
        self._about = f"The payment {news.payment!r}"
        self._changes: tuple[str, ...] = ()

    def record(self) -> Outcome:
        """Safe to repeat. Raises PolicyError if a new payment names a pack that is lacking."""
        stored = self._store.load(self._key).body
        if "payer" not in stored:
            return self._open(stored)
        if not (buyer := payers.account_of(self._store, stored["payer"])):
            is_paid = self._news.charges and share_taken(with_news(stored, self._news)) < 1
            return self._forgotten() if is_paid else Outcome()
        self._check_is_same(stored, buyer)
        _, purchase = self._note_facts()
        if self._is_sync and _due(purchase) == _given(purchase):
            return Outcome(self._changes)
        return self._settle(buyer, {})

    def _open(self, stored: Json) -> Outcome:
        """For a payment that has given nothing yet."""
        news, store, packs = self._news, self._store, self._editor.policy.packs
        referred = None if news.buyer else payers.referred_by(store, news.reference)
        if news.charges and not (referred or news.buyer):
            return Outcome(is_ours=False)
        item = news.pack or (referred.item if referred else "")
        if not (was_paid(with_news(stored, news)) if news.charges else news.pack):
            before, after = self._note_facts()
            if "payer" in after:  # its buyer came meanwhile
                return self.record()
            is_return = news.payment.startswith(OWN) and before != after
            return Outcome((f"{news.payment} will never count",) * is_return)

        payer = referred.payer if referred else payers.payer_of_customer(store, news.customer)
        buyer = news.buyer or (payers.account_of(store, payer) if payer else None)
        if not buyer:
            return self._forgotten() if payer else self._unowned()
        if news.pack and item not in packs:
            raise PolicyError(
                f"someone paid for the pack {item!r:.40}, which the policy lacks. "
                "Add it under [packs], and the payment counts when it is sent again."
            )
        is_time = item in packs and packs[item].plan
        if (
            is_time
            and news.at
            and payers.stays_forgotten(store, buyer, news.at, True, self._change.at)
        ):
            return Outcome()
        _, purchase = self._note_facts()
        if item not in packs:
            return self._wrong_item(buyer, item) if share_taken(purchase) < 1 else Outcome()
        outcome = self._settle(buyer, self._terms(buyer, packs[item]))
        if is_time and self._editor.plans.outside_source(self._editor.plans.record(buyer)):
            return outcome._replace(
                warning=f"{self._about} bought time for {buyer.name!r}, but an outside plan "
                "source decides, so it does not count. Give the plan there, or refund it."
            )
        return outcome

    def _terms(self, buyer: Account, pack: Pack) -> dict[str, Any]:
        """What it gives while all is paid. A later change to the pack leaves these as they are."""
        quantity = self._news.quantity
        check_keeping(self._store, LASTING)
        terms = {"payer": payers.payer_of(self._store, buyer), "pack": pack.name}
        credits = {"units": pack.units * quantity, "quota": pack.quota, "given": 0}
        time = {"plan": pack.plan, "lasts": pack.days * DAY * quantity, "time_given": 0}
        arrival = {"arrived": self._change.at, "test_mode": self._news.test_mode}
        return {**terms, **credits, **arrival, **(time if pack.plan else {})}

    def _note_facts(self) -> tuple[Json, Json]:
        """Returns the record before and after."""
        now = self._change.at
        for _ in range(MAX_CONFLICTS):
            stored = self._store.load(self._key)
            if (after := with_news(stored.body, self._news)) == stored.body:
                return after, after
            shortens = "plan" in after and share_taken(after) >= share_taken(stored.body)
            check_keeping(self._store, URGENT if shortens else LASTING)
            lasts = "payer" in after or self._news.payment.startswith(OWN)
            expiry = None if lasts else Expiry.of(now + AWAITS_ITS_BUYER, now)
            if self._store.write([Save.over(self._key, stored, after, expiry)]).applied:
                if "payer" not in after:
                    self._store.persist()
                return stored.body, after
        raise StoreBusy("another event about the same payment was being stored")

    def _settle(self, buyer: Account, terms: Json) -> Outcome:
        records = self._editor.edit(buyer, self._change, lambda r: self._edit(buyer, r, terms))
        before, after = (self._editor.plans.last_known(r, self._change.at).current for r in records)
        return Outcome(self._changes, upgrades=int(after.size > before.size))

    def _edit(self, buyer: Account, record: AccountRecord, terms: Json) -> Edit | None:
        """Brings what the payment has given to what it should give."""
        stored, self._changes = self._store.load(self._key), ()
        purchase = {**terms, **stored.body}
        if terms and "payer" in stored.body:  # another call has counted it meanwhile
            self._check_is_same(stored.body, payers.account_of(self._store, purchase["payer"]))
            purchase = dict(stored.body)
        due, given = _due(purchase), _given(purchase)
        if purchase["payer"] != record.payer or (due == given and purchase == stored.body):
            return None
        settled = purchase | {"time_given" if "plan" in purchase else "given": due}
        save = Save.over(self._key, stored, settled)
        if "plan" in purchase:
            edit = self._moving_time(record, purchase, due, save)
        else:
            edit = self._moving_credits(buyer, record, purchase, due - given, save)
        mark = ", in test mode" if purchase.get("test_mode") else ""
        what = f"{edit.what} ({self._news.payment.removeprefix(OWN)}{mark})"
        self._changes = (f"{buyer.name}: {what}",) * (due != given)
        return edit._replace(what=what)

    def _moving_credits(
        self, buyer: Account, record: AccountRecord, purchase: Json, units: int, save: Save
    ) -> Edit:
        writes, quota = [save], purchase["quota"]
        if purchase.get("test_mode"):
            given = self._payers_record(purchase).get("test_credits", {})
            given = given | {quota or "": given.get(quota or "", 0) + units}
            writes.append(self._saving_payer(purchase, test_credits=given))
        return moving_credits(self._store, buyer, record, quota, units, writes)

    def _moving_time(self, record: AccountRecord, purchase: Json, due: int, save: Save) -> Edit:
        plan, moved = purchase["plan"], due - purchase["time_given"]
        entry = {name: purchase[name] for name in ("plan", "arrived", "test_mode")} | {"lasts": due}
        packs = self._payers_record(purchase).get("packs", {}) | {self._key[-16:]: entry}
        time, policy = time_from_packs(packs.values(), plan), self._editor.policy
        entitlements = with_entry(record.entitlements, PACKS + plan, time, policy, self._change.at)
        return Edit(
            record._replace(entitlements=entitlements),
            f"{'added' if moved >= 0 else 'removed'} {abs(moved) / DAY:g} days of {plan}",
            [save, self._saving_payer(purchase, packs=packs)],
            takes_away=moved < 0,
        )

    def _payers_record(self, purchase: Json) -> Json:
        return self._store.load(stored_keys.payer_key(purchase["payer"])).body

    def _saving_payer(self, purchase: Json, **fields: Json) -> Save:
        """It only changes together with the account's record, whose revision guards both."""
        stored = self._store.load(key := stored_keys.payer_key(purchase["payer"]))
        return Save.over(key, stored, {**stored.body, **fields})

    def _check_is_same(self, purchase: Json, buyer: Account | None) -> None:
        news = self._news
        is_other = news.buyer != buyer or news.pack != purchase.get("pack")
        if news.payment.startswith(OWN) and news.buyer and is_other:
            raise InputError(
                f"The id {news.payment.removeprefix(OWN)!r} has paid for another account or "
                "another pack. Give each payment an id of its own."
            )

    def _unowned(self) -> Outcome:
        return Outcome(
            warning=f"{self._about} names no account, so nobody got its pack. Have your checkout "
            f"name the account in its metadata, or carry a reference. {_BY_HAND}"
        )

    def _forgotten(self) -> Outcome:
        return Outcome(warning=f"{self._about} is for an account that was forgotten. Refund it.")

    def _wrong_item(self, buyer: Account, item: str) -> Outcome:
        named = f"names {item!r}, which is not a pack of the policy" if item else "names no pack"
        return Outcome(
            warning=f"{self._about} gave {buyer.name!r} nothing, because its reference {named}. "
            f"If the policy should have it, add it and run `tierline sync`. Otherwise refund it."
        )


def _due(purchase: Json) -> int:
    """Credits, or milliseconds. A fraction of one stays with the buyer."""
    whole: int = purchase["lasts" if "plan" in purchase else "units"]
    return whole - math.floor(whole * share_taken(purchase))


def _given(purchase: Json) -> int:
    given: int = purchase["time_given" if "plan" in purchase else "given"]
    return given
