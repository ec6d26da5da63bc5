import secrets
import signal
import threading
from contextlib import suppress
from functools import partial

import click

from tierline.limiter import Limiter
from tierline.runtime.extras import needing_extra
from tierline_cli import options
from tierline_cli.report.metrics import with_denials_of


@click.command()
@click.option("--port", default=3001, type=click.IntRange(0, 65535), help="3001; 0 for any.")
@options.policy_option
@options.store_option
def admin(port: int) -> None:
    """Serve the console on loopback, over the real store.

    It uses your own credentials, and lets in only whoever has the link that it prints.
    """
    with needing_extra("web", "`tierline admin`"):
        from tierline_cli.local.admin import behind_a_secret
        from tierline_cli.local.http import listen, serving

    limiter = Limiter(options.chosen_policy(), options.chosen_store(), retries=options.RETRIES)
    options.confirm_write()
    operator, secret = options.operator(), secrets.token_urlsafe(24)
    stack = options.chosen_stack()
    metrics = partial(with_denials_of, stack.name, policy=limiter.policy) if stack else None
    app = behind_a_secret(limiter, operator, secret, metrics, may_miss_plan_for=not stack)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(app, listen(port)) as url:
        click.echo(f"The console is at {url}/{secret}/\n")
        click.echo(f"Changes are real, and are recorded as made by {operator}.")
        click.echo("Keep the link to yourself. It works until Ctrl-C stops this command.")
        threading.Event().wait()
    click.echo("\nStopped.")
