"""The CPU that a new instance takes to import its handler and answer a signed-in request."""

import json
from functools import partial
from statistics import median

from benchmarks.authorizers.deployment import NAMES, OURS, PEER, PLAIN, Limits, deploy, event_from
from benchmarks.report import at_most, conclude, print_table, sized
from benchmarks.table.emulator import Emulator
from benchmarks.table.wire import operation_of, reply, serving
from tests.support.builders import JWT_SECRET
from tierline_cli.local.http import HttpRequest, HttpResponse

TARGETS = {PLAIN: 0.30, PEER: 0.60}
STARTS = 15


def main() -> None:
    event = event_from(1, signed_in=True)
    with Emulator() as emulator, serving(partial(_with_a_secret, emulator)):
        ours, plain, peer = (deploy(name, Limits()) for name in NAMES)
        ours = ours.with_settings(TIERLINE_JWT_SECRET="", TIERLINE_JWT_SECRET_ARN="jwt")
        deployments = {
            OURS: ours,
            "tierline, through botocore": ours.with_settings(TIERLINE_AWS_CLIENT="botocore"),
            PLAIN: plain,
            "plain, without `cryptography`": plain.with_settings(NOT_INSTALLED="cryptography"),
            PEER: peer,
        }
        times: dict[str, list[float]] = {name: [] for name in deployments}
        for _ in range(1 + sized(STARTS)):
            for name, deployment in deployments.items():
                with deployment.start() as instance:
                    times[name].append(instance.invoke(event).cpu)
    times = {name: each[1:] for name, each in times.items()}  # the first wrote the bytecode

    def ratio(name: str, rival: str) -> float:
        return median(own / theirs for own, theirs in zip(times[name], times[rival], strict=True))

    print_table(
        ["Authorizer", "CPU", *(f"Of {rival}" for rival in TARGETS)],
        (
            [name, f"{median(each) * 1000:.0f} ms", *(f"{ratio(name, r):.2f}" for r in TARGETS)]
            for name, each in times.items()
        ),
    )
    conclude(dict(at_most("a cold start", ratio(OURS, r), most, r) for r, most in TARGETS.items()))


def _with_a_secret(emulator: Emulator, request: HttpRequest) -> HttpResponse:
    if operation_of(request) == "GetSecretValue":
        return reply(200, json.dumps({"SecretString": JWT_SECRET}))
    return emulator(request)
