"""Stands in for Lambda's runtime: loads a handler on the first event, and measures each call."""

import os
import sys
import time
from collections.abc import Callable
from functools import cache
from importlib import import_module

from benchmarks.worker import peak_bytes, serve


class Log:
    """Standard output, of which only the size is kept."""

    size = 0

    def write(self, text: str) -> None:
        self.size += len(text)

    def flush(self) -> None:
        pass


log = Log()
clock = [0.0]


@cache
def load_handler() -> Callable[[dict, object], dict]:
    sys.stdout = log
    time.time = time.monotonic = lambda: clock[0]  # so that five minutes need not take five
    sys.modules |= dict.fromkeys(os.environ["NOT_INSTALLED"].split())
    return import_module(os.environ["HANDLER"]).handler


def invoke(event: dict, now: float) -> dict:
    clock[0], log.size = now, 0
    started = time.process_time()
    answer = load_handler()(event, None)
    return {
        "cpu": time.process_time() - started,
        "is_allowed": answer["policyDocument"]["Statement"][0]["Effect"] == "Allow",
        "is_degraded": "degraded" in answer["context"],
        "log_bytes": log.size,
    }


serve(lambda **question: invoke(**question) if question else peak_bytes())
