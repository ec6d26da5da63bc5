"""Replay's time beside a bare regular-expression loop over the same file, and its memory.

Both run as whole processes, in turn. Times are processor time, the mean of a few rounds: the best
would favour the shorter process, which more often has a shared processor to itself.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from uuid import UUID

from benchmarks.report import conclude, print_table, sized

LINES = 1_000_000
ROUNDS = sized(2)
MOST_RATIO = 16
MOST_MEGABYTES = 300
MOST_GROWTH = 12  # for ten times the lines

_START = 1_893_456_000
_SPAN = 7 * 86_400
_AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0"
_PATHS = ["/api/search?q={}", "/api/cnpj/{}", "/api/leads", "/api/auth/login", "/assets/{}.js"]
_POLICY = """
[plans.anon]
quota = "50/day"
{burst}
[plans.free]
quota = "200/day"
[[routes]]
paths = ["/api/cnpj", "/api/search", "/api/leads", "/api/socios/busca", "/api/pessoa"]
{rate}
[[routes]]
paths = ["/api/auth"]
cost = 0
rate = "10/minute"
{more}
"""
_BARE_LOOP = """
import re, sys
def main(match=re.compile(sys.argv[1]).match):
    with open(sys.argv[2]) as log:
        for line in log:
            assert match(line)
