"""From packs of time, or a subscription's charges, to the time that they pay for. Pure."""

from collections.abc import Iterable

from tierline.accounts.entitlements import RETURNED, Entitlement, Span
from tierline.accounts.news import Cycle, Json, still_paid
from tierline.counting.terms import FOREVER
from tierline.policy.periods import GRACE, months_after
from tierline.runtime.clock import DAY


def time_from_packs(packs: Iterable[Json], plan: str) -> Entitlement:
    """Each runs from its arrival, or from the end of those that arrived before it."""
    own = sorted((each for each in packs if each["plan"] == plan), key=lambda each: each["arrived"])
    since, until, test_mode = own[0]["arrived"], 0, False
    for pack in own:
        if not pack["lasts"]:
            continue
        if pack["arrived"] > until:
            since, until, test_mode = pack["arrived"], pack["arrived"], False
        until, test_mode = until + pack["lasts"], test_mode or pack["test_mode"]
    if not until:
        return Entitlement(since, until=own[-1]["arrived"], status=RETURNED)
    return Entitlement(since, plan, until=min(until, FOREVER), ends=True, test_mode=test_mode)


def time_from_charges(charges: Iterable[Json], plan: str, cancelled: bool) -> Entitlement | None:
    """None until one is paid. It has every span, of which an account needs only the last few."""
    if not (spans := _spans(charges)):
        return None
    until = spans[-1][1] + (0 if cancelled else GRACE)
    return Entitlement(spans[0][0], plan, until=until, ends=cancelled, spans=tuple(spans))


def without_past_spans(entitlement: Entitlement, now: int) -> Entitlement:
    spans = entitlement.spans
    live = tuple(span for span in spans if span[1] + GRACE > now)
    return entitlement._replace(spans=live or spans[-1:])


def _spans(charges: Iterable[Json]) -> list[Span]:
    """Charges that follow without a gap share one, and so one billing date."""
    spans: list[Span] = []
    months = days = 0
    paid = (each for each in charges if still_paid(each) and "cycle" in each)
    for charge in sorted(paid, key=lambda each: (each["due"] or each["paid_at"], each["paid_at"])):
        start, cycle = max(charge["due"], charge["paid_at"]), Cycle(*charge["cycle"])
        if spans and start <= spans[-1][1]:
            start = spans.pop()[0]
        else:
            months = days = 0
        # From the span's start, so that 31 January leads to 28 February and then to 31 March.
        months, days = months + cycle.months, days + cycle.days
        spans.append((start, months_after(start, months) + days * DAY))
    return spans
