"""Calls to DynamoDB, and their billed units, for keys, teams, billing months and credits."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from benchmarks.report import conclude, print_table
from benchmarks.table.billing import Billing
from benchmarks.table.emulator import Emulator
from benchmarks.table.wire import serving
from tests.support.builders import JWT_SECRET, Clock, bearer, make_policy, request
from tierline import Decision, Limiter
from tierline.identity.api_keys import new_key
from tierline.stores import open_store
from tierline_cli.table import create_table

_TABLE = "accounts"
_REPEATS = 10
_POLICY = {
    "plans": {
        "pro": {"quotas": {"exports": "100/month"}},
        "team": {"quota": "100000/month", "renews": "billing", "per_seat": True},
    },
    "routes": [
        {"paths": ["/api/search"]},
        {"paths": ["/api/export"], "quota": "exports"},
        {"paths": ["/api/chat"], "cost": 5, "settle": True},
    ],
    "tokens": {"org_claim": "org"},
    "keys": {"prefix": "acme"},
    "notify_at": [80, 100],
}


class Row(NamedTuple):
    name: str
    action: Callable[[], object]
    most_calls: float  # what tierline promises
    most_writes: float = float("inf")
    earlier: int = _REPEATS  # times that it is done before it is measured
    measured: int = _REPEATS


def main() -> None:
    os.environ["TIERLINE_JWT_SECRET"] = JWT_SECRET
    lines, targets = [], {}
    with Emulator() as emulator, serving(billing := Billing(emulator)):
        create_table(_TABLE)
        store = open_store(f"dynamodb://{_TABLE}", timeout=30)
        limiter = Limiter(make_policy(**_POLICY), store, clock=Clock("2100-01-15T12:00:00Z"))
        for row in _rows(limiter):
            calls, writes, reads = _measure(row, billing)
            promise = f"{row.most_calls:g}"
            lines.append([row.name, f"{calls:g}", promise, f"{writes:g}", f"{reads:g}"])
            targets[row.name] = calls <= row.most_calls and writes <= row.most_writes
    print_table(["Request", "Calls", "Most calls promised", "Write units", "Read units"], lines)
    conclude(
        {"no more calls than promised, and one write unit for one call": all(targets.values())}
    )


def _rows(limiter: Limiter) -> Iterator[Row]:
    accounts, one_write = limiter.accounts, partial(Row, most_calls=1, most_writes=1)

    def visit(authorization: str, path: str = "/api/search", status: int = 200) -> Decision:
        decision = limiter.decide(request(path, headers={"Authorization": authorization}))
        if decision.status != status or decision.degraded:
            raise RuntimeError(f"The limiter did not decide as it should have: {decision}")
        return decision

    by_key = partial(visit, f"Bearer {accounts.create_key('user:keyed').key}")
    yield Row("API key, first on an instance", by_key, most_calls=5, earlier=0, measured=1)
    yield one_write("API key, later", by_key)
    unknown = partial(visit, f"Bearer {new_key('acme')}", status=401)
    yield Row("One unknown key, sent 100 times", unknown, 0.01, earlier=0, measured=100)
    yield one_write("Member of an organisation", partial(visit, bearer("ana", org="acme")))
    accounts.set_plan("user:large", "pro", limit=10**6)
    yield one_write("A limit of its own", partial(visit, bearer("large")))
    yield one_write("A named quota", partial(visit, bearer("large"), "/api/export"))
    accounts.set_plan("org:team", "team")
    yield one_write("A billing month, by the seat", partial(visit, bearer("ana", org="team")))
    accounts.add_credits("user:saver", 1000)
    yield Row("Within the quota, with credits in hand", partial(visit, bearer("saver")), 2)
    accounts.set_plan("user:saver", "pro", limit=0)
    yield Row("Paid by credits", partial(visit, bearer("saver")), 2)
    chat = partial(visit, bearer("large"), "/api/chat")
    yield one_write("An estimate, on a route that settles", chat)
    for name, units in {"lower": 2, "higher": 9}.items():
        pending = [chat() for _ in range(_REPEATS)]
        settle = partial(_settle_one, limiter, pending, units)
        yield Row(f"Its settlement, at a {name} cost", settle, most_calls=2, earlier=0)


def _settle_one(limiter: Limiter, pending: list[Decision], units: int) -> None:
    limiter.settle(pending.pop().receipt, units)


def _measure(row: Row, billing: Billing) -> tuple[float, float, float]:
    """The calls, write units and read units for each time."""
    for _ in range(row.earlier):
        row.action()
    billing.calls.clear()
    for _ in range(row.measured):
        row.action()
    calls = billing.calls
    totals = len(calls), sum(call.writes for call in calls), sum(call.reads for call in calls)
    return tuple(total / row.measured for total in totals)
