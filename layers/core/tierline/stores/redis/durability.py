"""Whether a Redis keeps what it is given. What a hosted one does not disclose is trusted."""

import logging
import time
from contextlib import suppress
from typing import Any

from tierline.errors import StoreBusy, StoreError, StoreUnavailable
from tierline.stores.redis.client import RedisClient

log = logging.getLogger("tierline")

_LONGEST_SNAPSHOT = 10.0  # seconds; a payment provider waits a little longer for its answer
_PAUSE = 0.02

ServerInfo = dict[str, str]


class Durability:
    def __init__(self, client: RedisClient) -> None:
        self._client = client
        if client.was_up_at_first and not client.is_lossy:
            with suppress(StoreError):
                self._warn()

    def why_it_may_forget(self) -> str:
        return "" if self._client.is_lossy else _cause(self._facts())

    def persist(self) -> None:
        """An append-only file has it already. A server with only snapshots is asked for one."""
        if self._client.is_lossy:
            return
        facts = self._facts()
        if facts.get("aof_enabled") == "0" and facts.get("save") != "":
            self._snapshot()

    def _warn(self) -> None:
        facts = self._facts()
        if cause := _cause(facts):
            log.warning("Plans, keys and credits will be refused, as they could be lost. %s", cause)
        elif policy := _eviction(facts):
            log.warning(
                "Redis evicts counters when it is full (maxmemory-policy %s), and callers then "
                "get their quota again. Set maxmemory-policy to noeviction.",
                policy,
            )

    def _snapshot(self) -> None:
        """One that is under way may have begun before the write, so it waits for the next."""
        deadline, running = time.perf_counter() + _LONGEST_SNAPSHOT, None
        while time.perf_counter() < deadline:
            try:
                self._client.call("BGSAVE")
                return
            except (StoreBusy, StoreUnavailable):
                raise
            except StoreError as error:
                if "in progress" not in str(error) and "child process" not in str(error):
                    return  # the host forbids it, and takes its own
            facts = self._info()
            fork = facts.get("total_forks"), facts.get("latest_fork_usec")
            if (running := running or fork) != fork:
                return  # another writer has started the next one
            time.sleep(_PAUSE)
        raise StoreError(
            f"Redis has been taking a snapshot for {_LONGEST_SNAPSHOT:g} s, so the change is not "
            "on its disk yet. Set appendonly to yes, which needs no snapshots."
        )

    def _facts(self) -> ServerInfo:
        facts = self._info()
        if facts.get("aof_enabled") == "0" and (found := self._disclosed("CONFIG", "GET", "save")):
            save = found[b"save"] if isinstance(found, dict) else found[1]
            facts["save"] = save.decode()
        return facts

    def _info(self) -> ServerInfo:
        text = self._disclosed("INFO") or b""
        lines = (text if isinstance(text, str) else text.decode(errors="replace")).splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def _disclosed(self, *command: str) -> Any:
        try:
            return self._client.call(*command)
        except (StoreBusy, StoreUnavailable):
            raise
        except StoreError:
            return None


def _eviction(facts: ServerInfo) -> str:
    policy = facts.get("maxmemory_policy", "noeviction")
    return policy if policy != "noeviction" and facts.get("maxmemory") != "0" else ""


def _cause(facts: ServerInfo) -> str:
    if (policy := _eviction(facts)).startswith("allkeys"):
        return (
            f"Redis may evict any record when it is full, as its maxmemory-policy is {policy}. "
            "Set that to noeviction."
        )
    if facts.get("aof_enabled") != "0" or facts.get("connected_slaves", "0") != "0":
        return ""
    if facts.get("save") == "":
        return "Redis keeps nothing on disk, and has no replica. Set appendonly to yes."
    if facts.get("rdb_last_bgsave_status") == "err":
        return "Redis could not save its last snapshot. Give it room on its disk, and run BGSAVE."
    return ""
