"""Notices for the request or settlement that takes an account past a share of its limit."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from cachetools import LRUCache

from tierline.counting import stored_keys
from tierline.counting.counter import Allowance, Counter
from tierline.errors import StoreError
from tierline.metering.charged import Charged
from tierline.runtime.clock import SECOND
from tierline.stores import Save, Store

Notice = dict[str, Any]

log = logging.getLogger("tierline")


class Notifier:
    def __init__(
        self, percents: tuple[int, ...], store: Store, send: Callable[[Notice], object]
    ) -> None:
        self._percents = percents
        self._store = store
        self._send = send
        self._claimed = LRUCache[str, bool](4096)
        self._lock = threading.Lock()

    def after(
        self,
        write_id: str,
        units: int,
        charged: Charged,
        allowance: Allowance,
        counter: Counter,
        now: int,
    ) -> None:
        """`counter` was seen after the write that added `units`. This never raises."""
        if not (limit := allowance.limit(counter)) or units <= 0:
            return

        used, before = counter.used, counter.used - units
        # A transaction returns no figures, so by the time of the read others may have come.
        is_exact = counter.write_ids[:1] == (write_id,)
        # While a little is left, it depends on each request's cost which one reaches 100.
        is_end_plain = before >= limit or (used >= limit and limit - before >= charged.cost)

        def reaches(percent: int) -> bool:
            return limit - used < charged.cost if percent == 100 else used * 100 >= percent * limit

        for percent in filter(reaches, self._percents):
            can_tell = is_exact and (percent < 100 or is_end_plain)
            if can_tell and before * 100 >= percent * limit:
                continue  # an earlier request crossed it
            parts = (
                charged.caller,
                charged.quota or "",
                charged.period.label,
                f"{percent}/{limit}",
            )
            marker = stored_keys.marker_key("noticed", *parts)
            if can_tell or self._claim(marker, charged, now):
                self._deliver(
                    {
                        "id": f"ntc_{marker[-24:]}",
                        "type": "quota.threshold",
                        "caller": charged.caller,
                        "plan": counter.plan,
                        "quota": charged.quota,
                        "percent": percent,
                        "used": counter.used,
                        "limit": limit,
                        "reset": charged.period.end // SECOND,
                    }
                )

    def _claim(self, marker: str, charged: Charged, now: int) -> bool:
        """Of the requests that cannot tell who crossed, the first to ask gives the notice."""
        with self._lock:
            if marker in self._claimed:
                return False
            self._claimed[marker] = True
        try:
            claim = Save.first(marker, {"at": now}, charged.counter_key(now).expiry)
            return self._store.write([claim]).applied
        except StoreError:
            return True  # a repeat does less harm than a loss

    def _deliver(self, notice: Notice) -> None:
        try:
            self._send(notice)
        except Exception:
            log.exception(
                "A notice was lost: %r reached %d%%.", notice["caller"], notice["percent"]
            )
