"""Inline SVG. Lengths are percentages and labels are left to HTML, so a chart fits any width."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element

from tierline.pages.markup import tag

_GAP = 0.22  # of a column's place
_LEAST = 1.0  # percent: something must not look like nothing
_ROOM_FOR_WORDS = 28  # percent of the width, on a phone


class Column(NamedTuple):
    label: str
    value: int | None  # None: not known


def bar(value: int, whole: int, class_: str = "") -> Element:
    """Only for the eye: the number always stands beside it."""
    filled = tag("rect", width=f"{_percent(value, whole):.1f}%", height="100%")
    return tag("svg", filled, class_=f"bar {class_}".strip(), aria_hidden="true")


def column_chart(columns: Sequence[Column], description: str) -> Element:
    peak = max(column.value or 0 for column in columns)
    place = 100 / len(columns)
    shapes = []
    for is_unknown, run in groupby(enumerate(columns), lambda each: each[1].value is None):
        places = dict(run)
        if is_unknown:
            shapes.append(_unknown([*places.values()], min(places) * place, place))
        else:
            shapes += (_column(each, index * place, place, peak) for index, each in places.items())
    return tag("svg", *shapes, class_="columns", role="img", aria_label=description)


def _column(column: Column, left: float, place: float, peak: int) -> Element:
    height = _percent(column.value or 0, peak)
    return tag(
        "rect",
        tag("title", f"{column.label}: {column.value:,}"),
        x=f"{left + _GAP / 2 * place:.1f}%",
        y=f"{100 - height:.1f}%",
        width=f"{(1 - _GAP) * place:.1f}%",
        height=f"{height:.1f}%",
        rx="2",
    )


def _unknown(run: Sequence[Column], left: float, place: float) -> Element:
    """One shaded stretch, which cannot be taken for columns or for days of no use."""
    width = len(run) * place
    days = " to ".join(dict.fromkeys((run[0].label, run[-1].label)))
    words = "not known" if width >= _ROOM_FOR_WORDS else "?"
    return tag(
        "g",
        tag("title", f"{days}: not known"),
        tag("rect", x=f"{left:.1f}%", width=f"{width:.1f}%", height="100%"),
        tag("text", words, x=f"{left + width / 2:.1f}%", y="56%"),
        class_="unknown",
    )


def _percent(value: int, whole: int) -> float:
    return max(100 * value / whole, _LEAST) if value else 0
