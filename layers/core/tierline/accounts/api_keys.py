"""Making, listing and ending an account's API keys."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from tierline.accounts.changes import Change, new_revision
from tierline.accounts.editor import Edit, Editor
from tierline.accounts.record import AccountRecord, ApiKey
from tierline.counting import stored_keys
from tierline.counting.terms import FOREVER
from tierline.errors import InputError, NotFoundError
from tierline.identity.api_keys import digest_of, hint_of, is_well_formed
from tierline.identity.callers import KEY_ID_LENGTH, Account, key_id_of
from tierline.runtime.clock import SECOND
from tierline.stores import Save, Store

MAX_KEYS = 25
ENDED_KEYS_KEPT = 10  # so that support can tell whose a key was, and `forget` can find it
_AT_ONCE = 1  # a moment that has passed on every clock


@dataclass(frozen=True)
class NewKey:
    """The only place where `key` is ever shown."""

    id: str
    key: str = field(repr=False)
    name: str


@dataclass(frozen=True)
class KeyInfo:
    id: str
    name: str
    hint: str
    created: datetime | None
    created_by: str
    until: datetime | None
    last_used: datetime | None  # it may lag by a day

    def as_json(self) -> dict[str, Any]:
        values = vars(self).items()
        return {k: int(v.timestamp()) if isinstance(v, datetime) else v for k, v in values}


class ApiKeys:
    """The secret is passed in, so that a retry stores the same key."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._store = editor.store

    def live(self, account: Account, now: int) -> list[KeyInfo]:
        return [
            KeyInfo(
                id=key.id,
                name=key.name,
                hint=key.hint,
                created=_moment(key.created),
                created_by=key.created_by,
                until=_moment(key.ends),
                last_used=_moment(self._store.load(stored_keys.api_key_key(key.digest)).touched),
            )
            for key in self._editor.plans.record(account).live_keys(now)
        ]

    def owner_of(self, secret: str) -> str | None:
        keys = self._editor.policy.keys
        if not (is_well_formed(secret) or (keys and keys.imported)):
            return None
        return self._store.load(stored_keys.api_key_key(digest_of(secret))).body.get("account")

    def create(
        self, account: Account, secret: str, name: str, until: int | None, change: Change
    ) -> NewKey:
        key = ApiKey(digest_of(secret), name, hint_of(secret), change.at, change.by, until)
        self._editor.edit(
            account, change, lambda r: with_keys(self._store, account, r, [key], change.at)
        )
        return NewKey(key.id, secret, name)

    def rotate(
        self, account: Account, key_id: str, secret: str, overlap: int, change: Change
    ) -> NewKey:
        """The new key has the old one's name and expiry."""

        def editing(record: AccountRecord) -> Edit | None:
            if (old := record.live_key(key_id, change.at)) is None:
                return None
            new = ApiKey(
                digest_of(secret), old.name, hint_of(secret), change.at, change.by, old.until
            )
            retired = _retiring(record, old, change.at + overlap if overlap else _AT_ONCE)
            edit = with_keys(self._store, account, retired, [new], change.at)
            return edit._replace(what=f"rotated {described(old)} to {new.id}")

        _, after = self._editor.edit(account, change, editing)
        if made := after.live_key(key_id_of(digest_of(secret)), change.at):
            return NewKey(made.id, secret, made.name)
        raise _not_found(account, key_id)

    def revoke(self, account: Account, key_id: str, change: Change) -> None:
        """The key's own record goes last, so that a run that failed halfway can be finished."""

        def editing(record: AccountRecord) -> Edit | None:
            if (key := record.live_key(key_id, change.at)) is None:
                return None
            return Edit(_retiring(record, key, _AT_ONCE), f"revoked {described(key)}")

        _, after = self._editor.edit(account, change, editing)
        key = next((each for each in after.keys if each.id == key_id), None)
        if key is None:
            raise _not_found(account, key_id)
        index = self._store.load(name := stored_keys.api_key_key(key.digest))
        if not index.revision or index.body.get("revoked") not in (None, change.id):
            raise _not_found(account, key_id)
        self._store.write([Save.over(name, index, {**index.body, "revoked": change.id})])


def with_keys(
    store: Store, account: Account, record: AccountRecord, keys: Sequence[ApiKey], now: int
) -> Edit:
    """Adds them, and clears away those that ended long ago."""
    if len(live := record.live_keys(now)) + len(keys) > MAX_KEYS:
        raise InputError(f"An account can have {MAX_KEYS} keys at a time. Revoke one first.")
    ended = [key for key in record.keys if key not in live]
    for key in ended[:-ENDED_KEYS_KEPT]:
        store.delete(stored_keys.api_key_key(key.digest))
    revision = record.keys_revision or new_revision()
    owner = {"account": account.name}
    indexes = [Save.first(stored_keys.api_key_key(key.digest), owner) for key in keys]
    after = record._replace(keys=(*ended[-ENDED_KEYS_KEPT:], *live, *keys), keys_revision=revision)
    return Edit(after, f"created {described(keys[0])}", indexes)


def described(key: ApiKey) -> str:
    return f"the key {key.id}" + (f" ({key.name})" if key.name else "")


def _retiring(record: AccountRecord, key: ApiKey, moment: int) -> AccountRecord:
    retired = key._replace(retired=min(moment, key.ends))
    keys = tuple(retired if each == key else each for each in record.keys)
    return record._replace(keys=keys, keys_revision=new_revision())


def _not_found(account: Account, key_id: str) -> NotFoundError:
    is_id = len(key_id) <= KEY_ID_LENGTH  # or it may be a key itself, which no message may hold
    which = f"key {key_id!r}" if is_id else "key with that id. Give a key's id, not the key"
    return NotFoundError(f"{account.name!r:.80} has no live {which}.")


def _moment(at: int) -> datetime | None:
    return datetime.fromtimestamp(at // SECOND, UTC) if 0 < at < FOREVER else None
