"""Notices for an account that passes a share of its limit. Each comes once in a period."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from cachetools import LRUCache

from tierline.accounts.core import Core
from tierline.counting import stored_keys
from tierline.counting.counter import Allowance, Counter
from tierline.counting.limits import MeteredRequest
from tierline.counting.writes import Adjust, Spend, new_write_id
from tierline.identity.callers import ADDRESS
from tierline.metering.backlog import Backlog
from tierline.metering.tab import Charge
from tierline.policy.periods import Period
from tierline.policy.routes import Rule
from tierline.runtime.clock import SECOND
from tierline.stores import Save

Notice = dict[str, Any]

log = logging.getLogger("tierline")


class Notifier:
    """It goes by `Counter.firm_use`, so an estimate gives no notice. No method raises."""

    def __init__(self, core: Core, backlog: Backlog, send: Callable[[Notice], object]) -> None:
        self._core = core
        self._percents = core.policy.notify_at
        self._backlog = backlog
        self._send = send
        self._claimed = LRUCache[str, bool](4096)
        self._lock = threading.Lock()

    def after(
        self, write: Spend | Adjust, charge: Charge, allowance: Allowance, counter: Counter
    ) -> None:
        """`counter` was seen after the write."""
        units = write.cost if isinstance(write, Spend) else write.units
        limit, is_more = allowance.limit(counter), units + write.drawn > write.pending
        if not (limit and is_more):
            return
        before = counter._replace(
            used=counter.used - units,
            drawn=counter.drawn - write.drawn,
            pending=counter.pending - write.pending,
        )
        # A transaction returns no figures, so by the time of the read others may have come.
        is_exact = counter.write_ids[:1] == (write.write_id,)
        for percent in self._percents:
            was_past = is_exact and before.firm_use * 100 >= percent * limit
            if _reaches(percent, counter, limit, charge) and not was_past:
                self._give(percent, charge.caller, charge.quota, charge.period, counter, limit)

    def after_refusal(
        self, request: MeteredRequest, period: Period, allowance: Allowance, counter: Counter
    ) -> None:
        """An estimate that does not fit gives 100%, unless other estimates are in its way."""
        limit, rule = allowance.limit(counter), request.rule
        if limit and 100 in self._percents and _reaches(100, counter, limit, rule):
            self._give(100, request.caller.name, rule.quota, period, counter, limit)

    def _give(
        self,
        percent: int,
        caller: str,
        quota: str | None,
        period: Period,
        counter: Counter,
        limit: int,
    ) -> None:
        """Of all the requests that find the threshold passed, the first to store its marker."""
        if caller.startswith(ADDRESS):
            return
        parts = caller, quota or "", period.label, f"{percent}/{limit}"
        marker = stored_keys.marker_key("noticed", *parts)
        with self._lock:
            if marker in self._claimed:
                return
            self._claimed[marker] = True
        notice = {
            "id": f"ntc_{marker[-24:]}",
            "type": "quota.threshold",
            "caller": caller,
            "plan": counter.plan,
            "quota": quota,
            "percent": percent,
            "used": counter.firm_use,
            "limit": limit,
            "reset": period.end // SECOND,
        }
        store, now, has_tried = self._core.store, self._core.now(), False
        body = {"at": now, "id": new_write_id()}
        claim = Save.first(marker, body, stored_keys.quota_key(period, caller, now).expiry)

        def claim_and_deliver() -> None:
            nonlocal has_tried
            is_retry, has_tried = has_tried, True
            if store.write([claim]).applied or (is_retry and store.load(marker).body == body):
                self._deliver(notice)

        self._backlog.attempt(claim_and_deliver, f"the notice that {caller!r} reached {percent}%")

    def _deliver(self, notice: Notice) -> None:
        try:
            self._send(notice)
        except Exception:
            log.exception(
                "A notice was lost: %r reached %d%%.", notice["caller"], notice["percent"]
            )


def _reaches(percent: int, counter: Counter, limit: int, asked: Charge | Rule) -> bool:
    """100% is reached when what is left cannot pay for the same request again."""
    used, next_cost = counter.firm_use, 1 if asked.is_work else max(asked.cost, 1)
    return limit - used < next_cost if percent == 100 else used * 100 >= percent * limit
