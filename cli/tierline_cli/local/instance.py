"""A function in a process of its own, so that it imports the project's layers, as in Lambda.

A project from before 1.2 has its own copy of tierline in a layer. So this module and what it
imports use nothing of the library but its errors.
"""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from tierline.errors import SettingsError, TierlineError
from tierline_cli.local.functions import Event, Function

_SETTLING = "tierline.lambdas.settling"  # `settle` and `protect` import it
_NO_SETTLE_POLICY = (
    "Warning: {} settles, but template.yaml does not give it `Policies: [!Ref SettlePolicy]`. "
    "On AWS, its callers would pay the estimate."
)


class FunctionError(Exception):
    """The function failed with this message. Its process has printed the traceback."""


class Instance:
    def __init__(self, name: str, requests: IO[str], answers: IO[str]) -> None:
        self._name = name
        self._requests, self._answers = requests, answers
        self._lock = threading.Lock()

    def wait_until_loaded(self) -> None:
        if error := (answer := self._answer()).get("error"):
            raise (SettingsError if answer.get("is_a_setting") else TierlineError)(error)

    def __call__(self, event: Event) -> Any:
        with self._lock:
            with suppress(BrokenPipeError):  # the missing answer says so
                _send(self._requests, event)
            answer = self._answer()
        if "error" in answer:
            raise FunctionError(answer["error"])
        return answer["value"]

    def _answer(self) -> dict[str, Any]:
        if not (line := self._answers.readline()):
            raise TierlineError(f"The process of {self._name} has ended. Restart `tierline dev`.")
        return dict(json.loads(line))


@contextmanager
def started(
    name: str, properties: dict[str, Any], root: Path, layers: Iterable[Path]
) -> Iterator[Instance]:
    folders = filter(None, [*map(str, layers), os.environ.get("PYTHONPATH")])
    # As in Lambda, where `protect` sends notices and leaves the count of 429s to others.
    own = {"AWS_LAMBDA_FUNCTION_NAME": name, "PYTHONPATH": os.pathsep.join(folders)}
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, name, json.dumps(properties, default=str), root],
        env=os.environ | own,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    assert process.stdin
    assert process.stdout
    with suppress(BrokenPipeError), process:
        try:
            yield Instance(name, process.stdin, process.stdout)
        finally:
            process.kill()


def _send(stream: IO[str], message: object) -> None:
    print(json.dumps(message), file=stream, flush=True)


def _serve(name: str, properties: str, root: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for `tierline dev`, which ends this
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what the function prints goes to the terminal
    sys.stdout = sys.stderr
    # Here every caller is on loopback, which would be taken for a proxy.
    logging.getLogger("tierline").addFilter(lambda record: vars(record).get("cause") != "proxy")
    try:
        function = Function(name, json.loads(properties), Path(root))
    except TierlineError as error:
        _send(answers, {"error": str(error), "is_a_setting": isinstance(error, SettingsError)})
        return
    _send(answers, {})
    may_settle = _may_settle(json.loads(properties))
    for line in sys.stdin:
        try:
            _send(answers, {"value": function(json.loads(line))})
        except Exception as error:  # noqa: BLE001 (the owner's code can raise anything)
            if str(error) != "Unauthorized":
                traceback.print_exc()
            _send(answers, {"error": str(error)})
        if not may_settle and _SETTLING in sys.modules:
            may_settle = True  # to say it once
            print(_NO_SETTLE_POLICY.format(name), flush=True)


def _may_settle(properties: dict[str, Any]) -> bool:
    """Nothing here enforces a role, so this goes by the template. An owner's own is trusted."""
    policies = str(properties.get("Policies"))
    return "Role" in properties or "SettlePolicy" in policies or "AccountsPolicy" in policies


if __name__ == "__main__":
    _serve(*sys.argv[1:])
