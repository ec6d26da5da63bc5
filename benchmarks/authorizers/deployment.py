"""Sets each authorizer up with the same limits, and starts instances of it."""

import os
import sys
import tempfile
import time
import uuid
from ipaddress import IPv4Address
from pathlib import Path
from typing import NamedTuple

from benchmarks.environments import python_in
from benchmarks.worker import ROOT, Worker
from tests.support.builders import JWT_SECRET, bearer, policy_text
from tierline import Limiter
from tierline_cli.table import create_table

OURS, PLAIN, PEER = NAMES = ("tierline", "plain", "zae-limiter")
SEARCH, EXPORT = "/api/search", "/api/export"
ROUTE_RATE = (30, 10)

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_BYTECODE = ROOT / "build/bench-bytecode"
_POLICIES = tempfile.TemporaryDirectory()
_NOON_TOMORROW = (time.time() // 86400 + 1.5) * 86400  # far from midnight, and nothing has expired


class Limits(NamedTuple):
    quota: int = 5000
    burst: tuple[int, int] | None = None  # requests, seconds
    keys: bool = False


class Outcome(NamedTuple):
    cpu: float
    is_allowed: bool
    is_degraded: bool
    log_bytes: int


class Instance(Worker):
    """One execution environment, with a clock that moves only when told to."""

    def __init__(self, python: str, env: dict[str, str]) -> None:
        super().__init__("benchmarks.authorizers.runtime", python, env)
        self.now = _NOON_TOMORROW

    def invoke(self, event: dict, *, after: float = 0.1, allowed: bool = True) -> Outcome:
        self.now += after
        outcome = Outcome(**self.ask(event=event, now=self.now))
        if outcome.is_degraded or outcome.is_allowed != allowed:
            raise RuntimeError(f"The authorizer did not decide as it should have: {outcome}")
        return outcome

    def peak_megabytes(self) -> float:
        return self.ask() / 2**20


class Deployment(NamedTuple):
    python: str
    settings: dict[str, str]

    def with_settings(self, **changes: str) -> "Deployment":
        return self._replace(settings=self.settings | changes)

    def create_key(self, number: int) -> str:
        policy, store = self.settings["TIERLINE_POLICY"], self.settings["TIERLINE_STORE"]
        return Limiter.from_file(policy, store).accounts.create_key(f"user:{_user(number)}").key

    def start(self) -> Instance:
        theirs = ("TIERLINE_", "POWERTOOLS_", "PYTHONDONTWRITEBYTECODE", "AWS_PROFILE")
        env = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
        env |= dict.fromkeys(_PROXIES, "")  # with one, tierline would call through botocore
        env |= {"PYTHONPYCACHEPREFIX": str(_BYTECODE), "NOT_INSTALLED": ""}
        return Instance(self.python, env | self.settings)


def deploy(name: str, limits: Limits) -> Deployment:
    """With a new table of its own."""
    table = f"bench-{uuid.uuid4().hex[:12]}"
    if name == PEER:
        with Worker("benchmarks.authorizers.peer_setup", python_in("peer")) as setup:
            setup.ask(table=table, route_rate=ROUTE_RATE, quota=limits.quota, burst=limits.burst)
    else:
        create_table(table)
    return _deployment_of(name, limits, table)


def _deployment_of(name: str, limits: Limits, table: str) -> Deployment:
    if name == OURS:
        settings = {
            "HANDLER": "functions.authorizer.app",
            "TIERLINE_JWT_SECRET": JWT_SECRET,
            "TIERLINE_POLICY": str(_policy_file(limits, table)),
            "TIERLINE_STORE": f"dynamodb://{table}",
            "TIERLINE_STORE_TIMEOUT": "30",  # a busy machine must not look like an outage
        }
        return Deployment(sys.executable, settings)
    settings = {"TABLE": table, "SECRET": JWT_SECRET}
    if name == PLAIN:
        settings |= {"HANDLER": "benchmarks.authorizers.plain", "QUOTA": str(limits.quota)}
        return Deployment(sys.executable, settings)
    settings |= {"HANDLER": "benchmarks.authorizers.peer", "BURST": "yes" if limits.burst else ""}
    return Deployment(python_in("peer"), settings)


def can_enforce(name: str, limits: Limits, path: str = SEARCH) -> bool:
    return name != PLAIN or (limits.burst is None and path == SEARCH)


def event_from(number: int, *, signed_in: bool, path: str = SEARCH, key: str = "") -> dict:
    """Each number is a different caller."""
    headers = {"Accept": "*/*", "Host": "api.example.com", "User-Agent": "benchmark"}
    if signed_in:
        headers["Authorization"] = f"Bearer {key}" if key else bearer(_user(number))
    return {
        "type": "REQUEST",
        "methodArn": f"arn:aws:execute-api:us-east-1:123456789012:abcdef1234/prod/GET{path}",
        "path": path,
        "headers": headers,
        "multiValueHeaders": {name: [value] for name, value in headers.items()},
        "requestContext": {"identity": {"sourceIp": str(IPv4Address("10.0.0.0") + number)}},
    }


def _user(number: int) -> str:
    return f"00000000-0000-4000-8000-{number:012}"


def _policy_file(limits: Limits, table: str) -> Path:
    plan = {"quota": f"{limits.quota}/day"}
    if limits.burst:
        plan["burst"] = "{}/{}s".format(*limits.burst)
    plans = {"anon": plan, "free": plan, "pro": plan | {"quota": "1000000/day"}}
    routes = [{"paths": [SEARCH]}, {"paths": [EXPORT], "rate": "{}/{}s".format(*ROUTE_RATE)}]
    file = Path(_POLICIES.name, f"{table}.toml")
    keys = {"keys": {"prefix": "bench"}} if limits.keys else {}
    file.write_text(policy_text(plans=plans, routes=routes, **keys))
    return file
