"""The AWS bill for a million allowed requests, from measured use and list prices."""

from math import ceil
from types import SimpleNamespace

from benchmarks import warm
from benchmarks.authorizers.deployment import OURS, Limits
from benchmarks.report import print_table
from benchmarks.table.billing import Billing
from benchmarks.table.emulator import Emulator
from benchmarks.table.units import write_units
from benchmarks.table.wire import serving
from benchmarks.worker import ROOT
from tests.support.builders import make_policy
from tierline.counting.counter import Counter
from tierline.counting.writes import new_write_id
from tierline.history.rows import Facts, Figures, Rows, row_of
from tierline.stores.dynamodb.items import counter_item
from tierline_cli.local.functions import functions_in
from tierline_cli.template import Template

MILLION = 1_000_000
MEGABYTES_FOR_ONE_CPU = 1769
PLATFORM_LOG_BYTES = 300  # an estimate of Lambda's own START, END and REPORT lines

# Dollars for one, in us-east-1.
GATEWAY_REQUEST = 3.50e-6
INVOCATION = 0.20e-6
GB_SECOND = 0.0000133334  # on arm64
WRITE_UNIT = 0.625e-6
LOG_GB = 0.50


def main() -> None:
    with Emulator() as emulator, serving(billing := Billing(emulator)):
        request = warm.measure((OURS,), True, Limits(), billing)[OURS]
    writes = sum(call.writes for call in billing.calls)  # of the last request

    megabytes = functions_in(Template(ROOT / "template.yaml"))["Authorizer"]["MemorySize"]
    slowdown = max(1, MEGABYTES_FOR_ONE_CPU / megabytes)
    milliseconds = ceil((request.total + request.cpu * (slowdown - 1)) * 1000)
    gb_seconds = milliseconds / 1000 * megabytes / 1024
    log_bytes = request.log_bytes + PLATFORM_LOG_BYTES
    lines = [
        ("API Gateway", "1 REST request", GATEWAY_REQUEST),
        ("Lambda, requests", "1 invocation", INVOCATION),
        ("Lambda, duration", f"{milliseconds} ms at {megabytes} MB", gb_seconds * GB_SECOND),
        ("DynamoDB", f"{writes} write unit", writes * WRITE_UNIT),
        ("Logs, which carry the metrics", f"{log_bytes:.0f} bytes", log_bytes / 2**30 * LOG_GB),
    ]
    total = sum(dollars for *_, dollars in lines)
    lines += [("**Total**", "", total), ("**Without the gateway**", "", total - GATEWAY_REQUEST)]
    more = _history_units()
    lines += [("With `[history]`, add", f"{more} write unit", more * WRITE_UNIT)]
    print_table(
        ["Service", "Each request", "A million requests"],
        ([service, use, f"${dollars * MILLION:.2f}"] for service, use, dollars in lines),
        labels=2,
    )


def _history_units() -> int:
    """From the size of a row that has taken as many writes as it remembers."""
    policy, name = make_policy(history={}), f"user:{0:036}"
    row = row_of("2030-01-15", Facts(name, "/api/search", None, name, None))
    entry = Rows(policy, SimpleNamespace(joins_writes=False)).adding(row, Figures(1, 1, 0), 0)
    counter = Counter()
    for _ in range(entry.key.write_ids_kept):
        counter = entry._replace(write_id=new_write_id()).apply(counter)
    return write_units({}, counter_item(entry.key, counter))
