"""The daily sync of every provider that has an API key. A difference means a lost webhook."""

from typing import Any, Self

from tierline.errors import TierlineError
from tierline.lambdas.rollup import Context
from tierline.lambdas.telemetry import Telemetry
from tierline.limiter import Limiter
from tierline.payments.sync import Sync, Tally, providers_with_keys
from tierline.policy import configured_policy
from tierline.runtime.clock import SECOND
from tierline.runtime.retries import Retries
from tierline.stores import configured_store

RESERVE = 45 * SECOND  # of the function's time, for the call under way and for the log

_STORE_TIMEOUT = 3.0  # seconds


class DailySync:
    def __init__(self, limiter: Limiter, telemetry: Telemetry) -> None:
        self._limiter = limiter
        self._telemetry = telemetry

    @classmethod
    def from_settings(cls) -> Self:
        telemetry, retries = Telemetry(), Retries.outlasting(_STORE_TIMEOUT)
        store = configured_store(_STORE_TIMEOUT)
        return cls(Limiter(configured_policy(), store, retries=retries), telemetry)

    def handle(self, context: Context) -> dict[str, Any]:
        """One provider's failure stops no other's sync, and is raised at the end."""
        tallies = {name: self._sync(name, context) for name in providers_with_keys()}
        differences = sum(t.changed + len(t.warnings + t.unplaced) for t in tallies.values())
        failures = [failure for each in tallies.values() for failure in each.failures]
        counts = {"SyncDifferences": differences, "WebhookFailures": len(failures)}
        self._telemetry.emit(self._telemetry.metrics(counts))
        if failures:
            raise TierlineError(f"The sync is not complete. {failures[0]}")
        return {name: tally.as_json() for name, tally in tallies.items()}

    def _sync(self, name: str, context: Context) -> Tally:
        def check_time(_tally: Tally) -> None:
            if context.get_remaining_time_in_millis() < RESERVE:
                raise TierlineError(f"It ran out of time. Run `tierline sync {name}` elsewhere.")

        tally = Tally()
        try:
            sync = Sync(self._limiter, name)
            tally = sync.tally
            sync.run(after_each=check_time)
        except TierlineError as error:
            tally.failures.append(f"{name}: {error}")
        log = self._telemetry.logger
        for change in tally.changes:
            log.warning("The sync mended what no webhook had brought. %s", change)
        for warning in tally.warnings + tally.unplaced:
            log.warning("%s", warning)
        for failure in tally.failures:
            log.error("%s", failure)
        log.info("sync", extra={"provider": name, **tally.as_json()})
        return tally
