"""A table that now and then misbehaves."""

import random
import threading
import time

from benchmarks.table.wire import refusal
from tierline_cli.local.http import App, HttpRequest, HttpResponse

# The share of calls that meet each fault.
FAULTS = {
    "lost reply": 0.02,
    "throttled": 0.03,
    "error": 0.01,
    "error after writing": 0.01,
    "hang, then write": 0.001,
    "write, then hang": 0.001,
}


class Faulty:
    def __init__(self, table: App, hang_seconds: float, seed: int) -> None:
        self.is_on = False
        self._table = table
        self._hang_seconds = hang_seconds
        self._random = random.Random(seed)
        self._lock = threading.Lock()

    def __call__(self, request: HttpRequest) -> HttpResponse:
        match self._next_fault():
            case "throttled":
                return refusal(400, "ProvisionedThroughputExceededException")
            case "error":
                return refusal(500, "InternalServerError")
            case "error after writing":
                self._table(request)
                return refusal(500, "InternalServerError")
            case "lost reply":
                self._table(request)
                raise ConnectionError
            case "hang, then write":
                time.sleep(self._hang_seconds)
                self._table(request)
                raise ConnectionError
            case "write, then hang":
                self._table(request)
                time.sleep(self._hang_seconds)
                raise ConnectionError
        return self._table(request)

    def _next_fault(self) -> str | None:
        if not self.is_on:
            return None
        with self._lock:
            shares = [*FAULTS.values(), 1 - sum(FAULTS.values())]
            (fault,) = self._random.choices([*FAULTS, None], shares)
        return fault
