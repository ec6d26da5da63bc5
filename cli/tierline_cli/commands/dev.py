import shlex
import signal
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tierline.runtime.extras import needing_extra
from tierline_cli import options, project
from tierline_cli.output import print_fields, printable
from tierline_cli.smoke.probe import counted_paths

if TYPE_CHECKING:
    from tierline_cli.local.gateway import Served
    from tierline_cli.local.stack import LocalStack

_DEMO_SEARCH = "/api/search?q=padaria"
_PAGES = {"/": "Demo", "/admin": "Admin"}


@click.command()
@click.option("--port", default=3000, type=click.IntRange(0, 65535), help="3000; 0 for any.")
@options.policy_option
def dev(port: int) -> None:
    """Run the whole stack on loopback, with no account and no container.

    The real handlers run over moto, behind the routes and gateway responses of template.yaml.
    Nothing is kept when it stops.
    """
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with needing_extra("local", "`tierline dev`"):
        from tierline_cli.local.stack import local_stack

    root, policy_file = project.current(), options.policy_file()
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="tierline-") as private,
        local_stack(root, policy_file, port, _show) as stack,
    ):
        _welcome(stack, root, policy_file, _save(stack.settings, Path(private, "env")))
        threading.Event().wait()
    click.echo("\nStopped.")


def _save(settings: Mapping[str, str], file: Path) -> Path:
    """In a file, to keep the secrets off the screen."""
    lines = (f"export {name}={shlex.quote(value)}\n" for name, value in settings.items())
    file.write_text("".join(lines), encoding="utf-8")
    return file


def _welcome(stack: "LocalStack", root: Path, policy_file: Path, settings_file: Path) -> None:
    click.echo(f"tierline is serving at {stack.url} (Ctrl-C stops it; restart it after an edit)\n")
    pages = [(name, stack.url + path) for path, name in _PAGES.items() if path in stack.pages]
    print_fields(
        [
            ("Try", f"curl -i {shlex.quote(stack.url + _path_to_try(stack))}"),
            *pages,
            ("Template", str(root / project.TEMPLATE)),
            ("Policy", str(policy_file)),
            ("Commands", f". {shlex.quote(str(settings_file))} && tierline usage ip:127.0.0.1"),
        ]
    )
    click.echo()


def _path_to_try(stack: "LocalStack") -> str:
    if "/" in stack.pages and stack.policy.router.rule_for("GET", _DEMO_SEARCH).cost:
        return _DEMO_SEARCH
    return next(iter(counted_paths(stack.policy)), "/")


def _show(served: "Served") -> None:
    request, status, context = served
    notes = [context.get("principalId"), context.get("plan")]
    if context.get("remaining"):
        notes.append(f"{context['remaining']}/{context['limit']} left")
    if reason := context.get("reason"):
        why = reason if reason in ("blocked", "path") else f"over {reason}"
        notes.append(f"{why}, retry in {context['retry_after']} s")
    if context.get("token_error"):
        notes.append(f"{context['token_error']} token")
    notes += (flag for flag in ("shadow", "degraded") if flag in context)
    colour = "green" if status < 400 else "yellow" if status < 500 else "red"
    line = "  ".join(filter(None, [f"{request.method} {request.path[:200]}", *notes]))
    click.echo(f"{time.strftime('%X')}  {click.style(str(status), fg=colour)}  {printable(line)}")
