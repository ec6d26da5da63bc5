import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click

from tierline.policy import Policy
from tierline_cli import options
from tierline_cli.output import print_json, printable
from tierline_cli.progress import progress
from tierline_cli.replay.doubts import Whereabouts, doubts
from tierline_cli.replay.logs.entries import Entries
from tierline_cli.replay.logs.json_fields import KEYS
from tierline_cli.replay.logs.reader import Reader
from tierline_cli.replay.logs.source import STDIN, Source
from tierline_cli.replay.simulation import simulate
from tierline_cli.replay.summary import Result, Summary
from tierline_cli.replay.traffic import Traffic
from tierline_cli.replay.trials import Trial, parse_trial


@click.command()
@click.argument(
    "logs",
    metavar="LOG...",
    nargs=-1,
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
)
@click.option(
    "--try",
    "tries",
    metavar="PLAN=RATE",
    multiple=True,
    help="Another quota to compare, such as anon=75/day. Each --try is a column of its own; "
    "join changes with a comma to try them together.",
)
@click.option(
    "--field",
    "fields",
    metavar="FIELD=KEY",
    multiple=True,
    help=f"Where a JSON log keeps a field, such as address=client.ip. FIELD is one of "
    f'{", ".join(KEYS)}. With user="", the users of any log are ignored.',
)
@options.policy_option
@options.store_option
@options.json_option
def replay(
    logs: tuple[str, ...], tries: tuple[str, ...], fields: tuple[str, ...], as_json: bool
) -> None:
    """Show what the policy would have done to an access log.

    Reads logs of nginx, Apache, Caddy, Traefik, Cloudflare, ALB, CloudFront and API Gateway, plain
    or gzipped, in any order. A LOG of "-", or none, is standard input. No store is read or
    changed.
    """
    sources = _sources(logs)
    policy = options.chosen_policy()
    trials = [Trial((), policy), *(_trial(text, policy) for text in tries)]
    reader = Reader(policy.addresses.trusts_a_proxy, dict(map(_field, fields)))
    users = Whereabouts()
    sizes = [source.size for source in sources]
    with progress(None if None in sizes else sum(filter(None, sizes))) as show_done:

        def show(doing: str) -> None:
            show_done(doing, sum(source.position for source in sources))

        traffic = Traffic(policy, _entries(reader, users, sources, show))
        show(f"Replaying {len(traffic):,} requests")
        results = [Result(trial, simulate(traffic, trial.policy)) for trial in trials]

    summary = Summary(traffic, reader.skipped, results)
    warnings = list(doubts(reader, users, traffic, policy, trials))
    if as_json:
        unreadable = [example._asdict() for example in reader.examples]
        print_json(summary.as_json() | {"skipped_lines": unreadable, "warnings": warnings})
    else:
        summary.print()
    _warn(reader, warnings)


def _sources(logs: Sequence[str]) -> list[Source]:
    """Each file once and by name, so that the order of the arguments cannot matter."""
    if not logs and (sys.stdin is None or sys.stdin.isatty()):
        raise click.UsageError("Name a log, or pipe one in.")
    files = {log if log == STDIN else str(Path(log).resolve()): log for log in logs or [STDIN]}
    return [Source(files[key]) for key in sorted(files)]


def _trial(text: str, policy: Policy) -> Trial:
    try:
        return parse_trial(text, policy)
    except ValueError as fix:
        raise click.BadParameter(f"{text!r:.80}. {fix}", param_hint="--try") from None


def _field(text: str) -> tuple[str, str]:
    field, equals, key = (part.strip() for part in text.partition("="))
    if field not in KEYS or not (key or (equals and field == "user")):
        fix = f"Write FIELD=KEY, where FIELD is one of {', '.join(KEYS)}."
        raise click.BadParameter(f"{text!r:.80}. {fix}", param_hint="--field")
    return field, key


def _entries(
    reader: Reader, users: Whereabouts, sources: Sequence[Source], show: Callable[[str], None]
) -> Iterator[Entries]:
    count = 0
    for source in sources:
        for entries in reader.read(source):
            users.note(entries)
            count += len(entries.times)
            show(f"{count:,} requests; reading {source.name}")
            yield entries


def _warn(reader: Reader, warnings: Sequence[str]) -> None:
    if reader.skipped:
        lines = "line" if reader.skipped == 1 else "lines"
        click.echo(f"\nWarning: Skipped {reader.skipped:,} unreadable {lines}:", err=True)
        for file, line, text in reader.examples:
            click.echo(printable(f"  {file}:{line}: {text}"), err=True)
        if more := reader.skipped - len(reader.examples):
            click.echo(f"  and {more:,} more", err=True)
    for warning in warnings:
        click.echo(f"\nWarning: {printable(warning)}", err=True)
