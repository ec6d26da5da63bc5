"""Printing to a terminal, where users' text has to stay text."""

import json
from collections.abc import Iterable

import click

from tierline.runtime.clock import local_time as local_time
from tierline.runtime.text import printable as printable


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
