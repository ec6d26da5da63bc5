"""Runs many seeds, and reports what their audits find."""

import multiprocessing
import sys
from collections import Counter

from benchmarks.report import conclude, print_table, sized
from benchmarks.simulation.network import FAULTS
from benchmarks.simulation.run import DECISIONS, simulate

SEEDS = 200
_VIOLATIONS_SHOWN = 20
OUTCOMES = {
    "allowed": "Allowed and counted",
    "quota": "Denied by a quota",
    "burst": "Denied by a burst limit",
    "rate": "Denied by a route's rate, or in a flood",
    "blocked": "Denied by a block",
    "unauthorized": "Refused for a revoked key",
    "undecided": "Left to `on_store_error`, or 503",
}
_OTHERS = {
    "on credits": "Allowed requests that credits paid for",
    "counted late": "Units that an outage let through, and the backlog counted",
    "given away": "Requests whose doubt went to the customer, as on DynamoDB",
    "history agrees": "Accounts' quotas whose history adds up to the unit",
    "history in doubt": "Those where a logged doubt makes it differ, as on DynamoDB",
    "notices": "Notices",
    "corrections": "Settlements and refunds",
    "changes": "Webhooks and commands on accounts",
}


def main() -> None:
    seeds = sized(SEEDS)
    with multiprocessing.get_context("spawn").Pool() as pool:
        results = pool.map(simulate, range(seeds), chunksize=2)
    violations = [each for result in results for each in result.violations]
    counts = sum((result.counts for result in results), Counter())
    print(*violations[:_VIOLATIONS_SHOWN], sep="\n", file=sys.stderr)
    figures = {
        f"Decisions, from {seeds:,} seeds": sum(counts[outcome] for outcome in OUTCOMES),
        **{label: counts[name] for name, label in (OUTCOMES | _OTHERS).items()},
        **{f"Fault: {fault}": counts[fault] for fault in FAULTS},
        "**Violations**": len(violations),
    }
    print_table(["Simulation", "Count"], ([label, f"{n:,}"] for label, n in figures.items()))
    is_telling = all(map(counts.get, OUTCOMES)) and counts["undecided"] < seeds * DECISIONS / 10
    conclude(
        {
            "the audit finds nothing": not violations,
            "every kind of answer is given, and the store decides over 90%": is_telling,
        }
    )
