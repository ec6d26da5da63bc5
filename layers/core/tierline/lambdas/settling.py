"""A Lambda backend's true cost, from the receipt in its event's context."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from tierline.adapters.exchange import Exchange
from tierline.answers import context_of
from tierline.lambdas.telemetry import Telemetry
from tierline.limiter import Limiter
from tierline.policy import configured_policy
from tierline.stores import configured_store

_FIGURES = ("limit", "remaining", "credits")

log = logging.getLogger("tierline")
_being_served: dict[object, Exchange] = {}  # under `protect`


@contextmanager
def open_to_settling(context: dict[str, Any], exchange: Exchange) -> Iterator[None]:
    _being_served[name := _name_of(context)] = exchange
    try:
        yield
    finally:
        del _being_served[name]


def settle_context(context: dict[str, Any], units: int) -> None:
    """Leaves the new figures in the context."""
    from tierline.accounts import arguments

    units, settled = arguments.units(units, "units"), None
    exchange = _being_served.get(_name_of(context))
    if exchange and exchange.decision.tab:
        exchange.settle(units)
        settled = exchange.decision
    elif receipt := context.get("receipt"):
        # The work is done, so the caller gets their answer even if the store fails.
        caller = context.get("principalId", "")  # API Gateway adds it to the context
        settled = _configured_limiter().corrections.settle_receipt_or_keep(receipt, units, caller)
    elif not any(map(context.get, ("degraded", "shadow"))):  # which took no units
        log.warning(
            "A cost was not settled, because the event has no receipt. Give its route "
            "settle = true, and put the function behind the authorizer or under `protect`."
        )
    if settled:
        context.update({key: text for key, text in context_of(settled).items() if key in _FIGURES})


def report_failed_settlements(limiter: Limiter) -> None:
    """The backlog ends with its instance, and a role that may not settle never works it off."""

    def report() -> None:
        telemetry = Telemetry(takes_the_log=False)
        telemetry.emit(telemetry.metrics({"SettlementFailures": 1}))

    limiter.decider.backlog.on_kept = report


def _name_of(context: dict[str, Any]) -> object:
    """A handler may copy its event, which only a receipt survives."""
    return context.get("receipt") or id(context)


@cache
def _configured_limiter() -> Limiter:
    from tierline.runtime.eventbridge import send_notice

    limiter = Limiter(configured_policy(), configured_store(), on_notice=send_notice)
    report_failed_settlements(limiter)
    return limiter
