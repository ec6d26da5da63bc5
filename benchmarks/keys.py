"""One instance's peak memory, as ever more distinct API keys reach it."""

import logging
import multiprocessing
import os
import tempfile
from pathlib import Path

from benchmarks.report import conclude, print_table, sized
from benchmarks.servers import redis_url
from benchmarks.worker import peak_bytes
from tests.support.builders import JWT_SECRET, Clock, make_policy, request
from tierline import Limiter
from tierline.identity.api_keys import new_key
from tierline.stores import open_store

FLAT_MEGABYTES = 1
_CACHES_FULL_BY = 20_000
_KEYS_FOR_AN_ACCOUNT = 2


def main() -> None:
    os.environ["TIERLINE_JWT_SECRET"] = JWT_SECRET
    most = _CACHES_FULL_BY + sized(80_000)
    with tempfile.TemporaryDirectory() as folder, redis_url() as url:
        keys = Path(folder, "keys")
        _make_keys(f"{url}?lossy=true", keys, most)  # which is quicker
        with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
            peaks = fresh_process.apply(_peaks, (url, keys, (_CACHES_FULL_BY, most)))
    rows = ([f"{count:,}", f"{peak:.1f} MB"] for count, peak in peaks.items())
    print_table(["Distinct keys, half of them valid", "Peak memory"], rows)
    flat = f"less than {FLAT_MEGABYTES} MB of growth from {_CACHES_FULL_BY:,} to {most:,} keys"
    conclude({flat: peaks[most] - peaks[_CACHES_FULL_BY] < FLAT_MEGABYTES})


def _limiter(url: str) -> Limiter:
    policy = make_policy(keys={"prefix": "acme"})
    return Limiter(policy, open_store(url, timeout=30), clock=Clock())


def _make_keys(url: str, file: Path, count: int) -> None:
    """Valid ones on the even lines, and well-formed but unknown ones on the odd."""
    accounts = _limiter(url).accounts
    with file.open("w") as lines:
        for number in range(count // 2):
            made = accounts.create_key(f"user:{number // _KEYS_FOR_AN_ACCOUNT}")
            print(made.key, new_key("acme"), sep="\n", file=lines)


def _peaks(url: str, file: Path, counts: tuple[int, ...]) -> dict[int, float]:
    logging.getLogger("tierline").disabled = True
    limiter, peaks = _limiter(url), {}
    with file.open() as lines:
        for number, key in enumerate(lines):
            decision = limiter.decide(request(headers={"X-API-Key": key.strip()}))
            if decision.degraded or decision.status != (401 if number % 2 else 200):
                raise RuntimeError(f"The limiter did not decide as it should have: {decision}")
            if number + 1 in counts:
                peaks[number + 1] = peak_bytes() / 1e6
    return peaks
