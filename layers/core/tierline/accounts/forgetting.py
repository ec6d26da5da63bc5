"""Removes what is stored about an account. A run that failed halfway is finished by the next."""

import logging
from typing import Any

from tierline.accounts import changes
from tierline.accounts.arguments import MAX_NAME
from tierline.accounts.changes import Change, Commit
from tierline.accounts.editor import Edit, Editor
from tierline.accounts.keeping import URGENT
from tierline.accounts.record import AccountRecord, name_in
from tierline.counting import stored_keys
from tierline.counting.counter import Counter
from tierline.errors import StoreBusy
from tierline.history import erasing
from tierline.history.rows import Facts
from tierline.identity.callers import Account, account_named
from tierline.reporting.archive import Archive
from tierline.runtime.clock import Expiry
from tierline.stores import Document, Record, Save, Store, update_document
from tierline.stores.mentions import AUTHORS, members_in

log = logging.getLogger("tierline")

ITSELF, A_MEMBER = "the account itself", "a forgotten member"  # as the author of a change


def forget(editor: Editor, archive: Archive, account: Account, change: Change) -> bool:
    """False if nothing is stored about it but a block. Then nothing is changed."""
    store, now = editor.store, change.at
    if isinstance(account.name, stored_keys.Shortened):
        account = _by_its_whole_name(editor, account, now)
    name, author = stored_keys.stored_name(account.name), account.name[:MAX_NAME]
    pages = store.mentioning({name, stored_keys.stored_name(author)}, now)
    mentions = list({record.name: record for page in pages for record in page}.values())
    counters = [
        each
        for each in mentions
        if _is_a_counter(each) and stored_keys.caller_in(each.name) == name
    ]
    of_others = [each for each in mentions if not _is_a_counter(each)]
    rows = erasing.rows_of(editor.policy, store, account.name, now)
    was_on_top = archive.forget(name, now)
    if not (counters or of_others or rows or was_on_top or _is_on_record(editor, account, change)):
        return False

    _note_the_forgetting(
        store, account, change._replace(by=ITSELF) if change.by == author else change, counters
    )
    _remove_the_record(editor, account, change)
    for key in [*(each.name for each in counters), *dict(rows)]:
        store.delete(key)
    for record in of_others:
        if isinstance(record.value, Document):
            _take_the_author_out(store, record.name, record.value, record.expires, author, now)
        else:
            erasing.take_the_member_out(editor.policy, store, record, account.id, now)
    store.persist()
    store.scrub()
    return True


def _by_its_whole_name(editor: Editor, account: Account, now: int) -> Account:
    """A list shows a long name shortened, but organisations know their member by all of it."""
    store, short = editor.store, account.name
    rows = erasing.rows_of(editor.policy, store, short, now)
    names = {name_in(store.load(stored_keys.plan_key(short)).body) or short}
    names.update(Facts.read(row.facts).caller for _, row in rows if row.facts)
    for page in store.mentioning({short}, now):
        names.update(*map(members_in, page))
    whole = (name for name in names - {short} if stored_keys.stored_name(name) == short)
    return account_named(next(whole, "")) or account


def _is_a_counter(record: Record) -> bool:
    return record.name.startswith(stored_keys.COUNTER_PREFIXES)


def _is_on_record(editor: Editor, account: Account, change: Change) -> bool:
    """With more than a block, or as forgotten by an earlier attempt of this same call."""
    record = editor.plans.record(account)
    if record != AccountRecord(block=record.live_block(change.at)):
        return True
    entries = changes.changes_under(editor.store, stored_keys.changes_key(account.name))
    forgettings = changes.changes_under(editor.store, stored_keys.forgotten_key(account.name))
    kept = [each for each in entries if each.is_block][:1] if record.block else []
    return entries != kept or any(each.id == change.id for each in forgettings)


def _note_the_forgetting(
    store: Store, account: Account, change: Change, counters: list[Record]
) -> None:
    """First of all, so that a payment's late event finds it. It names nobody."""
    what = "forgot the account"
    for name, counter, _ in counters:
        if (
            name.startswith(stored_keys.CREDITS)
            and isinstance(counter, Counter)
            and counter.balance
        ):
            quota = stored_keys.parts_of(name)[0]
            credits = f"{abs(counter.balance):,} credits" + (f" for {quota}" if quota else "")
            what += f", and a debt of {credits}" if counter.balance < 0 else f", and {credits}"
            if counter.balance < 0:
                log.warning("Forgetting the account clears its debt of %s.", credits)
    expiry = Expiry.of(change.at + changes.FORGETTINGS_KEPT_FOR, change.at)
    key = stored_keys.forgotten_key(account.name)
    changes.commit_under(store, key, change, lambda: Commit(what, [], expiry, URGENT))


def _remove_the_record(editor: Editor, account: Account, change: Change) -> None:
    """A block stays, with the entry that says who made it."""
    store, now = editor.store, change.at

    def editing(record: AccountRecord) -> Edit:
        # These first, while the record still says where they are.
        for key in record.keys:
            store.delete(stored_keys.api_key_key(key.digest))
        if record.payer:
            store.delete(stored_keys.payer_key(record.payer))
        return Edit(AccountRecord(block=record.live_block(now)), "forgot the account")

    def only_the_block(body: Any) -> Any:
        blocks = list(filter(changes.is_a_block, body.get("changes", ())))
        return body and {"changes": blocks[:1]}

    _, record = editor.edit(account, change, editing)
    for quota in (None, *editor.policy.quota_names):  # the edit has just written to these
        for key in editor.counters_of(account, quota, now, record):
            store.delete(key.name)
    if record.block:
        update_document(store, stored_keys.changes_key(account.name), only_the_block)
    else:
        store.delete(stored_keys.changes_key(account.name))
        store.delete(stored_keys.plan_key(account.name))


def _take_the_author_out(
    store: Store, key: str, stored: Document, expires: int | None, author: str, now: int
) -> None:
    def without(value: Any, field: str = "") -> Any:
        if isinstance(value, dict):
            return {name: without(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(without, value))
        return A_MEMBER if field in AUTHORS and value == author else value

    # Over the very revision that was found, since a later one may have another expiry.
    save = Save.over(
        key, stored, without(stored.body), Expiry.of(expires, now) if expires else None
    )
    if not store.write([save]).applied:
        raise StoreBusy("an organisation's record changed while a member was being forgotten")
