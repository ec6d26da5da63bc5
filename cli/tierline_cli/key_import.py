"""Checks all of a file's keys against the store, and only then stores the new ones."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tierline.accounts.key_import import KeyImport, KeyUnfit, State
from tierline.accounts.record import ApiKey
from tierline.identity.callers import Account
from tierline_cli.key_file import Entry
from tierline_cli.progress import progress

T = TypeVar("T")
Keys = Mapping[Account, list[ApiKey]]

_THREADS = 8  # a laptop can be far from the store
_BATCH = 1000  # accounts; each that waits for a thread takes memory


def import_keys(work: KeyImport, entries: Mapping[str, Entry], is_dry: bool) -> Counter[State]:
    keys, new = defaultdict(list), defaultdict(list)
    for entry in entries.values():
        keys[entry.account].append(entry.key)
    try:
        states = _for_each("Checking", work.states, keys)
    except KeyUnfit as unfit:
        raise entries[unfit.key.digest].row.error(unfit) from None
    for account, own in zip(keys, states, strict=True):
        for key, state in zip(keys[account], own, strict=True):
            if state == "new":
                new[account].append(key)
    if not is_dry:
        work.begin()
        _for_each("Storing", work.add, new)
        work.finish()
    return Counter(state for own in states for state in own)


def _for_each(doing: str, step: Callable[[Account, list[ApiKey]], T], keys: Keys) -> list[T]:
    accounts, results = list(keys), list[T]()
    with progress(len(accounts)) as show, ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, len(accounts), _BATCH):
            batch = accounts[start : start + _BATCH]
            for result in pool.map(lambda account: step(account, keys[account]), batch):
                results.append(result)
                show(doing, len(results))
    return results