main()
"""


class Format(NamedTuple):
    line: Callable[[datetime, str, str], str]
    pattern: str  # takes from a line the fields that replay needs


COMBINED = Format(
    lambda at, ip, path: (
        f'{ip} - - [{at:%d/%b/%Y:%H:%M:%S} +0000] "GET {path} HTTP/1.1" 200 512 "-" "{_AGENT}"'
    ),
    r'(\S+) \S+ (\S+) \[([^\]]+)\] "(\S+) (\S+) [^"]*" (\d{3}) (\S+)',
)
FORWARDED = Format(
    lambda at, ip, path: f'{COMBINED.line(at, "10.0.0.1", path)} "{ip}"',
    COMBINED.pattern + r' "[^"]*" "[^"]*" "([^"]*)"',
)
SIGNED_IN = Format(  # each address has a user of its own, with an id as long as Cognito's
    lambda at, ip, path: COMBINED.line(at, ip, path).replace(
        " - - ", f" - {UUID(bytes=ip.encode().ljust(16))} "
    ),
    COMBINED.pattern,
)
ALB = Format(
    lambda at, ip, path: (
        f"https {at:%Y-%m-%dT%H:%M:%S.%f}Z app/api/1a2b3c {ip}:40312 10.0.0.5:80 0.001 0.020 0.000 "
        f'200 200 120 512 "GET https://api.example.com:443{path} HTTP/1.1" "{_AGENT}" - -'
    ),
    r'\S+ (\S+) \S+ (\S+):\d+ \S+ \S+ \S+ \S+ (\S+) \S+ \S+ \S+ "(\S+) (\S+) [^"]*"',
)
CLOUDFRONT = Format(
    lambda at, ip, path: (
        f"{at:%Y-%m-%d}\t{at:%H:%M:%S}\tGRU1-C1\t512\t{ip}\tGET\td1.cloudfront.net\t"
        f"{path.partition('?')[0]}\t200\t-\t{_AGENT.replace(' ', '%20')}"
    ),
    r"(\S+)\t(\S+)\t\S+\t\S+\t(\S+)\t(\S+)\t\S+\t(\S+)\t(\d+)",
)
API_GATEWAY = Format(
    lambda at, ip, path: (
        f'{{"ip":"{ip}","user":"-","requestTime":"{at:%d/%b/%Y:%H:%M:%S} +0000","httpMethod":"GET",'
        f'"path":"/prod{path.partition("?")[0]}","stage":"prod","status":"200"}}'
    ),
    r'\{"ip":"([^"]*)","user":"([^"]*)","requestTime":"([^"]*)","httpMethod":"([^"]*)",'
    r'"path":"([^"]*)","stage":"([^"]*)","status":"(\d+)"',
)
CADDY = Format(
    lambda at, ip, path: (
        f'{{"level":"info","ts":{at.timestamp()},"logger":"http.log.access","msg":"handled",'
        f'"request":{{"remote_ip":"{ip}","client_ip":"{ip}","proto":"HTTP/2.0","method":"GET",'
        f'"host":"api.example.com","uri":"{path}","headers":{{"User-Agent":["{_AGENT}"],'
        '"Accept":["*/*"]}},"user_id":"","duration":0.02,"size":512,"status":200}'
    ),
    r'\{"level":"[^"]*","ts":([\d.]+),"logger":"[^"]*","msg":"[^"]*","request":\{'
    r'"remote_ip":"[^"]*","client_ip":"([^"]*)","proto":"[^"]*","method":"([^"]*)","host":"[^"]*",'
    r'"uri":"([^"]*)","headers":\{[^}]*\}\},"user_id":"([^"]*)"',
)


def _ipv4(number: int) -> str:
    return f"{11 + (number >> 16)}.{number >> 8 & 255}.{number & 255}.7"


def _ipv6(number: int) -> str:
    return f"2001:{number >> 16:x}:{number & 0xFFFF:x}:100::7"


class Case(NamedTuple):
    name: str
    format: Format = COMBINED
    lines: int = LINES
    ids: int = 200  # how many values the variable part of a path takes
    each_from: Callable[[int], str] | None = None  # a new address for every line
    burst: str = ""
    rate: str = ""  # by address, on the counted routes
    more: str = ""


CASES = [
    Case("Combined"),
    Case("Combined, a tenth of the lines", lines=LINES // 10),
    Case("Combined, with a burst limit", burst='burst = "5/10s"'),
    Case(
        "Combined, behind a proxy", FORWARDED, more='[addresses]\ntrusted_proxies = ["10.0.0.0/8"]'
    ),
    Case("Combined, distinct paths", ids=10**14),
    Case("Combined, distinct IPv4 addresses", each_from=_ipv4),
    Case("Combined, distinct IPv6 prefixes", each_from=_ipv6),
    Case(
        "Combined, distinct users and addresses",
        SIGNED_IN,
        each_from=_ipv4,
        rate='rate = "10/minute"',
    ),
    Case("ALB", ALB),
    Case("CloudFront", CLOUDFRONT),
    Case("API Gateway JSON", API_GATEWAY),
    Case("Caddy JSON", CADDY),
]


class Run(NamedTuple):
    seconds: float
    megabytes: float
    printed: bytes


class Figures(NamedTuple):
    bare: float
    replay: float
    megabytes: float

    @property
    def ratio(self) -> float:
        return self.replay / self.bare


def _log(case: Case) -> Iterator[str]:
    """A week from 20,000 addresses, a few of them very busy, slightly out of order."""
    rng = random.Random(1)
    paths = _PATHS if case.ids < case.lines else ["/api/cnpj/{}", "/api/pessoa/Jo%C3%A3o-{}"]
    for number in range(case.lines):
        at = datetime.fromtimestamp(_START + _SPAN * number / case.lines - rng.random() * 2, UTC)
        address = case.each_from(number) if case.each_from else _ipv4(int(20_000 ** rng.random()))
        path = rng.choice(paths).format(rng.randrange(case.ids))
        yield case.format.line(at, address, path) + "\n"


def _run(*arguments: str | Path) -> Run:
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(usage.ru_utime + usage.ru_stime, peak / 1e6, printed)


def _measure(case: Case, folder: Path) -> Figures:
    log, policy = folder / "access.log", folder / "tierline.toml"
    with log.open("w") as stream:
        stream.writelines(_log(case))
    policy.write_text(_POLICY.format(burst=case.burst, rate=case.rate, more=case.more))
    command = "from tierline_cli.main import main; main()"
    bare, replays = [], []
    for _ in range(ROUNDS):
        bare.append(_run("-c", _BARE_LOOP, case.format.pattern, log))
        replays.append(_run("-c", command, "replay", log, "--json", "--policy", policy))
        bare.append(_run("-c", _BARE_LOOP, case.format.pattern, log))  # it varies the most
    figures = json.loads(replays[0].printed)
    if figures["requests"] != case.lines or not figures["limited"]:
        raise SystemExit(f"{case.name}: the log was misread: {figures}")
    return Figures(
        fmean(run.seconds for run in bare),
        fmean(run.seconds for run in replays),
        max(run.megabytes for run in replays),
    )


def _row(case: Case, figures: Figures) -> list[str]:
    verdict = ", over" if figures.ratio > MOST_RATIO else ""
    return [
        case.name,
        f"{case.lines:,}",
        f"{figures.bare:.2f} s",
        f"{figures.replay:.2f} s",
        f"{figures.ratio:.1f}{verdict}",
        f"{figures.megabytes:.0f} MB",
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        measured = [_measure(case, Path(folder)) for case in CASES]
    print_table(
        ["Log", "Lines", "Bare loop", "Replay", f"Ratio (target: {MOST_RATIO})", "Memory"],
        map(_row, CASES, measured),
    )
    combined, a_tenth, *_ = measured
    growth = combined.replay / a_tenth.replay
    ratio = max(figures.ratio for figures in measured)
    peak = max(figures.megabytes for figures in measured)
    conclude(
        {
            f"every log's ratio is at most {MOST_RATIO}": ratio <= MOST_RATIO,
            f"every log takes under {MOST_MEGABYTES} MB": peak < MOST_MEGABYTES,
            f"ten times the lines take {growth:.1f} times as long, of at most {MOST_GROWTH}": (
                growth <= MOST_GROWTH
            ),
        }
    )


if __name__ == "__main__":
    main()
