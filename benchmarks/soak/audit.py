"""Holds one caller's answers against the limits and against the table, by rules of its own."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from benchmarks.soak.instance import SKEWS, Record
from benchmarks.soak.traffic import CREDITS, PLANS, ROUTES, Rate, true_time
from tierline.runtime.clock import SECOND

UnitsByDay = Mapping[int, int]  # a day is named by its end, in epoch seconds


def violations(records: Sequence[Record], stored: UnitsByDay, doubt: int = 0) -> Iterator[str]:
    """`doubt` is what the log says may have been given away. Nothing excuses an overcharge."""
    plan = PLANS[records[0].visit.plan]
    allowed = [record for record in records if record.outcome == "allowed"]
    yield from _over_sliding("burst", plan.burst, [r for r in allowed if r.visit.cost])
    for path, route in ROUTES.items():
        if route.rate:
            check = _over_fixed if route.window == "fixed" else _over_sliding
            yield from check(path, route.rate, [r for r in allowed if r.visit.path == path])

    granted, late = units_allowed(records), units_let_through(records)
    for day in granted.keys() | stored.keys():
        used = stored.get(day, 0)
        if granted[day] > plan.quota + doubt:
            yield f"{granted[day]} units were allowed on a quota of {plan.quota}"
        if not granted[day] - doubt <= used <= granted[day] + late:
            yield f"{used} units are stored for {granted[day]} allowed and {late} let through"
    if records[0].visit.user and sum(stored.values()) < granted.total() + late - doubt:
        yield f"the {late} units that were let through were not all counted afterwards"
    refunded = sum(record.visit.cost for record in records if record.outcome == "503")
    for record in records:
        if (
            record.outcome == "quota"
            and stored.get(record.reset, 0) + record.visit.cost + doubt + refunded <= plan.quota
        ):
            yield f"request {record.number} was denied with quota to spare"


def metered_violations(
    records: Sequence[Record], stored: UnitsByDay, credits: int, doubt: int = 0
) -> Iterator[str]:
    """For a customer with keys, credits and settled costs. `credits` is their final balance."""
    plan, allowed = PLANS[records[0].visit.plan], [r for r in records if r.outcome == "allowed"]
    yield from _over_sliding("burst", plan.burst, allowed)
    late = units_let_through(records)
    owed, paid = units_allowed(records).total() + late, sum(stored.values()) + CREDITS - credits
    if not owed - doubt <= paid <= owed:
        yield f"{paid} units of quota and credits were taken for {owed} that were used"
    raised = sum(max(0, record.cost - record.visit.cost) for record in allowed)
    if credits < -raised or max(stored.values(), default=0) > plan.quota + raised + late:
        yield "more was spent than the quota and the credits hold, and settlements added"

    revocations = [record for record in records if record.visit.revokes]
    begun = min((record.number for record in revocations), default=math.inf)
    done = min((record.latest for record in revocations), default=math.inf)
    for record in records:
        if record.outcome == "allowed" and record.visit.key == 0 and record.number > done:
            yield f"request {record.number} passed with a revoked key"
        if record.outcome == "key" and (record.visit.key != 0 or record.latest < begun):
            yield f"request {record.number} was refused with a live key"


def units_allowed(records: Sequence[Record]) -> Counter[int]:
    units: Counter[int] = Counter()
    for record in records:
        if record.outcome == "allowed" and record.visit.cost:
            units[record.reset] += record.cost
    return units


def units_let_through(records: Sequence[Record]) -> int:
    return sum(record.cost for record in records if record.outcome == "degraded")


def _over_sliding(name: str, rate: Rate, allowed: Sequence[Record]) -> Iterator[str]:
    """A request was admitted between its own clock's reading and the fastest clock's at its end."""
    spans = [(record.clock, true_time(record.latest) + max(SKEWS)) for record in allowed]
    for opens, _ in spans:
        closes = opens + rate.seconds * SECOND
        inside = sum(opens <= start and end < closes for start, end in spans)
        if inside > rate.requests:
            yield f"{inside} requests were allowed within one window of {name}, {rate}"
            return


def _over_fixed(name: str, rate: Rate, allowed: Sequence[Record]) -> Iterator[str]:
    windows = Counter(record.clock // (rate.seconds * SECOND) for record in allowed)
    if (most := max(windows.values(), default=0)) > rate.requests:
        yield f"{most} requests were allowed within one window of {name}, {rate}"
