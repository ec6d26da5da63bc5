"""An account's history, added up for a chart and its tables. Pure."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from typing import NamedTuple, TypeVar

from tierline.history.reading import HistoryRow

_Name = TypeVar("_Name")


class Use(NamedTuple):
    """Of one quota, since the units of different quotas cannot be added."""

    quota: str | None
    total: int
    by_day: dict[date, int]  # every day, oldest first
    by_key: list[tuple[str | None, int]]  # the most first
    by_route: list[tuple[str | None, int]]
    by_user: list[tuple[str | None, int]]


def use_by_quota(rows: Iterable[HistoryRow], first: date, last: date) -> list[Use]:
    """The main quota first. One that has no rows is left out."""
    quotas: dict[str | None, list[HistoryRow]] = {}
    for row in sorted(rows, key=lambda row: row.quota or ""):
        quotas.setdefault(row.quota, []).append(row)
    days = [first + timedelta(n) for n in range((last - first).days + 1)]
    return [
        Use(
            quota,
            total=sum(row.units for row in its_rows),
            by_day=dict.fromkeys(days, 0) | _units(its_rows, lambda row: row.day),
            by_key=_units(its_rows, lambda row: row.key_id).most_common(),
            by_route=_units(its_rows, lambda row: row.route).most_common(),
            by_user=_units(its_rows, lambda row: row.user).most_common(),
        )
        for quota, its_rows in quotas.items()
    ]


def _units(rows: Iterable[HistoryRow], name_of: Callable[[HistoryRow], _Name]) -> Counter[_Name]:
    units = Counter[_Name]()
    for row in rows:
        units[name_of(row)] += row.units
    return units
