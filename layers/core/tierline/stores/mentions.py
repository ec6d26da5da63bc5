"""Whom a record names, where `forget` cannot work the record's key out."""

import json
from collections.abc import Collection, Iterable, Iterator

from tierline.counting import stored_keys
from tierline.counting.counter import Counter
from tierline.identity.callers import ORG, USER
from tierline.stores.base import Record

AUTHORS = ("by", "created_by")  # the fields that say who made a change or a key
OF_ORGANISATIONS = (
    stored_keys.plan_key(ORG),
    stored_keys.changes_key(ORG),
    stored_keys.FORGOTTEN + ORG,
    stored_keys.HISTORY + ORG,
)
PREFIXES = (*stored_keys.COUNTER_PREFIXES, *OF_ORGANISATIONS)


def accounts_in(record: Record) -> set[str]:
    """As stored names: a counter's own account, and the members in an organisation's record."""
    if record.name.startswith(stored_keys.COUNTER_PREFIXES):
        caller = stored_keys.caller_in(record.name)
        return {caller} if caller.startswith((USER, ORG)) else set()
    return set(map(stored_keys.stored_name, members_in(record)))


def members_in(record: Record) -> set[str]:
    """Of an organisation's record or row of history, as it spells them."""
    name, value, _ = record
    if not name.startswith(OF_ORGANISATIONS):
        return set()
    if isinstance(value, Counter):
        member = json.loads(value.facts or "{}").get("user")
        return {USER + member} if member else set()
    return set(_authors_in(value.body))


def mentioning(accounts: Collection[str], pages: Iterable[list[Record]]) -> Iterator[list[Record]]:
    for page in pages:
        yield [record for record in page if not accounts_in(record).isdisjoint(accounts)]


def _authors_in(value: object, field: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _authors_in(each, name)
    elif isinstance(value, list):
        for each in value:
            yield from _authors_in(each)
    elif field in AUTHORS and isinstance(value, str) and value.startswith(USER):
        yield value
