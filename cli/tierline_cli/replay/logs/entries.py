"""What every format is read into."""

import re
from collections.abc import Sequence
from typing import NamedTuple

MAYBE_STAGE = "~"  # before a path whose first segment may be API Gateway's stage or base path
MARGIN = "[^!-~]*+"  # a line's first field starts at its first visible ASCII character


class Entries(NamedTuple):
    """Columns with one item for each line. What a line leaves out is "" or "-"."""

    times: list[int]  # negative for a line that could not be read
    targets: Sequence[str]  # such as "GET /api/search"; never with a line break
    addresses: Sequence[str]
    users: Sequence[str]
    forwarded: Sequence[str]  # X-Forwarded-For


def capture(pattern: re.Pattern[str], lines: Sequence[str]) -> dict[str, Sequence[str]]:
    """A column for each of the pattern's groups, with "" where it did not match."""
    nothing = ("",) * pattern.groups
    cells: list[str] = []
    for match in map(pattern.match, lines):
        cells += match.groups("") if match else nothing
    return {name: cells[n - 1 :: pattern.groups] for name, n in pattern.groupindex.items()}


def blanks(lines: Sequence[object]) -> list[str]:
    return [""] * len(lines)
