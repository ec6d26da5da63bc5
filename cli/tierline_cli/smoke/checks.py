"""The checks, in the order in which they have to run."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import starmap
from typing import Literal, NamedTuple

from tierline.runtime.clock import SECOND
from tierline_cli.smoke import address, cross_origin, quota, webhooks
from tierline_cli.smoke.probe import Probe
from tierline_cli.smoke.verdicts import Failed, NotChecked
from tierline_cli.smoke.writes import WriteTrial

Result = Literal["passed", "failed", "not_checked"]


class Verdict(NamedTuple):
    check: str
    result: Result
    detail: str


def run_checks(probe: Probe, trial: WriteTrial, origin: str | None, now: int) -> Iterator[Verdict]:
    checks: dict[str, Callable[[], str]] = {
        "preflight": partial(cross_origin.check_preflight, probe, origin),
        "headers": partial(quota.check_headers, probe),
        "headers_cors": partial(cross_origin.check_success_is_readable, probe),
        "denial": partial(quota.check_denial, probe),
        "denial_cors": partial(cross_origin.check_denial_is_readable, probe),
        "forged_address": partial(address.check_forged_address, probe),
    }
    for name in webhooks.PROVIDERS:
        checks[f"webhook_{name}"] = partial(
            webhooks.check_webhook, probe.client, name, now // SECOND
        )
    yield from starmap(_verdict, checks.items())
    if trial.has_a_stack or probe.client.may_be_a_stack:  # an app has no roles
        yield _verdict("purchase", trial.check_purchase)
        yield _verdict("settlement", trial.check_settlement)


def _verdict(name: str, check: Callable[[], str]) -> Verdict:
    try:
        return Verdict(name, "passed", check())
    except Failed as failure:
        return Verdict(name, "failed", str(failure))
    except NotChecked as obstacle:
        return Verdict(name, "not_checked", str(obstacle))
