"""The scheduled rollup: summaries into the store, and today's into the log for the dashboard."""

import time
from typing import Any, Protocol, Self

from tierline.lambdas.telemetry import Telemetry
from tierline.policy import configured_policy
from tierline.reporting.figures import PlanFigures, Summary
from tierline.reporting.ledger import Ledger
from tierline.reporting.report import limit_text, quota_label
from tierline.runtime.clock import SECOND, millis
from tierline.runtime.retries import Retries
from tierline.stores import configured_store

RESERVE = 8 * SECOND  # of the function's time, for the page under way and for storing the result

_STORE_TIMEOUT = 3.0  # seconds
_BAND_FIELDS = ("under_10", "from_10", "from_50")


class Context(Protocol):
    def get_remaining_time_in_millis(self) -> int: ...


class Rollup:
    def __init__(self, ledger: Ledger, telemetry: Telemetry) -> None:
        self._ledger = ledger
        self._telemetry = telemetry

    @classmethod
    def from_settings(cls) -> Self:
        telemetry = Telemetry()
        policy, store = configured_policy(), configured_store(_STORE_TIMEOUT)
        return cls(Ledger(policy, store, Retries.outlasting(_STORE_TIMEOUT)), telemetry)

    def handle(self, context: Context) -> dict[str, Any]:
        complete = False
        try:
            summaries = self._ledger.roll_up(
                millis(time.time()), lambda: context.get_remaining_time_in_millis() > RESERVE
            )
            complete = all(summary.complete for summary in summaries)
        finally:
            self._telemetry.emit(self._telemetry.metrics({"RollupsFinished": int(complete)}))
        if complete:
            self._log(today=summaries[-1])
        else:
            self._telemetry.logger.error(
                "The rollup ran out of time before the end of the table. "
                "Raise the Timeout and MemorySize of MetricsRollup."
            )
        return {"complete": complete, "days": [summary.day.isoformat() for summary in summaries]}

    def _log(self, today: Summary) -> None:
        """As metrics these would cost by the plan, and a caller must never be a dimension."""
        log, day, plans = self._telemetry.logger.info, today.day.isoformat(), today.plans
        for name, plan in plans.items():
            log("plan", day=day, plan=name, **_fields(plan))
        for quota, by_plan in today.quotas.items():
            for name, plan in by_plan.items():
                log("named quota", day=day, quota_name=quota, plan=name, **_fields(plan))
        for quota, credits in today.credits.items():
            log("credits", day=day, quota_name=quota_label(quota), **credits._asdict())
        for message, tops in (("top address", today.top_addresses), ("top user", today.top_users)):
            for top in tops:
                order = f"{day} {top.used:015}"  # AWS documents `sort` with one field only
                log(
                    message,
                    day=day,
                    period=plans[top.plan].period,
                    order=order,
                    caller=top.caller,
                    plan=top.plan,
                    used=top.used,
                    caller_limit=limit_text(top),  # `limit` is a command in Logs Insights
                    remark=top.remark or "-",  # `latest` would pass over an empty one
                )


def _fields(plan: PlanFigures) -> dict[str, Any]:
    fields = plan._asdict()
    fields |= zip(_BAND_FIELDS, fields.pop("distribution"), strict=True)
    return fields
