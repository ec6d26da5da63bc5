"""Inline SVG. Lengths are percentages and labels are left to HTML, so a chart fits any width."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from markupsafe import Markup

from tierline.pages.document import templates

_LEAST = 1.0  # percent: something must not look like nothing


class Column(NamedTuple):
    label: str
    value: int | None  # None: not known
    is_partial: bool = False  # the true figure may be higher


def bar(value: int, whole: int, class_: str = "") -> Markup:
    """Only for the eye: the number always stands beside it."""
    return Markup(_shapes().bar(_percent(value, whole), class_))


def column_chart(
    columns: Sequence[Column], description: str, number: Callable[[int], str] = "{:,}".format
) -> Markup:
    """A run of unknown days is one shaded stretch, which cannot be taken for days of no use."""
    peak, place = max(column.value or 0 for column in columns), 100 / len(columns)
    shapes: list[Markup] = []
    for is_unknown, run in groupby(enumerate(columns), lambda each: each[1].value is None):
        lefts = {index * place: column for index, column in run}
        if is_unknown:
            labels = [column.label for column in lefts.values()]
            shapes.append(_shapes().unknown(labels, min(lefts), len(lefts) * place))
            continue
        for left, (label, value, is_partial) in lefts.items():
            title, height = f"{label}: {number(value or 0)}", _percent(value or 0, peak)
            shapes.append(_shapes().column(title, left, place, height, is_partial))
    return Markup(_shapes().columns(shapes, description))


def _shapes() -> Any:
    return templates().get_template("charts.html").module


def _percent(value: int, whole: int) -> float:
    return max(100 * value / whole, _LEAST) if value else 0
