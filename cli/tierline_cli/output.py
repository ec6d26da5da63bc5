"""Printing to a terminal, where users' text has to stay text."""

import json
from collections.abc import Iterable, Sequence

import click

from tierline.runtime.clock import local_time as local_time
from tierline.runtime.text import printable as printable

_WIDEST = 48  # columns; a longer cell pushes the rest of its own row along


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def warn(message: str) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)


def print_heading(text: str) -> None:
    click.echo(f"\n{click.style(printable(text), bold=True)}")


def print_fields(fields: Iterable[tuple[str, str]], indent: int = 0) -> None:
    rows = [(printable(name), printable(value)) for name, value in fields]
    width = max(len(name) for name, _ in rows)
    for name, value in rows:
        click.echo(f"{' ' * indent}{click.style(name.ljust(width), bold=True)}  {value}")


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str | int]]) -> None:
    """A line for each row, however many. A column with any number in it is set to the right."""
    from rich.cells import cell_len  # some letters take two columns

    cells = [[f"{c:,}" if isinstance(c, int) else printable(c) for c in row] for row in rows]
    places = range(len(headings))
    widths = [min(_WIDEST, max(cell_len(row[n]) for row in [headings, *cells])) for n in places]
    are_numbers = [any(isinstance(row[n], int) for row in rows) for n in places]

    def line(row: Sequence[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        return "  ".join(gaps[n] + row[n] if are_numbers[n] else row[n] + gaps[n] for n in places)

    click.secho(line(headings).rstrip(), bold=True)
    click.echo("\n".join(line(row).rstrip() for row in cells))
