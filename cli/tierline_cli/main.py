"""The entry point: finds the command, and turns errors into messages and exit statuses."""

import io
import logging
import sys
from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from tierline import __version__
from tierline.errors import InputError, PolicyError, SettingsError, TierlineError
from tierline_cli.options import policy_option, store_option
from tierline_cli.output import printable, warn

# By module in `commands`, imported only when used.
_COMMANDS = {
    "dev": "dev",
    "init": "init",
    "layer": "layer",
    "check": "check",
    "token": "token",
    "table": "table",
    "usage": "usage",
    "plan": "plan",
    "grant": "top_ups",
    "reset": "top_ups",
    "credits": "top_ups",
    "pack": "pack",
    "sync": "sync",
    "key": "key",
    "block": "block",
    "unblock": "block",
    "forget": "forget",
    "history": "books",
    "statement": "books",
    "accounts": "books",
    "export": "transfer",
    "import": "transfer",
    "admin": "admin",
    "report": "report",
    "rollup": "rollup",
    "replay": "replay",
    "smoke": "smoke",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"tierline_cli.commands.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name + "_" * iskeyword(cmd_name))
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (TierlineError, OSError) as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(2 if isinstance(error, InputError | PolicyError | SettingsError) else 1)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
@policy_option
@store_option
def cli() -> None:
    """Freemium quotas for an API, counted in your own database."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a console that lacks "ê" is no crash
    logging.getLogger("tierline").addHandler(_Warnings(logging.WARNING))
    logging.getLogger("psycopg.pool").disabled = True  # the store's own error gives the cause
    cli(prog_name="tierline")
