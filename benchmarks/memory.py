"""One instance's peak memory, as ever more distinct callers reach it."""

from benchmarks.authorizers.deployment import (
    NAMES,
    OURS,
    Deployment,
    Limits,
    deploy,
    event_from,
)
from benchmarks.report import conclude, print_table, sized
from benchmarks.table.emulator import Emulator
from benchmarks.table.wire import serving

MOST_MEGABYTES = 40
FLAT_MEGABYTES = 1


def main() -> None:
    few, many = sized(400), 10_000  # its caches are full by 10,000
    most = many + sized(40_000)
    with Emulator() as emulator, serving(emulator):
        peaks = {name: _after_new_callers(deploy(name, Limits()), few) for name in NAMES}
        canned = deploy(OURS, Limits()).with_settings(HANDLER="benchmarks.authorizers.canned")
        at_many, at_most = _after_mixed_callers(canned, many, most)

    rows = [[name, f"{few:,}, allowed", peak] for name, peak in peaks.items()]
    rows += [[OURS, f"{many:,}, half denied", at_many], [OURS, f"{most:,}, half denied", at_most]]
    print_table(
        ["Authorizer", "Distinct callers", "Peak memory"],
        ([name, callers, f"{peak:.1f} MB"] for name, callers, peak in rows),
        labels=2,
    )
    flat = f"less than {FLAT_MEGABYTES} MB of growth from {many:,} to {most:,} callers"
    conclude(
        {
            f"under {MOST_MEGABYTES} MB": max(peaks[OURS], at_most) < MOST_MEGABYTES,
            flat: at_most - at_many < FLAT_MEGABYTES,
        }
    )


def _after_new_callers(deployment: Deployment, callers: int) -> float:
    _compile(deployment)
    with deployment.start() as instance:
        for number in range(callers):
            instance.invoke(event_from(number, signed_in=number % 2 == 0))
        return instance.peak_megabytes()


def _after_mixed_callers(deployment: Deployment, *counts: int) -> list[float]:
    """Users and addresses, allowed and denied, in equal parts."""
    _compile(deployment)
    peaks = []
    with deployment.start() as instance:
        for number in range(counts[-1]):
            event = event_from(number, signed_in=number % 4 < 2)
            instance.invoke(event, after=0.001, allowed=number % 2 == 0)
            if number + 1 in counts:
                peaks.append(instance.peak_megabytes())
    return peaks


def _compile(deployment: Deployment) -> None:
    """Compiling takes memory that a deployed function, with its bytecode, never needs."""
    with deployment.start() as instance:
        instance.invoke(event_from(0, signed_in=True))
