"""The file of `key import`. Any cell may hold a key, so no message shows one."""

import re
from base64 import urlsafe_b64decode
from datetime import datetime
from typing import NamedTuple

from tierline.accounts import arguments
from tierline.accounts.changes import Change
from tierline.accounts.record import ApiKey
from tierline.errors import InputError
from tierline.identity.api_keys import IMPORTED_HINT, digest_of, is_well_formed
from tierline.identity.callers import Account
from tierline.policy import Policy
from tierline.runtime.clock import millis
from tierline_cli.spreadsheet import Row, read_rows, read_times

MAX_KEY_LENGTH = 1024

_KEY = re.compile(rf"[!-~]{{1,{MAX_KEY_LENGTH}}}")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_HEX = re.compile(r"[0-9a-fA-F]{64}")
_BASE64 = re.compile(r"[\w+/-]{43}=?", re.ASCII)


class Entry(NamedTuple):
    row: Row
    account: Account
    key: ApiKey


def read_keys(file: str, policy: Policy, change: Change) -> dict[str, Entry]:
    """By digest, so a line that is repeated counts once. Raises InputError."""
    entries: dict[str, Entry] = {}
    rows = read_rows(file, ["caller", ("key", "sha256")], ["name", "until"])
    for row, end in zip(rows, read_times(rows, "until", policy.calendar.zone), strict=True):
        entry = Entry(row, _account(row, policy), _key(row, end, change))
        first = entries.setdefault(entry.key.digest, entry)
        if (first.account, first.key.until) != (entry.account, entry.key.until):
            raise row.error(f"Line {first.row.line} has the same key, with another caller or end.")
    return entries


def _account(row: Row, policy: Policy) -> Account:
    try:
        return arguments.account(row.cells["caller"], policy, "have keys")
    except InputError:
        raise row.error("Its caller is no account. Write user:42 or org:acme.") from None


def _key(row: Row, end: datetime | None, change: Change) -> ApiKey:
    secret, name = row.cells["key"], row.cells["name"]
    digest = _digest(row)
    try:
        name = name.replace(secret, "…") if secret else name
        name = arguments.words(name, "Its name", arguments.MAX_NAME)
    except InputError as error:
        raise row.error(error) from None
    until = max(1, millis(end.timestamp())) if end else None  # 0 would be no end
    return ApiKey(digest, name, IMPORTED_HINT, change.at, change.by, until)


def _digest(row: Row) -> str:
    secret, hashed = row.cells["key"], row.cells["sha256"]
    if _ROUNDED.fullmatch(secret or hashed):
        raise row.error("A spreadsheet has rounded its key as a number. Open the column as text.")
    if _BASE64.fullmatch(hashed):
        hashed = urlsafe_b64decode(hashed + "=").hex()
    if hashed and not _HEX.fullmatch(hashed):
        raise row.error("Its sha256 is neither 64 hex digits nor 44 characters of base64.")
    if not secret:
        if not hashed:
            raise row.error("It has neither a key nor a sha256.")
        return hashed.lower()
    if not _KEY.fullmatch(secret):
        raise row.error(f"A key is up to {MAX_KEY_LENGTH:,} ASCII characters, with no space.")
    if is_well_formed(secret):  # once revoked, it leaves nothing that could keep it revoked
        raise row.error("tierline made this key. Move such keys with `tierline export`.")
    if hashed and hashed.lower() != digest_of(secret):
        raise row.error("Its sha256 is not that of its key. Give one of the two.")
    return digest_of(secret)
