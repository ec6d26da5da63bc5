"""CSV as spreadsheets save it. A cell may hold a key, so no message here shows one."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import click

from tierline.errors import InputError
from tierline.runtime.clock import parse_time
from tierline.runtime.text import decoded
from tierline_cli.output import warn

MAX_MEGABYTES = 100
MAX_LINES = 1_000_000
MAX_HEADER_LINE = 50

_SEPARATORS = ",;\t|"
_WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_LOCAL_DATE = re.compile(r"(\d{1,2})[/.-](\d{1,2})[/.-](\d{4})\b")
_YEAR_FIRST = re.compile(r"(\d{4})[/.](\d{1,2})[/.](\d{1,2})\b")


class Row(NamedTuple):
    file: str
    line: int
    cells: dict[str, str]  # of every column that was asked for, trimmed; "" where there is none

    def error(self, problem: object) -> InputError:
        return InputError(f"{self.file}, line {self.line}: {problem}")


def read_rows(
    file: str | Path, needed: Sequence[str | tuple[str, ...]], optional: Sequence[str] = ()
) -> list[Row]:
    """The rows under the header that are not empty. A tuple in `needed` is a choice of columns.

    The file "-" is standard input. Raises InputError.
    """
    name = "standard input" if file == "-" else str(file)
    choices = [(each,) if isinstance(each, str) else each for each in needed]
    wanted = [*(column for choice in choices for column in choice), *optional]
    try:
        lines = _lines(file)
        above, separator = _find_header(lines, choices)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None

    records = _records(name, lines, above, separator)
    header = _lowered(next(records)[1])
    if twice := [column for column in wanted if header.count(column) > 1]:
        raise Row(name, above + 1, {}).error(f"There are two columns {twice[0]}. Keep one.")
    if others := [repr(column[:40]) for column in header if column and column not in wanted]:
        warn(f"{name}: left unread: {', '.join(others)}. The columns read are {', '.join(wanted)}.")

    rows = []
    for line, cells in records:
        by_column = dict(zip_longest(header, cells, fillvalue=""))
        row = Row(name, line, {column: by_column.get(column, "") for column in wanted})
        if any(cells[len(header) :]):
            fix = f"Put a cell that holds {separator!r} in double quotes."
            raise row.error(f"It has more cells than the header has columns. {fix}")
        if _lowered(cells) != header:  # as where two files were joined
            rows.append(row)
    return rows


def read_times(rows: Sequence[Row], column: str, zone: tzinfo) -> list[datetime | None]:
    """A spreadsheet saves a date as its country writes it. The column has to show which way."""
    dates = filter(None, (_LOCAL_DATE.match(row.cells[column]) for row in rows))
    day_first = {int(date[1]) > 12 for date in dates if max(int(date[1]), int(date[2])) > 12}
    return [_time(row, column, zone, day_first) if row.cells[column] else None for row in rows]


def _time(row: Row, column: str, zone: tzinfo, day_first: set[bool]) -> datetime:
    text, fix = row.cells[column], "Write it as 2030-01-31 or 2030-01-31T18:00:00-03:00."
    if date := _YEAR_FIRST.match(text):
        text = f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}{text[date.end() :]}"
    elif date := _LOCAL_DATE.match(text):
        if len(day_first) != 1 and int(date[1]) != int(date[2]):
            raise row.error(f"Its {column} could have the day or the month first. {fix}")
        day, month = date.group(1, 2) if True in day_first else date.group(2, 1)
        text = f"{date[3]}-{month:0>2}-{day:0>2}{text[date.end() :]}"
    with suppress(ValueError):
        return parse_time(re.sub(r" (\d:)", r" 0\1", text), zone)
    raise row.error(f"Its {column} is no time. {fix}")


def _lines(file: str | Path) -> list[str]:
    try:
        with click.open_file(file, "rb") as stream:
            content = stream.read((MAX_MEGABYTES << 20) + 1)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}).") from None
    if len(content) > MAX_MEGABYTES << 20:
        raise InputError(f"is over {MAX_MEGABYTES} MB, the limit. Split it.")
    if content.startswith(_WORKBOOKS):
        raise InputError("is a workbook or an archive. Save the sheet as CSV.")
    lines = list(islice(io.StringIO(decoded(content), newline=None), MAX_LINES + 1))
    if len(lines) > MAX_LINES:
        raise InputError(f"has over {MAX_LINES:,} lines, the limit. Split it.")
    return lines


def _find_header(lines: list[str], choices: list[tuple[str, ...]]) -> tuple[int, str]:
    """How many lines stand above it, and the separator under which it names the columns."""
    for above, line in enumerate(lines[:MAX_HEADER_LINE]):
        start = line[: csv.field_size_limit()]
        for separator in _SEPARATORS:
            cells = next(csv.reader([start], delimiter=separator, skipinitialspace=True))
            if all(set(choice) & set(_lowered(cells)) for choice in choices):
                return above, separator
    names = " and ".join(" or ".join(choice) for choice in choices)
    raise InputError(
        f"has no header in its first {MAX_HEADER_LINE} lines. Add one that names the columns "
        f"{names}."
    )


def _records(
    name: str, lines: list[str], above: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    """Each with the line on which it starts."""
    # Unless it is strict, a quote that is left open swallows the rest of the file.
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield line, cells
            line = above + reader.line_num + 1
    except csv.Error:
        problem = "A double quote is not closed where its cell ends, or a cell is over 128 KB."
        raise Row(name, line, {}).error(problem) from None


def _lowered(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]
