"""What the stores take: round trips, room on disk, Redis's memory, and the memory of a move."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing

import redis

from benchmarks.report import conclude, print_table, sized
from benchmarks.servers import redis_url, sqlite_url
from tests.support.builders import JWT_SECRET, Clock, make_policy, request
from tests.support.postgres import PostgresServer
from tests.support.relay import Relay
from tierline import Limiter
from tierline.stores import Document, Record, open_store

CALLERS_A_DAY = sized(250)
DAYS_LIVE = 4  # a day's counter is kept for three more
ACCOUNTS = sized(1000)
RECORDS_MOVED = (10_000, 10_000 + sized(90_000))
MOST_TRIPS, MOST_GROWTH, FLAT = 2, 2, 1.2

_ROUTES = [
    {"paths": ["/api/search"]},
    {"paths": ["/api/export"], "rate": "1000/minute"},
    {"paths": ["/api/chat"], "cost": 5, "settle": True},
]
_COMMAND = """
import atexit, benchmarks.worker, tierline_cli.main
atexit.register(lambda: print(benchmarks.worker.peak_bytes()))
tierline_cli.main.main()
"""


def main() -> None:
    os.environ["TIERLINE_JWT_SECRET"] = JWT_SECRET
    os.environ.pop("TIERLINE_JWT_SECRET_ARN", None)
    with PostgresServer() as server:
        trips = _round_trips(server)
        server.empty()
        growth = {"PostgreSQL": _growth(server.url, lambda: _postgres_bytes(server))}
    with sqlite_url() as url:
        growth["SQLite"] = _growth(url, lambda: _sqlite_bytes(url))
    few, many = map(_peak_of_a_move, RECORDS_MOVED)

    figures = {f"Round trips to PostgreSQL, {name}": f"{n:g}" for name, n in trips.items()}
    for name, ratio in growth.items():
        figures[f"Growth of {name}'s table, once ten times its counters have expired"] = (
            f"{ratio:.2f} times"
        )
    figures |= {f"Redis's memory for {name}": f"{n:,.0f} B" for name, n in _redis_bytes().items()}
    for count, peak in zip(RECORDS_MOVED, (few, many), strict=True):
        figures[f"Peak memory to export and import {count:,} records"] = f"{peak / 1e6:.0f} MB"
    print_table(["Footprint", "Measured"], figures.items())
    conclude(
        {
            f"a request takes at most {MOST_TRIPS} round trips": max(trips.values()) <= MOST_TRIPS,
            f"a table grows at most {MOST_GROWTH} times": max(growth.values()) <= MOST_GROWTH,
            f"a move's memory is flat, within {FLAT} times": many <= few * FLAT,
        }
    )


def _limiter(url: str, clock: Clock) -> Limiter:
    policy = make_policy(routes=_ROUTES, keys={"prefix": "acme"})
    return Limiter(policy, open_store(url, timeout=30), clock=clock)


def _user(number: int) -> str:
    return f"{number:036}"  # as long as a UUID


def _round_trips(server: PostgresServer) -> dict[str, float]:
    """On the wire, for a caller whom the instance has seen."""
    with Relay(server.port) as relay:
        limiter, trips = _limiter(server.url_for(relay.port), Clock()), {}
        key = limiter.accounts.create_key("user:7").key
        limiter.accounts.add_credits("user:8", 1000)
        for _ in range(200):
            limiter.decide(request(user="8"))
        kinds = {
            "for an address": request(),
            "for a user, with a route's rate": request("/api/export", user="42"),
            "for a key": request(headers={"X-API-Key": key}),
            "paid by credits": request(user="8"),
        }
        for name, each in kinds.items():
            limiter.decide(each)
            before = relay.round_trips
            if not all(limiter.decide(each).allowed for _ in range(40)):
                raise RuntimeError(f"A request {name} was refused.")
            trips[name] = (relay.round_trips - before) / 40
        return trips


def _growth(url: str, size: Callable[[], int]) -> float:
    """New callers come each day. The days are past ones, since both clocks must pass an expiry."""
    clock, sizes = Clock("2020-01-01T12:00:00Z"), []
    limiter = _limiter(url, clock)
    for day in range(11 * DAYS_LIVE):
        for number in range(CALLERS_A_DAY):
            limiter.decide(request(address=f"11.{day}.{number // 256}.{number % 256}"))
        sizes.append(size())
        clock.advance(86_400)
    return max(sizes) / sizes[DAYS_LIVE - 1]


def _postgres_bytes(server: PostgresServer) -> int:
    server.sql("VACUUM tierline.records")  # for autovacuum, which these short days leave no time
    return server.sql("SELECT pg_total_relation_size('tierline.records')")[0][0]


def _sqlite_bytes(url: str) -> int:
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return db.execute(query).fetchone()[0]


def _redis_bytes() -> dict[str, float]:
    with redis_url() as url, redis.Redis.from_url(url) as client:
        limiter = _limiter(url, Clock())

        def sell(user: str) -> None:
            limiter.accounts.set_plan(f"user:{user}", "pro")
            limiter.accounts.add_credits(f"user:{user}", 1000, id=user)
            limiter.accounts.create_key(f"user:{user}")

        def visit(user: str) -> None:
            for _ in range(8):
                limiter.decide(request(user=user))

        def settle(user: str) -> None:
            limiter.settle(limiter.decide(request("/api/chat", user=user)).receipt, 3)

        def added_by(step: Callable[[str], None]) -> float:
            before = sum(map(client.memory_usage, client.keys()))
            for number in range(ACCOUNTS):
                step(_user(number))
            return (sum(map(client.memory_usage, client.keys())) - before) / ACCOUNTS

        return {
            "a caller's counter, for each period": added_by(visit),
            "an account with a plan, a key and credits": added_by(sell),
            "a settlement, for 25 hours": added_by(settle),
        }


def _peak_of_a_move(count: int) -> int:
    def peak_of(*arguments: str) -> int:
        command = [sys.executable, "-c", _COMMAND, *arguments]
        return int(subprocess.check_output(command).split()[-1])

    with sqlite_url() as old, sqlite_url() as new, tempfile.TemporaryDirectory() as folder:
        document, file = Document({"text": "x" * 300}, 1), f"{folder}/export.jsonl"
        records = [Record(f"plan#user:{_user(n)}", document, None) for n in range(count)]
        open_store(old, timeout=30).restore(records, 0)
        return max(peak_of("export", file, "--store", old), peak_of("import", file, "--store", new))
