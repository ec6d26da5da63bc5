"""Adding credits to an account and taking them back, each exactly once."""

import logging
from collections.abc import Sequence

from tierline.accounts.changes import Change, new_revision
from tierline.accounts.editor import Edit, Editor
from tierline.accounts.record import AccountRecord
from tierline.counting import stored_keys
from tierline.counting.terms import FOREVER
from tierline.counting.writes import Adjust, new_write_id
from tierline.errors import InputError
from tierline.identity.callers import Account
from tierline.stores import Save, Step, Store

log = logging.getLogger("tierline")


def change_credits(
    editor: Editor,
    account: Account,
    quota: str | None,
    units: int,
    reference: str | None,
    change: Change,
) -> bool:
    """Negative `units` remove. False if the reference has counted before, in that direction."""
    is_new = True
    kind = "added" if units >= 0 else "removed"
    marker = stored_keys.marker_key("once", account.name, kind, reference or "")
    asked = {"units": abs(units), "quota": quota or ""}

    def editing(record: AccountRecord) -> Edit | None:
        nonlocal is_new
        if reference and (first := editor.store.load(marker)).revision:
            is_new = False
            if any(first.body.get(name, value) != value for name, value in asked.items()):
                log.warning(
                    "No credits were %s for %r, because the id %r has counted before, with other "
                    "units or another quota. Give each line of an order an id of its own.",
                    kind,
                    account.name,
                    reference,
                )
            return None
        markers = [Save.first(marker, {"at": change.at, **asked})] if reference else []
        edit = moving_credits(editor.store, account, record, quota, units, markers)
        return edit._replace(what=f"{edit.what} ({reference})") if reference else edit

    editor.edit(account, change, editing)
    return is_new


def moving_credits(
    store: Store,
    account: Account,
    record: AccountRecord,
    quota: str | None,
    units: int,
    markers: Sequence[Step],
) -> Edit:
    key = stored_keys.credits_key(account.name, quota)
    if abs(store.read(key).granted + units) >= FOREVER:
        raise InputError(f"An account can be given {FOREVER:,} credits in all, and no more.")
    what = f"{'added' if units >= 0 else 'removed'} {abs(units):,} credits"
    return Edit(
        record._replace(credits={**record.credits, quota or "": new_revision()}),
        f"{what} for {quota}" if quota else what,
        [Adjust(key, new_write_id(), grant=units), *markers],
    )
