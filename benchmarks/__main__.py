"""Runs the sections, each in a process of its own, and can write their tables into the docs."""

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from benchmarks.report import MISSED, SCALE, VERDICT
from benchmarks.worker import ROOT

TIMED = ("warm", "cold", "middleware", "wsgi", "stores", "books", "replay", "rollup", "bill")
UNTIMED = ("calls", "accounts", "memory", "keys", "footprint", "soak", "simulation")
SECTIONS = TIMED + UNTIMED
OWNERS_PAGE, METHOD_PAGE = ROOT / "docs/how-it-works/performance.md", ROOT / "benchmarks/README.md"


class Result(NamedTuple):
    name: str
    status: int
    markdown: str
    seconds: float


def main() -> None:
    arguments = _arguments()
    os.environ[SCALE] = str(1 / 8 if arguments.quick else 5 if arguments.long else 1)
    failed = []
    for name, status, markdown, seconds in _results(arguments.sections or SECTIONS):
        print(f"## {name}\n\n{markdown}\n\n({seconds:.0f} s)\n", flush=True)
        if status:
            failed.append(name)
        if arguments.update_docs and status in (0, MISSED):  # a miss is published too
            _publish(name, markdown)
    print(_machine())
    if arguments.update_docs:
        _publish("machine", _machine())
    if failed:
        sys.exit(f"Failed, or missed a target: {', '.join(failed)}")


def _results(names: Sequence[str]) -> Iterator[Result]:
    """A section that times something has the machine to itself. The others then share it."""
    yield from map(_run, [name for name in TIMED if name in names])
    with ThreadPoolExecutor(len(UNTIMED)) as threads:
        yield from threads.map(_run, [name for name in UNTIMED if name in names])


def _run(name: str) -> Result:
    started = time.monotonic()
    command = [sys.executable, "-c", f"from benchmarks.{name} import main; main()"]
    run = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    return Result(name, run.returncode, run.stdout.strip(), time.monotonic() - started)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks", description="Run by `make bench ARGS=...`.")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="small runs, with rough figures")
    mode.add_argument("--update-docs", action="store_true", help="rewrite the published tables")
    parser.add_argument("--long", action="store_true", help="runs of five times the size")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}. Use any of: {', '.join(SECTIONS)}.")
    return arguments


def _publish(name: str, markdown: str) -> None:
    """The figures go to the owners' page if it has a place for them, and the rest to the other."""
    lines = markdown.splitlines()
    verdicts = "\n".join(filter(VERDICT.match, lines))
    figures = "\n".join(filterfalse(VERDICT.match, lines)).strip()
    rest = verdicts if _fill(OWNERS_PAGE, name, figures) else markdown
    if rest and not _fill(METHOD_PAGE, name, rest):
        sys.exit(f"{METHOD_PAGE} needs the lines <!-- bench:{name} --> and <!-- /bench:{name} -->.")


def _fill(page: Path, name: str, markdown: str) -> bool:
    start, end = f"<!-- bench:{name} -->", f"<!-- /bench:{name} -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(start)
    _, found, after = rest.partition(end)
    if found:
        page.write_text(f"{before}{start}\n\n{markdown}\n\n{end}{after}", encoding="utf-8")
    return bool(found)


def _machine() -> str:
    processor = platform.processor() or "unknown processor"
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = model[1]
    system = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    return f"Measured on {os.cpu_count()} cores ({processor}), {system}."


if __name__ == "__main__":
    main()
