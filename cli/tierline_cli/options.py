"""Options and arguments that several commands share."""

import getpass
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from tierline.errors import SettingsError
from tierline.policy import Policy, load_policy
from tierline.runtime import settings
from tierline.runtime.clock import millis
from tierline.runtime.retries import Retries
from tierline.stores import Store, configured_store
from tierline.stores.opener import DEFAULT_FILE, default_url, sqlite_file
from tierline_cli import project
from tierline_cli.output import warn

if TYPE_CHECKING:
    from tierline_cli.deployment import Deployment

F = TypeVar("F", bound=Callable[..., Any])

STORE_TIMEOUT = 5.0  # seconds: a laptop can be far from the table
RETRIES = Retries.outlasting(STORE_TIMEOUT)

_STACK, _DEPLOYMENT = "tierline.stack", "tierline.deployment"  # keys of click's `meta`


def _overriding(flag: str, setting: str, metavar: str, help: str) -> Callable[[F], F]:
    """An option that works before the command's name and after it."""

    def remember(context: click.Context, _option: click.Parameter, value: str | None) -> None:
        if value == "":  # as from an unset variable; another store or policy must not stand in
            raise click.BadParameter("It is empty.", param_hint=flag)
        if value is not None:
            context.meta[setting] = value

    return click.option(flag, metavar=metavar, help=help, expose_value=False, callback=remember)


def policy_option(command: F) -> F:
    """With --stack, the other way to name a policy."""
    help = f"The policy. Overrides {settings.POLICY}."
    policy: Callable[[F], F] = _overriding("--policy", settings.POLICY, "FILE", help)
    help = "Take the store and the policy from this deployed stack."
    stack: Callable[[F], F] = _overriding("--stack", _STACK, "NAME", help)
    return policy(stack(command))


def store_option(command: F) -> F:
    help = f"A sqlite://, postgresql://, redis:// or dynamodb:// URL. Overrides {settings.STORE}."
    decorate: Callable[[F], F] = _overriding("--store", settings.STORE, "URL", help)
    return decorate(command)


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def chosen_stack() -> "Deployment | None":
    """The stack that --stack names. From here on, its secrets are this process's."""
    meta = click.get_current_context().meta
    if _STACK in meta and _DEPLOYMENT not in meta:
        from tierline_cli.deployment import Deployment

        meta[_DEPLOYMENT] = stack = Deployment(meta[_STACK])
        os.environ.update({k: v for k, v in stack.settings.items() if k.endswith("_SECRET_ARN")})
    return meta.get(_DEPLOYMENT)


def policy_file() -> Path:
    """The owner's, or for want of that the one that tierline ships."""
    if file := _owners_policy():
        return file
    click.echo(
        "No policy here, so using the shipped one. Name yours with --stack or --policy.", err=True
    )
    return project.shipped() / project.POLICY


def chosen_policy() -> Policy:
    return load_policy(policy_file())


def confirm_write() -> None:
    """Every command that changes a caller's records calls this first."""
    if _owners_policy():
        return
    click.echo(
        "Warning: if your policy has other plans, periods or another time zone than the shipped "
        "one, this may change nothing that your deployment reads, and its figures may be wrong.",
        err=True,
    )
    if sys.stdin and sys.stdin.isatty():
        click.confirm("Go on with the shipped policy?", abort=True, err=True)


def store_url(may_be_new: bool = False) -> str:
    """Unless one is named, the file beside the owner's policy, which an app makes."""
    stack = chosen_stack()
    settled = stack.settings if stack else os.environ
    if url := _flag(settings.STORE) or settled.get(settings.STORE):
        return url
    policy = None if stack else _owners_policy()
    if policy and (may_be_new or policy.with_name(DEFAULT_FILE).exists()):
        return default_url(policy)
    no_file = f", and there is no {DEFAULT_FILE} beside the policy" if policy else ""
    raise SettingsError(
        f"No store is set{no_file}. Pass --stack NAME or --store URL, or set {settings.STORE}. "
        "`tierline dev` prints its own."
    )


def chosen_store() -> Store:
    file = sqlite_file(url := store_url())
    is_new = file and not Path(file).exists()
    store = configured_store(STORE_TIMEOUT, url)
    if file and is_new:  # a relative path, used in another folder, is the usual cause
        warn(f"There was no store at {Path(file).absolute()}, so this is a new and empty one.")
    return store


def operator() -> str:
    """Who is making a change, for the record."""
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):  # no login, as in a container under a bare uid
        return "command line"


def credential_on_stdin(noun: str) -> str:
    """There it stays out of the shell's history and the list of processes."""
    from tierline.identity.tokens import MAX_TOKEN_LENGTH, bearer_token

    if sys.stdin.isatty():
        click.echo(f"Paste the {noun}, then press Enter and Ctrl-D.", err=True)
    given = sys.stdin.buffer.read(2 * MAX_TOKEN_LENGTH)
    if not (text := given.decode("utf-8-sig", "replace").strip()):
        raise click.UsageError(f"Standard input is empty. Pipe the {noun} in.")
    return bearer_token(text) or text


def now() -> int:
    return millis(time.time())


def _owners_policy() -> Path | None:
    stack = chosen_stack()
    if flag := _flag(settings.POLICY):
        return Path(flag)
    if stack:
        command = click.get_current_context()
        file = Path(command.with_resource(tempfile.TemporaryDirectory()), "deployed.toml")
        file.write_bytes(stack.policy)
        return file
    setting = os.environ.get(settings.POLICY)
    return Path(setting) if setting else project.own_policy()


def _flag(setting: str) -> str | None:
    return click.get_current_context().meta.get(setting)
