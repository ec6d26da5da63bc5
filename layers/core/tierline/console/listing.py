"""The list of accounts, in pages."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from starlette.responses import Response

from tierline.accounts import arguments
from tierline.accounts.listing import AccountLine
from tierline.console import fields
from tierline.console.background import Background
from tierline.console.visit import Visit
from tierline.counting.stored_keys import ADDRESS_BLOCKS
from tierline.runtime.clock import MINUTE, SECOND
from tierline.runtime.csv_text import csv_text

PAGE_SIZE = 50
_PAGED_FOR = 5 * MINUTE  # how long the pages of one list go without a new scan


class Filters(NamedTuple):
    """The arguments of `accounts.all`."""

    plan: str | None
    near: int | None
    blocked: bool

    @classmethod
    def of(cls, visit: Visit) -> "Filters":
        plan, near = visit.query.get("plan"), visit.query.get("near")
        return cls(
            arguments.plan(plan, visit.limiter.policy) if plan else None,
            fields.whole_number(near, "The share", 0, 100) if near else None,
            bool(visit.query.get("blocked")),
        )

    @property
    def typed(self) -> Mapping[str, str]:
        near = "" if self.near is None else str(self.near)
        return {"plan": self.plan or "", "near": near, "blocked": "on" * self.blocked}


class _List(NamedTuple):
    filters: Filters
    read_at: int
    rows: Sequence[AccountLine]


class Listing:
    """Opening the list scans the store. Turning its pages does not, so no row shifts meanwhile."""

    def __init__(self) -> None:
        self._scans = Background[_List]()
        self._latest: _List | None = None

    def show(self, visit: Visit) -> Response:
        filters, asked, listed = Filters.of(visit), visit.query.get("page"), self._latest
        page = fields.whole_number(asked, "The page", 1) if asked else 1
        is_at_hand = (
            listed and listed.filters == filters and visit.now < listed.read_at + _PAGED_FOR
        )
        if not (asked and is_at_hand):
            listed = self._latest = self._scan(visit, filters)
        if listed is None:
            again = visit.url("/accounts", page=asked, **filters.typed)
            return visit.still_reading("The accounts are still being read", again)
        pages = max(1, -(-len(listed.rows) // PAGE_SIZE))
        page = min(page, pages)
        first = (page - 1) * PAGE_SIZE
        return visit.page(
            "accounts",
            filters=filters,
            read_at=listed.read_at // SECOND,
            rows=listed.rows[first : first + PAGE_SIZE],
            lacking=sum(bool(row.lacking) for row in listed.rows),
            has_plan_source=visit.limiter.core.plans.source_kind != "builtin",
            total=len(listed.rows),
            first=first,
            page=page,
            pages=pages,
        )

    def _scan(self, visit: Visit, filters: Filters) -> _List | None:
        core, accounts = visit.limiter.core, visit.limiter.accounts
        # One read first, or a store that hangs would pass for one that is large.
        core.retries.run(partial(core.store.load, ADDRESS_BLOCKS))

        def read() -> _List:
            return _List(filters, visit.now, accounts.all(**filters._asdict()))

        return self._scans.result(filters, read, core.now)


def download(visit: Visit) -> Response:
    rows = visit.limiter.accounts.all(**Filters.of(visit)._asdict())
    return visit.download("accounts.csv", csv_text(AccountLine, rows))
