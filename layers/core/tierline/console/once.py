"""A form makes its change once, however often it is sent and whichever instance it reaches."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tierline.accounts.changes import new_revision
from tierline.counting.stored_keys import marker_key
from tierline.errors import InputError, NotFoundError, PolicyError
from tierline.runtime.clock import DAY, Expiry
from tierline.runtime.retries import Retries
from tierline.stores import Store, update_document

REFUSALS = (InputError, NotFoundError, PolicyError)  # after these, nothing has changed

_REMEMBERED_FOR = 7 * DAY  # a tab can stay open over a weekend


class AlreadySent(Exception):
    pass


@contextmanager
def once(store: Store, retries: Retries, form: Mapping[str, str], now: int) -> Iterator[None]:
    """`form` holds a random serial, so the same change from a newly opened form counts anew."""
    marker = marker_key("form", *(part for field in sorted(form.items()) for part in field))
    mine, expiry = {"attempt": new_revision()}, Expiry.of(now + _REMEMBERED_FOR, now)
    _, first = retries.run(lambda: update_document(store, marker, lambda b: b or mine, expiry))
    if first != mine:
        raise AlreadySent
    try:
        yield
    except REFUSALS:
        retries.run(lambda: store.delete(marker))
        raise
