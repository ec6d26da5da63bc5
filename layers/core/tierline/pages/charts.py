"""Inline SVG. Lengths are percentages and labels are left to HTML, so a chart fits any width."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from tierline.pages.markup import tag

_GAP = 0.22  # of a column's place
_LEAST = 1.0  # percent: something must not look like nothing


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
    for index, (label, value) in enumerate(columns):
        if value is None:
            middle = f"{(index + 0.5) * place:.1f}%"
            shapes.append(tag("text", "?", tag("title", f"{label}: not known"), x=middle, y="92%"))
        else:
            height = _percent(value, peak)
            shapes.append(
                tag(
                    "rect",
                    tag("title", f"{label}: {value:,}"),
                    x=f"{(index + _GAP / 2) * place:.1f}%",
                    y=f"{100 - height:.1f}%",
                    width=f"{(1 - _GAP) * place:.1f}%",
                    height=f"{height:.1f}%",
                    rx="2",
                )
            )
    return tag("svg", *shapes, class_="columns", role="img", aria_label=description)


def _percent(value: int, whole: int) -> float:
    return max(100 * value / whole, _LEAST) if value else 0
