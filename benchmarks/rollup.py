"""The rollup's memory, cost and reach: the real handler and store, over a stand-in for DynamoDB.

moto would take minutes to scan 100,000 items, so the stand-in makes its pages up as they are asked
for. It runs in a process of its own, and so stays out of the measurements.
"""

import json
import math
import multiprocessing
import os
import time
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

from benchmarks.report import conclude, print_table
from tests.support.loopback import loopback
from tierline.counting import stored_keys
from tierline.counting.counter import WRITE_IDS_KEPT, Counter
from tierline.counting.writes import new_write_id
from tierline.lambdas.rollup import RESERVE, Rollup
from tierline.policy.periods import Calendar
from tierline.runtime import settings
from tierline.runtime.clock import SECOND, millis
from tierline.stores.dynamodb import items
from tierline_cli import project
from tierline_cli.local.aws import sdk_settings
from tierline_cli.local.functions import functions_in
from tierline_cli.local.http import HttpRequest, HttpResponse
from tierline_cli.template import Template

SIZES = (10_000, 100_000)
FLAT = 1.5  # times the memory, for ten times the counters
PAGE_SECONDS = 0.05  # an assumption: what DynamoDB takes to read one page
PAGE_BYTES = 1024 * 1024
RUNS_A_MONTH = 730

# Dollars in us-east-1: on-demand DynamoDB, and Lambda on arm64.
READ_UNIT, WRITE_UNIT, GB_SECOND = 0.125e-6, 0.625e-6, 0.0000133334


class Run(NamedTuple):
    counters: int
    peak_bytes: int
    seconds: float
    read_units: float
    write_units: float


class Table:
    """Answers Scan with today's counters, and keeps no summary, so each run writes them all."""

    def __init__(self, counters: int) -> None:
        self._counters = counters
        self._bill: list[tuple[float, int]] = []
        now = millis(time.time())
        slot = stored_keys.quota_key(Calendar().period_at("day", now), f"user:{0:036}", now)
        tokens = tuple(new_write_id() for _ in range(WRITE_IDS_KEPT))
        self._item = items.counter_item(slot, Counter(120, 120, 0, "free", now, write_ids=tokens))
        self._item_bytes = _size_of(self._item)

    def __call__(self, request: HttpRequest) -> HttpResponse:
        call = json.loads(request.body)
        match request.header("X-Amz-Target").partition(".")[2]:
            case "Scan":
                answer = self._page(call)
            case "PutItem":
                answer = {}
                self._bill.append((0, math.ceil(_size_of(call["Item"]) / 1024)))
            case _:
                answer = {}
                self._bill.append((1, 0))
        return HttpResponse(200, {}, json.dumps(answer).encode())

    def take_bill(self) -> list[float]:
        """The read units and the write units since it was last taken."""
        bill, self._bill = self._bill, []
        return [sum(units) for units in zip(*bill, strict=True)]

    def _page(self, call: dict[str, Any]) -> dict[str, Any]:
        due = time.perf_counter() + PAGE_SECONDS
        step = call["TotalSegments"]
        after = call.get("ExclusiveStartKey")
        first = int(after["pk"]["S"].rpartition(":")[2]) + step if after else call["Segment"]
        rest = range(first, self._counters, step)
        numbers = rest[: min(call.get("Limit", len(rest)), PAGE_BYTES // self._item_bytes)]
        self._bill.append((math.ceil(len(numbers) * self._item_bytes / 4096) / 2, 0))

        shown = {
            n: v for n, v in self._item.items() if n in call["ProjectionExpression"].split(",")
        }
        prefix = self._item["pk"]["S"].rpartition(":")[0]
        page = [
            shown | items.key_of(f"{prefix}:{number:036}") | {"used": items.number(number % 201)}
            for number in numbers
        ]
        time.sleep(max(0, due - time.perf_counter()))
        more = {"LastEvaluatedKey": {"pk": page[-1]["pk"]}} if len(numbers) < len(rest) else {}
        return {"Items": page} | more


def _size_of(item: items.Item) -> int:
    """Names and values as text, which is a little more than DynamoDB counts for a number."""
    return sum(len(name) + len(str(*value.values())) for name, value in item.items())


def _serve(counters: int, parent: Connection) -> None:
    table = Table(counters)
    with loopback(table) as url:
        parent.send(url)
        while parent.recv():
            parent.send(table.take_bill())


@contextmanager
def _table_of(counters: int) -> Iterator[Connection]:
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.Process(target=_serve, args=(counters, theirs), daemon=True)
    server.start()
    environment = sdk_settings(ours.recv()) | {
        settings.POLICY: str(project.shipped() / project.POLICY),
        settings.STORE: "dynamodb://bench",
        settings.STORE_TIMEOUT: "30",
        "POWERTOOLS_METRICS_DISABLED": "true",
        "POWERTOOLS_LOG_LEVEL": "ERROR",
        "no_proxy": "127.0.0.1",
    }
    try:
        with patch.dict(os.environ, environment):
            yield ours
    finally:
        ours.send(False)
        server.join()


def measure(counters: int) -> Run:
    context = SimpleNamespace(get_remaining_time_in_millis=lambda: RESERVE + 1)
    with _table_of(counters) as table:
        rollup = Rollup.from_settings()
        rollup.handle(context)  # botocore loads its models
        table.send(True)
        read_units, write_units = table.recv()

        started = time.perf_counter()
        assert rollup.handle(context)["complete"]
        seconds = time.perf_counter() - started

        tracemalloc.start()  # apart, because it slows everything down
        rollup.handle(context)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    return Run(counters, peak, seconds, read_units, write_units)


def main() -> None:
    function = functions_in(Template(project.shipped() / project.TEMPLATE))["MetricsRollup"]
    small, large = runs = [measure(counters) for counters in SIZES]

    def row(run: Run) -> list[str]:
        cost = run.read_units * READ_UNIT + run.write_units * WRITE_UNIT
        cost += run.seconds * function["MemorySize"] / 1024 * GB_SECOND
        return [
            f"{run.counters:,}",
            f"{run.peak_bytes / 1e6:.1f} MB",
            f"{run.seconds:.2f} s",
            f"{run.read_units:,.0f}",
            f"${cost:.5f}",
            f"${cost * RUNS_A_MONTH:.2f}",
        ]

    heading = ["Counters", "Peak heap", "Time", "Read units", "Cost of a run", "A month, hourly"]
    print_table(heading, map(row, runs), labels=0)
    reach = (function["Timeout"] - RESERVE / SECOND) * large.counters / large.seconds
    print(
        f"At this pace its {function['Timeout']} s run out at about {reach / 1e6:.0f} million "
        f"items. That assumes {PAGE_SECONDS * 1000:.0f} ms for DynamoDB to read a page, and a "
        "processor like this one.\n"
    )
    growth = large.peak_bytes / small.peak_bytes
    conclude({f"memory is flat: {growth:.2f} times as much, of at most {FLAT}": growth <= FLAT})


if __name__ == "__main__":
    main()
