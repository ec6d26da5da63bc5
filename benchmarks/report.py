"""What sections share: how large a run is, its tables, and its verdict."""

import os
import re
import sys
from collections.abc import Iterable, Sequence

SCALE = "BENCH_SCALE"
MISSED = 3  # the exit status of a section that ran to its end and missed a target
VERDICT = re.compile(r"- \**Target ")  # a line that `conclude` prints


def sized(count: int) -> int:
    return max(2, int(count * float(os.environ.get(SCALE, "1"))))


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> None:
    """The first `labels` columns hold text; the others hold figures."""
    rule = ["---"] * labels + ["---:"] * (len(heading) - labels)
    for row in (heading, rule, *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print()


def at_most(what: str, ratio: float, most: float, rival: str) -> tuple[str, bool]:
    """A target for `conclude`: one time as a share of another."""
    return f"{what} takes at most {most:.2f} of the time of {rival} ({ratio:.2f})", ratio <= most


def conclude(targets: dict[str, bool]) -> None:
    for target, is_met in targets.items():
        print(f"- {'Target met' if is_met else '**Target missed**'}: {target}.")
    if not all(targets.values()):
        sys.exit(MISSED)
