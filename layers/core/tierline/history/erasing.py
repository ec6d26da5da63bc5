"""Takes a forgotten account out of history."""

from contextlib import suppress
from datetime import timedelta

from tierline.counting.counter import Counter
from tierline.counting.stored_keys import unnamed
from tierline.counting.writes import Replace
from tierline.errors import NoSuchTable, StoreBusy
from tierline.history.rows import Facts, Figures, Row, Rows, row_of
from tierline.policy import Policy
from tierline.policy.schema import MAX_HISTORY_DAYS
from tierline.stores import Record, Store
from tierline.stores.base import MAX_CONFLICTS, Counters


def rows_of(policy: Policy, store: Store, account: str, now: int) -> Counters:
    """Also where an earlier policy kept them for longer."""
    today = policy.calendar.date_at(now)
    first, last = today - timedelta(days=MAX_HISTORY_DAYS + 7), today + timedelta(days=2)
    with suppress(NoSuchTable):  # release 1.1 made none
        return [row for page in store.history(unnamed(account), first, last) for row in page]
    return []


def take_the_member_out(policy: Policy, store: Store, record: Record, user: str, now: int) -> None:
    """Moves an organisation's row to the one that names no member, so that its totals stay."""
    (name, _, expires), rows = record, Rows(policy, store)
    key = rows.key_of(Row(name), now, expires)
    for _ in range(MAX_CONFLICTS):
        if (row := store.read(key)).facts is None or Facts.read(row.facts).user != user:
            return
        figures = Figures.of(row)
        nameless = row_of(Row(name).day, Facts.read(row.facts)._replace(user=None))
        # The row keeps its name until it is deleted, so that a run that fails here is finished.
        emptied = Counter(revision=row.revision + 1, write_ids=row.write_ids, facts=row.facts)
        if store.write(
            [Replace(key, emptied), rows.adding(nameless, figures, now, expires)]
        ).applied:
            store.delete(name)
            return
    raise StoreBusy("a row of history kept changing while it was being moved")
