"""What the books cost: history in a decision, and the commands as the accounts grow tenfold."""

import os
import time
from collections.abc import Callable, Iterator
from itertools import count, islice
from statistics import median

from benchmarks.report import at_most, conclude, print_table, sized
from benchmarks.servers import redis_url, sqlite_url
from tests.support.builders import JWT_SECRET, Clock, make_policy, request
from tierline import Limiter
from tierline.accounts.entitlements import HAND, Entitlement
from tierline.accounts.record import AccountRecord, body_of
from tierline.counting import stored_keys
from tierline.counting.counter import WRITE_IDS_KEPT, Counter
from tierline.history.rows import Facts, row_of
from tierline.reporting.ledger import Ledger
from tierline.reporting.report import build_report, recent_report
from tierline.runtime.clock import DAY
from tierline.stores import Document, Record, open_store

STORES = {"SQLite": sqlite_url, "Redis": redis_url}
SIZES = (sized(20_000), sized(200_000))
MOST_OVER_A_SCAN, MOST_FOR_HISTORY = 2.5, 1.4
FLAT, LINEAR = 2, 15  # times as long for ten times the accounts; both leave room for noise
SCAN = "A bare scan of the counters"
BY_A_SCAN = ("`report`", "The rollup", "The console's first page")

_PLANS = {"free": {"quota": "100000000/day"}}


def main() -> None:
    os.environ["TIERLINE_JWT_SECRET"] = JWT_SECRET
    os.environ.pop("TIERLINE_JWT_SECRET_ARN", None)
    seconds, overheads, targets = {}, {}, []
    for name, start in STORES.items():
        with start() as url:
            overheads[name] = _history_in_a_decision(url)
        with start() as url:
            for filled, size in zip((0, *SIZES), SIZES, strict=False):
                seconds[name, size] = _commands(url, range(filled, size))
        few, many = (seconds[name, size] for size in SIZES)
        targets += _targets(name, few, many, overheads[name])
    columns = list(seconds.values())
    print_table(
        ["Seconds", *(f"{name}, {size:,} accounts" for name, size in seconds)],
        ([task, *(f"{column[task]:.3g}" for column in columns)] for task in columns[0]),
    )
    added = (f"{ratio - 1:.0%} on {name}" for name, ratio in overheads.items())
    print(f"History adds {' and '.join(added)} to the time of a decision.\n")
    conclude(dict(targets))


def _targets(
    store: str, few: dict[str, float], many: dict[str, float], overhead: float
) -> Iterator[tuple[str, bool]]:
    yield at_most(f"on {store}, a decision with history", overhead, MOST_FOR_HISTORY, "one without")
    for task in BY_A_SCAN:
        what = f"on {store}, {task[0].lower()}{task[1:]}"
        yield at_most(what, many[task] / many[SCAN], MOST_OVER_A_SCAN, "the bare scan")
    growth = {"`history`": FLAT, "`statement`": LINEAR, "`accounts`": LINEAR}
    for task, most in (growth | ({"`forget`": FLAT} if store == "SQLite" else {})).items():
        ratio = many[task] / few[task]
        yield at_most(f"on {store}, {task}", ratio, most, "the same among a tenth of the accounts")


def _history_in_a_decision(url: str) -> float:
    """The two take turns, and this is the median of each turn's ratio."""
    store, clock = open_store(url, 30), Clock()
    policies = make_policy(plans=_PLANS, history={}), make_policy(plans=_PLANS)
    limiters, visit = [Limiter(p, store, clock=clock) for p in policies], request(user="42")

    def turn(limiter: Limiter) -> float:
        return _timed(lambda: [limiter.decide(visit) for _ in range(50)])

    return median(turn(limiters[0]) / turn(limiters[1]) for _ in range(sized(60)))


def _commands(url: str, new_accounts: range) -> dict[str, float]:
    limiter = Limiter(make_policy(history={}), open_store(url, 300), clock=(clock := Clock()))
    policy, store, accounts, now = limiter.policy, limiter.core.store, limiter.accounts, clock.now
    records = (each for number in new_accounts for each in _records_of(number, limiter, now))
    while batch := list(islice(records, 2000)):
        store.restore(batch, now)
    today, others = policy.calendar.period_at("day", now), count(new_accounts.start + 1)
    prefix = stored_keys.quota_prefix(today)
    scans = {
        SCAN: lambda: sum(map(len, store.scan([prefix]))),
        BY_A_SCAN[0]: lambda: build_report(policy, store, policy.calendar.date_at(now), now),
        BY_A_SCAN[1]: lambda: Ledger(policy, store, limiter.core.retries).roll_up(now),
        BY_A_SCAN[2]: lambda: recent_report(policy, store, now, max_age=0),
        "`statement`": lambda: accounts.statement(today.label[:7]),
        "`accounts`": accounts.all,
    }
    seconds = {task: _timed(run) for task, run in scans.items()}
    seconds["`history`"] = median(_timed(lambda: accounts.history(_name(0))) for _ in range(21))
    forgettings = (_timed(lambda: accounts.forget(_name(next(others)))) for _ in range(5))
    return seconds | {"`forget`": median(forgettings)}


def _name(number: int) -> str:
    return f"{'org' if number % 10 == 0 else 'user'}:{number:036}"


def _records_of(number: int, limiter: Limiter, now: int) -> Iterator[Record]:
    """Each has a counter and a row for today. One in ten pays, and one has a month of rows."""
    name, calendar, used = _name(number), limiter.policy.calendar, number % 200 + 1
    key = stored_keys.quota_key(calendar.period_at("day", now), name, now)
    plan, ids = "pro" if number % 10 == 5 else "free", ("abcdef",) * WRITE_IDS_KEPT
    counter = Counter(used, used, 0, plan, now, "", write_ids=ids, revision=used)
    yield Record(key.name, counter, now + 3 * DAY)
    if plan == "pro":
        body = body_of(AccountRecord({HAND: Entitlement(now, plan)}), {}, name)
        yield Record(stored_keys.plan_key(name), Document(body, 1), None)
    for back in range(1 if number else 30):
        day = calendar.date_at(now - back * DAY).isoformat()
        row = row_of(day, Facts(name, "/api/search", None, f"member-{number}", None))
        yield Record(row.name, Counter(used, used, revision=used, facts=row.facts), now + 400 * DAY)


def _timed(run: Callable[[], object]) -> float:
    """A run that finds nothing would be quick, and prove nothing."""
    started = time.perf_counter()
    if not run():
        raise RuntimeError("A command found nothing.")
    return time.perf_counter() - started
