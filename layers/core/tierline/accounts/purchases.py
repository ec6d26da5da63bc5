"""Packs of credits, with their refunds and disputes. Any order of events gives one balance."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from tierline.accounts.changes import Change, new_revision
from tierline.accounts.credits import moving_credits
from tierline.accounts.editor import Edit, Editor
from tierline.accounts.keeping import LASTING, check_keeping
from tierline.accounts.record import AccountRecord
from tierline.counting import stored_keys
from tierline.errors import PolicyError, StoreBusy
from tierline.identity.callers import Account, account_named
from tierline.runtime.clock import DAY, Expiry
from tierline.stores import Document, Save

AWAITS_ITS_SESSION = 90 * DAY


class PaymentNews(NamedTuple):
    """What one event says of one payment: that it bought a pack, or that money went back."""

    payment: str  # with the provider's name before it
    buyer: Account | None = None
    pack: str = ""
    refunded: Fraction = Fraction(0)  # the share so far
    withdrawn: tuple[str, ...] = ()  # disputes, by id
    reinstated: tuple[str, ...] = ()


def record_payment(editor: Editor, news: PaymentNews, change: Change) -> None:
    """Raises PolicyError for a pack that the policy lacks, unless it was counted before."""
    store, key = editor.store, stored_keys.marker_key("purchase", news.payment)
    stored = store.load(key)
    if "payer" in stored.body:
        name = store.load(stored_keys.payer_key(stored.body["payer"])).body.get("account")
        if account := account_named(name or ""):  # unless it has been forgotten
            editor.edit(account, change, lambda r: _settled(editor, account, r, key, news))
    elif buyer := news.buyer:
        editor.edit(buyer, change, lambda record: _settled(editor, buyer, record, key, news))
    else:
        expiry = Expiry.of(change.at + AWAITS_ITS_SESSION, change.at)
        check_keeping(store, LASTING)
        if not store.write([Save.over(key, stored, _merged(stored, news), expiry)]).applied:
            raise StoreBusy("another event about the same payment was being stored")
        store.persist()


def _settled(
    editor: Editor, account: Account, record: AccountRecord, key: str, news: PaymentNews
) -> Edit | None:
    """Brings what the payment has given to what it should give."""
    stored = editor.store.load(key)
    writes: list[Save] = []
    purchase = _merged(stored, news)
    if "payer" not in purchase:
        if (pack := editor.policy.packs.get(news.pack)) is None:
            raise PolicyError(
                f"someone paid for the pack {news.pack!r:.40}, which the policy lacks. "
                "Add it under [packs], and the payment counts when it is sent again."
            )
        if record.payer is None:
            record = record._replace(payer=new_revision() + new_revision())
            link = stored_keys.payer_key(record.payer or "")
            writes.append(Save.first(link, {"account": account.name}))
        purchase |= {"payer": record.payer, "units": pack.units, "quota": pack.quota, "given": 0}
    if purchase == stored.body or purchase["payer"] != record.payer:
        return None
    is_disputed = set(purchase["withdrawn"]) - set(purchase["reinstated"])
    taken = math.floor(purchase["units"] * (1 if is_disputed else Fraction(purchase["refunded"])))
    due = purchase["units"] - taken
    writes.append(Save.over(key, stored, purchase | {"given": due}))
    units = due - purchase["given"]
    edit = moving_credits(editor.store, account, record, purchase["quota"], units, writes)
    return edit._replace(what=f"{edit.what} ({news.payment})")


def _merged(stored: Document, news: PaymentNews) -> dict[str, Any]:
    body: Mapping[str, Any] = stored.body
    return {
        **body,
        "refunded": str(min(1, max(news.refunded, Fraction(body.get("refunded", 0))))),
        "withdrawn": sorted({*body.get("withdrawn", ()), *news.withdrawn}),
        "reinstated": sorted({*body.get("reinstated", ()), *news.reinstated}),
    }
