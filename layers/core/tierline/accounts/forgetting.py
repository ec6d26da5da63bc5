"""Removes what is stored about an account. A run that failed halfway is finished by the next."""

from tierline.accounts.changes import Change
from tierline.accounts.editor import Edit, Editor
from tierline.accounts.record import AccountRecord
from tierline.counting import stored_keys
from tierline.identity.callers import Account
from tierline.reporting.archive import Archive


def forget(editor: Editor, archive: Archive, account: Account, change: Change) -> None:
    store, now = editor.store, change.at

    def editing(record: AccountRecord) -> Edit:
        # These first, while the record still says where they are.
        for key in record.keys:
            store.delete(stored_keys.api_key_key(key.digest))
        if record.payer:
            store.delete(stored_keys.payer_key(record.payer))
        return Edit(AccountRecord(block=record.live_block(now)), "forgot the account")

    _, record = editor.edit(account, change, editing)

    # A scan may miss what was written a moment ago, so the present counters go by name.
    quotas = (None, *editor.policy.quota_names)
    names = {key.name for q in quotas for key in editor.counters_of(account, q, now, record)}
    names |= {stored_keys.credits_key(account.name, quota).name for quota in quotas}
    stored_name = stored_keys.stored_name(account.name)
    for page in store.scan(stored_keys.COUNTER_PREFIXES):
        names.update(name for name, _ in page if stored_keys.caller_in(name) == stored_name)
    for name in names:
        store.delete(name)
    archive.forget(stored_name, now)
    store.delete(stored_keys.changes_key(account.name))
    if not record.block:
        store.delete(stored_keys.plan_key(account.name))
    store.persist()
