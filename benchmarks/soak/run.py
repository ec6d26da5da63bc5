"""Starts the processes on each store, and reports what the audit finds."""

import multiprocessing
import os
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime
from multiprocessing.sharedctypes import Synchronized
from typing import NamedTuple

from benchmarks.report import conclude, print_table, sized
from benchmarks.servers import STORES
from benchmarks.soak import audit, instance, traffic
from benchmarks.soak.instance import SKEWS, Keys, Record
from benchmarks.soak.watched_store import TIMEOUT
from benchmarks.table.emulator import Emulator
from benchmarks.table.faults import Faulty
from benchmarks.table.wire import serving
from tests.support.builders import JWT_SECRET, make_policy
from tierline.accounts.api import Accounts
from tierline.limiter import Limiter
from tierline.runtime.clock import DAY, SECOND
from tierline.stores import open_store
from tierline_cli.table import create_table

DECISIONS = 12_000
MOST_SECONDS = 900
_TABLE = "soak"
_SEED = 1
_VIOLATIONS_SHOWN = 20
_OUTCOMES = {
    "allowed": "Allowed and counted",
    "quota": "Denied by a quota",
    "burst": "Denied by a burst limit",
    "rate": "Denied by a route's rate",
    "key": "Refused for a revoked key",
    "degraded": "Let through by `on_store_error`",
    "503": "Answered 503",
}
_UNDECIDED = ("degraded", "503")

Raced = tuple[list[Record], Counter[str]]  # with the units in doubt, by caller
Stored = dict[str, dict[int, int]]  # units, by the caller's address and the day's end

_begun: Synchronized  # in a child: how many requests all of them have begun


class Verdict(NamedTuple):
    figures: dict[str, int]
    is_clean: bool
    is_telling: bool


def main() -> None:
    total = sized(DECISIONS)
    os.environ["TIERLINE_JWT_SECRET"] = JWT_SECRET
    os.environ.pop("TIERLINE_JWT_SECRET_ARN", None)
    verdicts = [*(_on(start, total) for start in STORES.values()), _on_dynamodb(total)]
    labels = verdicts[0].figures
    rows = ([label, *(f"{each.figures[label]:,}" for each in verdicts)] for label in labels)
    print_table(["Soak", *STORES, "DynamoDB"], rows)
    conclude(
        {
            "nothing over a limit while the store answered, and the store agrees": all(
                each.is_clean for each in verdicts
            ),
            "a whole run, with every kind of denial, and over 90% decided by the store": all(
                each.is_telling for each in verdicts
            ),
        }
    )


def _on_dynamodb(total: int) -> Verdict:
    url, hang_seconds = f"dynamodb://{_TABLE}", TIMEOUT * 1.2
    with Emulator() as emulator, serving(table := Faulty(emulator, hang_seconds, _SEED)):
        create_table(_TABLE)
        keys = _sell(url, total)
        table.is_on = True
        raced = _race(url, keys, total)
        table.is_on = False
        time.sleep(hang_seconds)  # for a write that is still hanging
        return _judge(url, raced, total)


def _on(start: Callable[[], AbstractContextManager[str]], total: int) -> Verdict:
    with start() as url:
        return _judge(url, _race(url, _sell(url, total), total), total)


def _accounts(url: str) -> Accounts:
    policy, store = make_policy(**traffic.policy_changes()), open_store(url, timeout=30)
    return Limiter(policy, store, clock=lambda: traffic.true_time(0) / SECOND).accounts


def _sell(url: str, total: int) -> Keys:
    accounts, keys = _accounts(url), {}
    for user, plan in {(visit.user, visit.plan) for visit in map(traffic.visit, range(total))}:
        if plan in ("pro", traffic.METERED):
            accounts.set_plan(f"user:{user}", plan)
        if plan == traffic.METERED:
            accounts.add_credits(f"user:{user}", traffic.CREDITS)
            keys[user] = [accounts.create_key(f"user:{user}") for _ in range(2)]
    return keys


def _race(url: str, keys: Keys, total: int) -> Raced:
    context = multiprocessing.get_context("spawn")
    with context.Pool(len(SKEWS), _share, (context.Value("i", 0),)) as pool:
        runs = pool.starmap_async(_run, [(url, keys, skew, total) for skew in SKEWS], chunksize=1)
        records, doubts = zip(*runs.get(MOST_SECONDS + 60), strict=True)
    return sorted(record for each in records for record in each), sum(doubts, Counter())


def _share(begun: Synchronized) -> None:
    global _begun
    _begun = begun


def _run(url: str, keys: Keys, skew: int, total: int) -> Raced:
    return instance.run(url, keys, skew, _begun, total, MOST_SECONDS)


def _stored_units(url: str) -> Stored:
    stored: Stored = defaultdict(dict)
    for page in open_store(url, timeout=30).scan(["quota#"]):
        for key, counter in page:
            _, day, caller = key.split("#")
            ends = int(datetime.fromisoformat(f"{day}T00:00Z").timestamp()) + DAY // SECOND
            stored[caller.removeprefix("ip:").removeprefix("user:at-")][ends] = counter.used
    return stored


def _judge(url: str, raced: Raced, total: int) -> Verdict:
    records, doubts = raced
    stored, accounts, found, credits_spent = _stored_units(url), _accounts(url), [], 0
    callers: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        callers[record.visit.address].append(record)
    for address, theirs in callers.items():
        doubt = doubts[f"ip:{address}"] + doubts[f"user:at-{address}"]
        violations = audit.violations(theirs, stored[address], doubt)
        if (visit := theirs[0].visit).plan == traffic.METERED:
            credits = accounts.usage(f"user:{visit.user}").credits
            credits_spent += traffic.CREDITS - credits
            violations = audit.metered_violations(theirs, stored[address], credits, doubt)
        found += (f"{url.partition(':')[0]}, {address}: {violation}" for violation in violations)
    print(*found[:_VIOLATIONS_SHOWN], sep="\n", file=sys.stderr)

    outcomes = Counter(record.outcome for record in records)
    allowed = [record for record in records if record.outcome == "allowed"]
    figures = {
        f"Decisions, by {len(SKEWS)} processes for {len(callers)} callers": len(records),
        **{label: outcomes[outcome] for outcome, label in _OUTCOMES.items()},
        "Decisions with a write that got no answer": sum(each.lost_reply for each in records),
        "Settlements": sum(each.visit.true_cost is not None for each in allowed),
        "Units that allowed requests cost": audit.units_allowed(records).total(),
        "Units that were let through": audit.units_let_through(records),
        "Units taken from quotas": sum(sum(days.values()) for days in stored.values()),
        "Units taken from credits": credits_spent,
        "Units in doubt, which went to the customer": doubts.total(),
        "**Violations**": len(found),
    }
    limits_bit = all(outcomes[outcome] for outcome in _OUTCOMES if outcome not in _UNDECIDED)
    is_whole = sum(outcomes[each] for each in _UNDECIDED) < total / 10 and len(records) == total
    return Verdict(figures, not found, limits_bit and is_whole and credits_spent > 0)
