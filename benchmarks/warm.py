"""The time that a warm instance takes to allow a request."""

import random
from contextlib import ExitStack
from statistics import median
from typing import NamedTuple

from benchmarks.authorizers.deployment import (
    NAMES,
    OURS,
    PEER,
    PLAIN,
    Deployment,
    Limits,
    can_enforce,
    deploy,
    event_from,
)
from benchmarks.report import at_most, conclude, print_table, sized
from benchmarks.table.billing import Billing
from benchmarks.table.emulator import Emulator
from benchmarks.table.wire import serving

ROUND_TRIP = 0.005  # seconds allowed for each call to DynamoDB
REQUESTS = 300
REQUESTS_BY_KEY = 900  # a key and a token are close, so telling them apart takes more

USER, ADDRESS, KEYS = "User", "Address", "User, with keys turned on"
BY_KEY, BY_TOKEN = f"{OURS}, by key", f"{OURS}, by token"
OF_PLAIN = {USER: 0.30, ADDRESS: 0.65}
OF_PEER = 0.60
OF_A_TOKEN = 1.1  # the two cost the same, to within the noise

_CASES = {
    USER: (True, Limits()),
    ADDRESS: (False, Limits()),
    "User, burst of 60/minute": (True, Limits(burst=(60, 60))),
}


class Warm(NamedTuple):
    cpu: float
    total: float  # with the round trips
    log_bytes: float


Cases = dict[str, dict[str, Warm]]


def main() -> None:
    with Emulator() as emulator, serving(billing := Billing(emulator)):
        cases = {case: measure(NAMES, *settings, billing) for case, settings in _CASES.items()}
        cases[KEYS] = _key_and_token(billing)

    rows = (
        [
            case,
            name,
            f"{warm.cpu * 1000:.2f} ms",
            *(f"{warm.cpu / times[r].cpu:.2f}" if r in times else "" for r in (PLAIN, PEER)),
            f"{warm.total * 1000:.2f} ms",
        ]
        for case, times in cases.items()
        for name, warm in times.items()
    )
    with_calls = f"With {ROUND_TRIP * 1000:g} ms a call"
    heading = ["Request", "Authorizer", "CPU", f"Of {PLAIN}", f"Of {PEER}", with_calls]
    print_table(heading, rows, labels=2)
    conclude(targets(cases))


def targets(cases: Cases) -> dict[str, bool]:
    def held(what: str, case: str, name: str, rival: str, most: float) -> tuple[str, bool]:
        return at_most(what, cases[case][name].cpu / cases[case][rival].cpu, most, rival)

    ours = [(case, name) for case in cases for name in cases[case] if name.startswith(OURS)]
    slowest = max(ours, key=lambda row: cases[row[0]][row[1]].cpu / cases[row[0]][PEER].cpu)
    return dict(
        [
            held("a user's request", USER, OURS, PLAIN, OF_PLAIN[USER]),
            held("an address's request", ADDRESS, OURS, PLAIN, OF_PLAIN[ADDRESS]),
            held("every row of tierline's", *slowest, PEER, OF_PEER),
            held("a request by key", KEYS, BY_KEY, BY_TOKEN, OF_A_TOKEN),
        ]
    )


def measure(
    names: tuple[str, ...], signed_in: bool, limits: Limits, billing: Billing
) -> dict[str, Warm]:
    event = event_from(1, signed_in=signed_in)
    runs = {name: (deploy(name, limits), event) for name in names if can_enforce(name, limits)}
    return _in_turns(runs, REQUESTS, billing)


def _key_and_token(billing: Billing) -> dict[str, Warm]:
    """One account that has a key, signing in either way."""
    ours, by_token = deploy(OURS, Limits(keys=True)), event_from(1, signed_in=True)
    runs = {
        BY_KEY: (ours, event_from(1, signed_in=True, key=ours.create_key(1))),
        BY_TOKEN: (ours, by_token),
        PEER: (deploy(PEER, Limits()), by_token),
    }
    return _in_turns(runs, REQUESTS_BY_KEY, billing)


def _in_turns(
    runs: dict[str, tuple[Deployment, dict]], rounds: int, billing: Billing
) -> dict[str, Warm]:
    """Medians. Turns are shuffled, so that the machine's drift and caches treat all alike."""
    samples: dict[str, list[Warm]] = {name: [] for name in runs}
    order = random.Random(0)
    with ExitStack() as stack:
        instances = {name: stack.enter_context(each.start()) for name, (each, _) in runs.items()}
        for _ in range(sized(rounds)):
            for name in order.sample(list(runs), len(runs)):
                billing.calls.clear()
                outcome = instances[name].invoke(runs[name][1], after=1.1)
                total = outcome.cpu + ROUND_TRIP * len(billing.calls)
                samples[name].append(Warm(outcome.cpu, total, outcome.log_bytes))
    return {name: Warm(*map(median, zip(*each, strict=True))) for name, each in samples.items()}
