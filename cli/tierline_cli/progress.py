"""A progress bar on standard error, for a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tierline_cli.output import printable

Show = Callable[[str, int], None]  # what is being done, and how much of the total is


@contextmanager
def progress(total: int | None) -> Iterator[Show]:
    """With no total, the bar only shows that it is at work."""
    if not sys.stderr.isatty():
        yield lambda _doing, _done: None
        return

    from rich.console import Console  # slow to import, and a script never needs it
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda doing, done: bar.update(task, description=printable(doing), completed=done)
