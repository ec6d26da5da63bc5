"""The admin panel of `tierline dev`: today's report, with the 429s that the gateway has sent."""

import threading
from collections import Counter
from datetime import date

from tierline.policy import Policy
from tierline.reporting.denials import Denials
from tierline.reporting.report import build_report
from tierline.stores import Store
from tierline_cli import options
from tierline_cli.local.gateway import Exchange
from tierline_cli.local.http import HttpRequest, HttpResponse
from tierline_cli.report.page import render_page

_HEADERS = {"Content-Type": "text/html; charset=utf-8", "Cache-Control": "no-store"}


class AdminPanel:
    def __init__(self, policy: Policy, store: Store) -> None:
        self._policy = policy
        self._store = store
        self._refused: Counter[date] = Counter()
        self._only_in_shadow: Counter[date] = Counter()
        self._lock = threading.Lock()

    def observe(self, exchange: Exchange) -> None:
        """Called after every request through the gateway."""
        if exchange.context.get("reason"):  # the status could be the backend's own 429
            counts = self._only_in_shadow if exchange.context.get("shadow") else self._refused
            with self._lock:
                counts[self._policy.calendar.date_at(options.now())] += 1

    def __call__(self, request: HttpRequest) -> HttpResponse:
        now = options.now()
        today = self._policy.calendar.date_at(now)
        report = build_report(self._policy, self._store, today, now)
        denials = Denials({"quota": self._refused[today]}, self._only_in_shadow[today])
        return HttpResponse(200, _HEADERS, render_page(report._replace(denials=denials)).encode())
