"""Lines of figures as JSON, and as CSV that a spreadsheet opens rightly."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import fields
from datetime import date
from typing import Any

# Wherever a cell can start, if what follows would make it a formula; full-width signs too.
_BEFORE_A_FORMULA = re.compile(r"(?:^|[;\t\r\n])(?=[\s\"]*[-=+@\uff1d\uff0b\uff0d\uff20])")


def columns_of(kind: type) -> list[str]:
    """Of a dataclass: the fields that its repr shows."""
    return [field.name for field in fields(kind) if field.repr]


def as_json(line: Any) -> dict[str, Any]:
    values = ((name, getattr(line, name)) for name in columns_of(type(line)))
    return {name: str(value) if isinstance(value, date) else value for name, value in values}


def csv_text(kind: type, lines: Iterable[object]) -> str:
    """It starts with a byte-order mark, without which Excel misreads accents."""
    text, columns = io.StringIO(), columns_of(kind)
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    text.write("\ufeff" + ",".join(columns) + "\r\n")
    writer.writerows([_cell(getattr(line, name)) for name in columns] for line in lines)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    # Where ; is the separator, a spreadsheet starts a cell after each, whatever the quotes say.
    return _BEFORE_A_FORMULA.sub(r"\g<0>'", value)
