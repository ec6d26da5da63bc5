"""How the records of payments name an account: by a random id, the payer.

Only the payer's own record holds the name. Forgetting deletes it, and then they all name nobody.
"""

import hashlib
import re
from typing import NamedTuple

from tierline.accounts.changes import forgotten_at, new_revision
from tierline.accounts.keeping import LASTING, check_keeping
from tierline.accounts.record import body_of, record_from
from tierline.counting import stored_keys
from tierline.errors import InputError, StoreBusy
from tierline.identity.callers import Account, account_named
from tierline.stores import Save, Store, update_document
from tierline.stores.base import MAX_CONFLICTS

_REFERENCE = re.compile(r"tl[0-9a-f]{32}")


class Referred(NamedTuple):
    payer: str
    item: str  # a plan, a pack, or ""


def payer_of(store: Store, account: Account) -> str:
    """It makes one if the account has none."""
    key = stored_keys.plan_key(account.name)
    for _ in range(MAX_CONFLICTS):
        stored = store.load(key)
        if (record := record_from(stored.body)).payer:
            return record.payer
        if isinstance(account.name, stored_keys.Shortened):
            raise InputError("That is how a report shortens a long name. Give the whole id.")
        payer = new_revision() + new_revision()
        link = Save.first(stored_keys.payer_key(payer), {"account": account.name})
        body = body_of(record._replace(payer=payer), stored.body, account.name)
        if store.write([Save.over(key, stored, body), link]).applied:
            return payer
    raise StoreBusy("a record kept changing while it was being written")


def account_of(store: Store, payer: str) -> Account | None:
    """None once it has been forgotten."""
    return account_named(store.load(stored_keys.payer_key(payer)).body.get("account", ""))


def stays_forgotten(store: Store, account: Account, at: int, gives_a_plan: bool, now: int) -> bool:
    """Whether an event about a plan, of the time `at`, must leave the account unmentioned."""
    if (forgotten := forgotten_at(store, account.name, now)) is None:
        return False
    if at <= forgotten or gives_a_plan:
        return at <= forgotten
    return not record_from(store.load(stored_keys.plan_key(account.name)).body).entitlements


def make_reference(store: Store, account: Account, item: str) -> str:
    """Always the same one, so that a page can ask on every view. A payer's id is never shown."""

    def reference_of(payer: str) -> str:
        return "tl" + hashlib.sha256(f"{payer}#{item}".encode()).hexdigest()[:32]

    payer = record_from(store.load(stored_keys.plan_key(account.name)).body).payer
    if not (payer and referred_by(store, reference_of(payer))):
        check_keeping(store, LASTING)
        referred = Referred(payer := payer_of(store, account), item)
        key = stored_keys.reference_key(reference_of(payer))
        update_document(store, key, lambda _: referred._asdict())
        store.persist()
    return reference_of(payer)


def is_reference(text: object) -> bool:
    """By its shape. Another deployment may have made it."""
    return isinstance(text, str) and bool(_REFERENCE.fullmatch(text))


def referred_by(store: Store, reference: str) -> Referred | None:
    body = store.load(stored_keys.reference_key(reference)).body if is_reference(reference) else {}
    return Referred(body["payer"], body["item"]) if body else None


def map_customer(store: Store, customer: str, account: Account) -> None:
    """Call `store.persist` after the last."""
    check_keeping(store, LASTING)
    link = {"payer": payer_of(store, account)}
    update_document(store, stored_keys.customer_key(customer), lambda body: {**body, **link})


def payer_of_customer(store: Store, customer: str) -> str:
    body = store.load(stored_keys.customer_key(customer)).body if customer else {}
    return str(body.get("payer", ""))
