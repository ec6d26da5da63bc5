"""Real servers on loopback: moto with faults, Redis, and `tierline dev`."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.builders import Clock
from tierline_cli.local.aws import Moto
from tierline_cli.local.http import HttpResponse

ROOT = Path(__file__).parents[2]
WRITES = {"UpdateItem", "PutItem", "TransactWriteItems"}
TIERLINE = str(Path(sys.executable).with_name("tierline"))


def program(*names):
    """A program's path. Without it the test is skipped, but in CI it fails."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    return not_installed(Path(names[0]).name)


def not_installed(name):
    complain = pytest.fail if os.environ.get("CI") else pytest.skip
    complain(f"{name} is not installed")


def at_noon():
    """The environment of a Python process whose clock starts where the tests' `Clock` does."""
    folders = [str(Path(__file__).with_name("at_noon")), os.environ.get("PYTHONPATH")]
    path = os.pathsep.join(filter(None, folders))
    return os.environ | {"PYTHONPATH": path, "CLOCK_STARTS_AT": str(Clock().seconds)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class FaultyAws:
    """moto with a log of calls. `faults` is used up one a call; then `outage` holds, if set.

    A fault is "error", "throttle", "hot_key", "conflict", "hang", "lose_reply" or None.
    """

    def __init__(self):
        self.moto = Moto()
        self.url = None
        self.reset()

    def reset(self):
        self.calls, self.bodies, self.faults, self.outage = [], [], [], None
        self.released = threading.Event()

    def __call__(self, request):
        self.calls.append(request.header("X-Amz-Target").partition(".")[2])
        self.bodies.append(json.loads(request.body))
        fault = self.faults.pop(0) if self.faults else self.outage
        if fault == "error":
            return _refusal(500, "InternalServerError")
        if fault == "throttle":
            return _refusal(400, "ProvisionedThroughputExceededException")
        if fault == "hot_key":
            reasons = [{"reason": "TableWriteKeyRangeThroughputExceeded"}]
            return _refusal(400, "ThrottlingException", throttlingReasons=reasons)
        if fault == "conflict":
            return _refusal(400, "TransactionConflictException")
        if fault == "hang":
            self.released.wait()
            raise ConnectionError
        response = self.moto(request)
        if fault == "lose_reply":
            raise ConnectionError
        return response


def _refusal(status, code, **more):
    error = {"__type": f"com.amazonaws.dynamodb.v20120810#{code}", "message": "a fault"}
    body = json.dumps(error | more)
    return HttpResponse(status, {"Content-Type": "application/x-amz-json-1.0"}, body.encode())


class RedisServer:
    def __init__(self, folder, *options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self._command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port)]
        self._command += ["--dir", str(folder), "--save", "", "--appendonly", "yes", *options]

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.PIPE, text=True)
        assert any("eady to accept" in line for line in self.process.stdout)
        return self

    def stop(self):
        self.process.kill()
        self.process.communicate()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


class DevServer:
    """`lines` is what it has printed so far."""

    def __init__(self, process):
        self.process = process
        self.lines = []
        for line in process.stdout:
            self.lines.append(line)
            if line.startswith("Commands"):
                break
        else:
            raise AssertionError(f"tierline dev did not start:\n{''.join(self.lines)}")
        self.url = re.search(r"http://127\.0\.0\.1:\d+", "".join(self.lines))[0]
        self.settings_file = Path(re.search(r"\. (\S+) &&", self.lines[-1])[1])
        self._reader = threading.Thread(target=lambda: self.lines.extend(process.stdout))
        self._reader.start()

    def stop(self):
        """Presses Ctrl-C, and returns the exit status."""
        self.process.send_signal(signal.SIGINT)
        self._reader.join(30)
        return self.process.wait(30)


@contextmanager
def dev_server(*arguments, cwd=ROOT, env=None, tierline=TIERLINE):
    with subprocess.Popen(
        [tierline, "dev", "--port", "0", *map(str, arguments)],
        cwd=cwd,
        env=at_noon() | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            server = DevServer(process)
            yield server
            server.stop()
        finally:
            process.kill()
