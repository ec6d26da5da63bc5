"""Running the programs that these tests drive."""

import os
import platform
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

from tests.support.servers import ROOT

SAM = ROOT / ".venv-sam/bin/sam"
LAMBDA_PYTHON = ROOT / ".venv-lambda/bin/python3.13"
MACHINE = platform.machine()
ARCHITECTURE = "arm64" if MACHINE == "aarch64" else MACHINE
PATIENCE = 300  # seconds for anything, on a slow machine


def run(*command, status=0, env=None, **options):
    """What it printed, on both streams."""
    done = subprocess.run(
        [*map(str, command)],
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE,
        **options,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


@contextmanager
def serving(command, port, log, **options):
    """Waits until the port answers. At the end it stops the program and its children."""
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, stdout=output, stderr=output, start_new_session=True, **options
        ) as process,
    ):
        try:
            deadline = time.monotonic() + PATIENCE
            while not _answers(port):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def replace(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def for_this_machine(project):
    """The emulators run the functions on this processor."""
    replace(project / "template.yaml", "arm64", ARCHITECTURE)
    replace(project / "layers/core/Makefile", "MACHINE := aarch64", f"MACHINE := {MACHINE}")


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
