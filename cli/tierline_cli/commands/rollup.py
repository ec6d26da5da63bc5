import click

from tierline.reporting.ledger import Ledger
from tierline_cli import options
from tierline_cli.output import print_json


@click.command()
@options.json_option
@options.policy_option
@options.store_option
def rollup(as_json: bool) -> None:
    """Store a summary of each day, so that reports outlast the counters.

    Run it from cron at five past each hour. A SAM stack has a function that does the same.
    """
    policy, store = options.chosen_policy(), options.chosen_store()
    options.confirm_write()
    summaries = Ledger(policy, store, options.RETRIES).roll_up(options.now())
    days = [summary.day.isoformat() for summary in summaries]
    if as_json:
        print_json({"complete": all(summary.complete for summary in summaries), "days": days})
    else:
        click.echo(f"Stored the figures of {', '.join(days)}.")
