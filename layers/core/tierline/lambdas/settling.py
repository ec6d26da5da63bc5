"""A Lambda backend's true cost, from the receipt in its event's context."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from tierline.adapters.answers import context_of
from tierline.adapters.bills import Bill
from tierline.decision import Decision
from tierline.errors import StoreError
from tierline.limiter import Limiter
from tierline.policy import configured_policy
from tierline.stores import configured_store

_FIGURES = ("limit", "remaining", "credits")

log = logging.getLogger("tierline")
_being_served: dict[str, Bill] = {}  # under `protect`, by receipt


@contextmanager
def open_to_settling(bill: Bill) -> Iterator[None]:
    if receipt := bill.decision.receipt:
        _being_served[receipt] = bill
    try:
        yield
    finally:
        _being_served.pop(receipt or "", None)


def settle_context(context: dict[str, Any], units: int) -> None:
    """Leaves the new figures in the context."""
    from tierline.accounts import arguments

    units = arguments.units(units, "units")
    if not (receipt := context.get("receipt")):
        if not any(map(context.get, ("degraded", "shadow"))):  # which took no units
            log.warning(
                "A cost was not settled, because the event has no receipt. Give its route "
                "settle = true, and put the function behind the authorizer or under `protect`."
            )
        return
    if bill := _being_served.get(receipt):
        bill.settle(units)
        settled: Decision | None = bill.decision
    else:
        settled = _settle_receipt(receipt, units)
    if settled:
        context.update({key: text for key, text in context_of(settled).items() if key in _FIGURES})


def _settle_receipt(receipt: str, units: int) -> Decision | None:
    limiter = _configured_limiter()
    try:
        return limiter._decider.corrections.settle_receipt(receipt, units, limiter._now())
    except StoreError as error:  # the work is done, and the caller should have its answer
        log.error("A settlement at %d units was lost, so the estimate stands: %s", units, error)
        return None


@cache
def _configured_limiter() -> Limiter:
    from tierline.runtime.eventbridge import send_notice

    return Limiter(configured_policy(), configured_store(), on_notice=send_notice)
