import re
import shutil
import textwrap
from collections import Counter
from contextlib import suppress
from urllib.parse import urlsplit

import click

from tierline.errors import SettingsError, TierlineError
from tierline.policy import ANON, FREE, Plan
from tierline_cli import options
from tierline_cli.output import print_json, printable
from tierline_cli.smoke.checks import Result, Verdict, run_checks
from tierline_cli.smoke.client import Client
from tierline_cli.smoke.probe import Probe, counted_paths
from tierline_cli.smoke.writes import WriteTrial

_MIN_SECONDS = 120  # for the whole run; a second a request where that is more
_USUAL_REQUESTS = 100
_OTHER_REQUESTS = 10  # than those that use up the quota
_LARGEST_QUOTA_USED_UP = 1000
_COLOURS: dict[Result, str] = {"passed": "green", "failed": "red", "not_checked": "yellow"}
_PLAIN_ASCII = re.compile(r"[!-~]+")


def _url(_context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    with suppress(ValueError):
        url = urlsplit(text)
        is_plain = _PLAIN_ASCII.fullmatch(text) and not re.search(r"[?#@]", text)
        if is_plain and url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return f"{url.scheme}://{url.netloc}" if parameter.name == "origin" else text
    raise click.BadParameter("Write it as https://api.example.com, with no query or password.")


@click.command()
@click.argument("url", callback=_url)
@click.option("--path", metavar="PATH", help="A counted path to GET; by default, the policy's.")
@click.option("--origin", metavar="URL", callback=_url, help="A site that has to be allowed.")
@click.option("--token", metavar="JWT", help="Call as this user, where a token is required.")
@click.option(
    "--max-requests",
    metavar="N",
    type=click.IntRange(10, 10_000),
    help="The most requests to send. By default, enough for a quota of up to 1,000.",
)
@options.policy_option
@options.store_option
@options.json_option
def smoke(
    url: str,
    path: str | None,
    origin: str | None,
    token: str | None,
    max_requests: int | None,
    as_json: bool,
) -> None:
    """Check a deployed API from outside.

    URL is the API's root, with its stage, such as the stack's output ApiUrl. To see a 429, this
    uses up your address's anonymous quota. `tierline reset` gives it back. With --stack, it also
    tries a purchase and a settlement in the stack's own role, on a made-up account.
    """
    if token is not None and not _PLAIN_ASCII.fullmatch(token):
        raise click.BadParameter("Give the token alone, with no spaces.", param_hint="--token")
    policy = options.chosen_policy()
    if not (paths := [f"/{path.lstrip('/')}"] if path else counted_paths(policy)):
        raise SettingsError("The policy counts no GET request. Name a counted path with --path.")
    max_requests = max_requests or _enough_for(policy.plans[FREE if token else ANON])
    client = Client(url, max_requests, max(_MIN_SECONDS, max_requests))
    whose = "this user's" if token else "this address's anonymous"
    click.echo(
        f"Sending at most {max_requests} requests to {client.url}\nThis uses up {whose} quota.\n",
        err=as_json,
    )

    verdicts = []
    probe, trial = (
        Probe(client, policy, paths, token or ""),
        WriteTrial(options.chosen_stack(), policy),
    )
    try:
        for verdict in run_checks(probe, trial, origin, options.now()):
            verdicts.append(verdict)
            if not as_json:
                _show(verdict)
    finally:
        trial.tidy_up()
    counts = Counter(verdict.result for verdict in verdicts)
    if as_json:
        print_json({"requests": client.sent, "checks": [each._asdict() for each in verdicts]})
    else:
        totals = (f"{counts[result]} {_label(result)}" for result in _COLOURS if result in counts)
        click.echo(f"\n{', '.join(totals)}. Requests sent: {client.sent}.")
    if counts["failed"]:
        raise TierlineError("The deployment did not pass.")


def _enough_for(plan: Plan) -> int:
    if plan.quota is None or plan.quota > _LARGEST_QUOTA_USED_UP:
        return _USUAL_REQUESTS
    return max(_USUAL_REQUESTS, plan.quota + _OTHER_REQUESTS)


def _show(verdict: Verdict) -> None:
    result, name = f"{_label(verdict.result):13}", f"{verdict.check:21}"
    indent = len(result + name)
    width = max(40, min(shutil.get_terminal_size().columns, 120) - indent)
    lines = textwrap.wrap(
        printable(verdict.detail), width, break_long_words=False, break_on_hyphens=False
    )
    detail = f"\n{' ' * indent}".join(lines)
    click.echo(click.style(result, fg=_COLOURS[verdict.result]) + name + detail)


def _label(result: str) -> str:
    return result.replace("_", " ")
