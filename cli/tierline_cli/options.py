"""Options and arguments that several commands share."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from tierline.errors import SettingsError
from tierline.policy import Policy, load_policy
from tierline.runtime import settings
from tierline.runtime.clock import millis
from tierline.runtime.retries import Retries
from tierline.stores import Store, configured_store
from tierline_cli import project

F = TypeVar("F", bound=Callable[..., Any])

STORE_TIMEOUT = 5.0  # seconds: a laptop can be far from the table
RETRIES = Retries.outlasting(STORE_TIMEOUT)


def _overriding(flag: str, setting: str, metavar: str, help: str) -> Callable[[F], F]:
    """An option that works before the command's name and after it."""

    def remember(context: click.Context, _option: click.Parameter, value: str | None) -> None:
        if value is not None:
            context.meta[setting] = value

    help = f"{help} Overrides {setting}."
    return click.option(flag, metavar=metavar, help=help, expose_value=False, callback=remember)


def policy_option(command: F) -> F:
    decorate: Callable[[F], F] = _overriding("--policy", settings.POLICY, "FILE", "The policy.")
    return decorate(command)


def store_option(command: F) -> F:
    help = "dynamodb://<table> or redis://<host>."
    decorate: Callable[[F], F] = _overriding("--store", settings.STORE, "URL", help)
    return decorate(command)


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def policy_file() -> Path:
    """The one that is set; else this project's; else the one that tierline ships."""
    if chosen := _setting(settings.POLICY):
        return Path(chosen)
    if nearby := project.own_policy():
        return nearby
    click.echo("No policy here, so using the shipped one. Name yours with --policy.", err=True)
    return project.shipped() / project.POLICY


def chosen_policy() -> Policy:
    return load_policy(policy_file())


def store_url() -> str:
    if url := _setting(settings.STORE):
        return url
    raise SettingsError(
        f"No store is set. Pass --store dynamodb://<table> or set {settings.STORE}. "
        "A deployed stack has it as its output Store, and `tierline dev` prints its own."
    )


def chosen_store() -> Store:
    return configured_store(STORE_TIMEOUT, store_url())


def now() -> int:
    return millis(time.time())


def _setting(name: str) -> str | None:
    value: str | None = click.get_current_context().meta.get(name)
    return value or os.environ.get(name)
