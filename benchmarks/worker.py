"""A child process that answers questions, one JSON line each way, from any environment."""

import json
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).parents[1]


class Worker:
    """Runs a module that calls `serve`. Safe to share between threads."""

    def __init__(
        self, module: str, python: str = sys.executable, env: Mapping[str, str] | None = None
    ) -> None:
        self._module = module
        self._lock = threading.Lock()
        self._process = subprocess.Popen(
            [python, "-m", module],
            cwd=ROOT,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, **question: Any) -> Any:
        with self._lock:
            print(json.dumps(question), file=self._process.stdin, flush=True)
            answer = self._process.stdout.readline()
        if not answer:
            raise RuntimeError(f"{self._module} ended without an answer")
        return json.loads(answer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()


def serve(answer: Callable[..., Any]) -> None:
    pipe, sys.stdout = sys.stdout, sys.stderr  # so that nothing else writes to the pipe
    for line in sys.stdin:
        print(json.dumps(answer(**json.loads(line))), file=pipe, flush=True)


def peak_bytes() -> int:
    """This process's largest resident size so far."""
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, getrusage would count the parent's memory from before the exec.
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM"))
