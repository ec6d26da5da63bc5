"""Brings in keys that another system made. A run that failed halfway is finished by the next."""

from collections.abc import Sequence
from typing import Literal

from tierline.accounts.api_keys import MAX_KEYS, described, with_keys
from tierline.accounts.changes import Change, Commit, commit
from tierline.accounts.core import Core
from tierline.accounts.keeping import LASTING, PASSING, check_keeping
from tierline.accounts.record import ApiKey, body_of, record_from
from tierline.counting import stored_keys
from tierline.errors import InputError
from tierline.identity.callers import Account
from tierline.stores import Save

State = Literal["new", "present", "ended"]


class KeyUnfit(InputError):
    def __init__(self, key: ApiKey, problem: str) -> None:
        super().__init__(problem)
        self.key = key


class KeyImport:
    """Call `states` for every account, then `begin`, `add` for each, and `finish`.

    Accounts may be taken in parallel. The store is asked once whether it keeps them, and to do so.
    """

    def __init__(self, core: Core, change: Change) -> None:
        self._store = core.store
        self._plans = core.plans
        self._retries = core.retries
        self._change = change

    def states(self, account: Account, keys: Sequence[ApiKey]) -> list[State]:
        """What importing each would mean. It only reads. Raises KeyUnfit."""
        return self._retries.run(lambda: self._states(account, keys))

    def begin(self) -> None:
        """Raises StoreForgets."""
        self._retries.run(lambda: check_keeping(self._store, LASTING))

    def add(self, account: Account, keys: Sequence[ApiKey]) -> None:
        """Counters keep their cached terms: a key that those do not vouch for renews them."""
        name, now = stored_keys.plan_key(account.name), self._change.at

        def prepare() -> Commit | None:
            stored = self._store.load(name)
            record = record_from(stored.body)
            held = {key.digest for key in record.keys}  # by a run beside this one
            if not (new := [key for key in keys if key.digest not in held]):
                return None
            edit = with_keys(self._store, account, record, new, now)
            body = body_of(edit.record, stored.body, account.name)
            save = Save.over(name, stored, body)
            marks = [Save.first(stored_keys.imported_key(key.digest), {"at": now}) for key in new]
            what = "imported " + (described(new[0]) if len(new) == 1 else f"{len(new)} keys")
            return Commit(what, [save, *edit.writes, *marks], keeping=PASSING)  # see `begin`

        self._retries.run(lambda: commit(self._store, account.name, self._change, prepare))

    def finish(self) -> None:
        self._retries.run(self._store.persist)

    def _states(self, account: Account, keys: Sequence[ApiKey]) -> list[State]:
        record, now = self._plans.record(account), self._change.at
        held = {key.digest: key for key in record.keys}
        room = MAX_KEYS - len(record.live_keys(now))
        states: list[State] = []
        for key in keys:
            if key.digest in held:
                states.append("present" if held[key.digest].ends > now else "ended")
            elif self._store.load(stored_keys.api_key_key(key.digest)).revision:
                raise KeyUnfit(key, "Another account has this key. `tierline key find` names it.")
            elif key.ends <= now or self._store.load(stored_keys.imported_key(key.digest)).revision:
                states.append("ended")
            elif (room := room - 1) < 0:
                raise KeyUnfit(key, f"Its account would have more than {MAX_KEYS} live keys.")
            else:
                states.append("new")
        return states
