"""Starts the processes, and reports what the audit finds."""

import multiprocessing
import os
import sys
import time
from collections import Counter, defaultdict
from datetime import datetime
from multiprocessing.sharedctypes import Synchronized

from benchmarks.report import conclude, print_table, sized
from benchmarks.soak import audit, instance, traffic
from benchmarks.soak.instance import SKEWS, TABLE, TIMEOUT, Record
from benchmarks.table.emulator import Emulator
from benchmarks.table.faults import FAULTS, Faulty
from benchmarks.table.wire import serving
from tests.support.builders import JWT_SECRET, make_policy
from tierline.limiter import Limiter
from tierline.runtime.clock import DAY, SECOND
from tierline.stores import Store, open_store
from tierline_cli.table import create_table

DECISIONS = 21_000
MOST_SECONDS = 420
_SEED = 1
_VIOLATIONS_SHOWN = 20
_OUTCOMES = {
    "allowed": "Allowed and counted",
    "quota": "Denied by a quota",
    "burst": "Denied by a burst limit",
    "rate": "Denied by a route's rate",
    "degraded": "Left to `on_store_error`",
}

Stored = dict[str, dict[int, int]]  # units, by the caller's address and the day's end

_begun: Synchronized  # in a child: how many requests all of them have begun


def main() -> None:
    total = sized(DECISIONS)
    os.environ["TIERLINE_JWT_SECRET"] = JWT_SECRET
    os.environ.pop("TIERLINE_JWT_SECRET_ARN", None)
    hang_seconds = TIMEOUT * 1.2
    with Emulator() as emulator, serving(table := Faulty(emulator, hang_seconds, _SEED)):
        create_table(TABLE)
        store = open_store(f"dynamodb://{TABLE}", timeout=30)
        _give_plans(store, total)
        table.is_on = True
        records = _race(total)
        table.is_on = False
        time.sleep(hang_seconds)  # for a write that is still hanging
        stored = _stored_units(store)
    _report(records, stored, table.injected, total)


def _give_plans(store: Store, total: int) -> None:
    support = Limiter(
        make_policy(**traffic.policy_changes()), store, clock=lambda: traffic.true_time(0) / 1000
    ).accounts
    visits = map(traffic.visit, range(total))
    for user in {visit.user for visit in visits if visit.plan == "pro"}:
        support.set_plan(f"user:{user}", "pro")


def _race(total: int) -> list[Record]:
    context = multiprocessing.get_context("spawn")
    with context.Pool(len(SKEWS), _share, (context.Value("i", 0),)) as pool:
        runs = pool.starmap_async(_run, [(skew, total) for skew in SKEWS], chunksize=1)
        return sorted(record for run in runs.get(MOST_SECONDS + 60) for record in run)


def _share(begun: Synchronized) -> None:
    global _begun
    _begun = begun


def _run(skew: int, total: int) -> list[Record]:
    return instance.run(skew, _begun, total, MOST_SECONDS)


def _stored_units(store: Store) -> Stored:
    stored: Stored = defaultdict(dict)
    for page in store.scan(["quota#"]):
        for key, counter in page:
            _, day, caller = key.split("#")
            ends = int(datetime.fromisoformat(f"{day}T00:00Z").timestamp()) + DAY // SECOND
            stored[caller.removeprefix("ip:").removeprefix("user:at-")][ends] = counter.used
    return stored


def _report(records: list[Record], stored: Stored, injected: Counter[str], total: int) -> None:
    callers: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        callers[record.visit.address].append(record)
    found = [
        f"{address}: {violation}"
        for address, theirs in callers.items()
        for violation in audit.violations(theirs, stored[address])
    ]
    for violation in found[:_VIOLATIONS_SHOWN]:
        print(violation, file=sys.stderr)

    outcomes = Counter(record.outcome for record in records)
    figures = {
        f"Decisions, by {len(SKEWS)} processes for {len(callers)} callers": len(records),
        **{label: outcomes[outcome] for outcome, label in _OUTCOMES.items()},
        **{f"Fault: {fault}": injected[fault] for fault in FAULTS},
        "Quota units allowed": audit.units_allowed(records).total(),
        "Quota units stored": sum(sum(days.values()) for days in stored.values()),
        "Quota units in doubt": sum(map(audit.units_in_doubt, callers.values())),
        "**Violations**": len(found),
    }
    print_table(["Soak", "Count"], ([label, f"{count:,}"] for label, count in figures.items()))
    limits_bit = all(outcomes[outcome] for outcome in _OUTCOMES if outcome != "degraded")
    is_telling = limits_bit and outcomes["degraded"] < total / 10 and len(records) == total
    conclude(
        {
            "nothing over a limit while the store answered, and the table agrees": not found,
            "a whole run, with every kind of denial, and over 90% decided by the store": is_telling,
        }
    )
