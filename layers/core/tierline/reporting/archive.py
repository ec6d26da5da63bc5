"""Summaries in the store. A day is kept with its top callers, and much longer without them."""

from datetime import date
from functools import partial
from itertools import product

from tierline.counting import stored_keys
from tierline.policy.periods import Calendar
from tierline.reporting.bodies import Body, body_of, readings_from
from tierline.reporting.figures import Summary
from tierline.runtime.clock import DAY, Expiry
from tierline.runtime.retries import Retries
from tierline.stores import Store
from tierline.stores.base import update_document

CALLERS_RETENTION = 30 * DAY  # long enough to look into the abuse behind a month's bill
FIGURES_RETENTION = 400 * DAY  # long enough to compare a month with the same one last year

_DELETION_TAKES = 7 * DAY  # DynamoDB's, after an item has expired
_FULL = "#full"
_FORMS = ("", _FULL)  # what each adds to the key; the first is what release 1.0 stored


class Archive:
    def __init__(self, calendar: Calendar, store: Store, retries: Retries) -> None:
        self._calendar = calendar
        self._store = store
        self._retries = retries

    def names_callers(self, day: date, now: int) -> bool:
        return now < self._calendar.end_of(day) + CALLERS_RETENTION

    def load(self, day: date, now: int) -> Summary:
        """With no readings if nothing was stored."""
        summary = Summary(day, {})
        for form in _FORMS:
            key = _key(day, form, with_callers=self.names_callers(day, now))
            stored = self._retries.run(partial(self._store.load, key))
            summary = summary.improved_by(readings_from(stored.body))
        return summary

    def save(self, summary: Summary, now: int) -> None:
        """Keeps whichever readings are better, so the order of saves does not matter."""
        # Those with callers last: they tell the next run that nothing is left to do.
        for with_callers in (False, True):
            kept = summary if with_callers else summary.without_callers()
            retention = CALLERS_RETENTION if with_callers else FIGURES_RETENTION
            key, change = _key(kept.day, _FULL, with_callers), partial(_improved, kept)
            expiry = Expiry.of(self._calendar.end_of(kept.day) + retention, now)
            self._retries.run(partial(update_document, self._store, key, change, expiry))

    def forget(self, caller: str, now: int) -> bool:
        """Takes a name off the top callers, expired ones too. True if it was among them."""
        was_found = False

        def without(body: Body) -> Body:
            tops = {kind: body[kind]["top_users"] for kind in readings_from(body)}
            others = {k: [top for top in tops[k] if top["caller"] != caller] for k in tops}
            return {**body, **{k: body[k] | {"top_users": others[k]} for k in tops}}

        for back, form in product(range(0, CALLERS_RETENTION + _DELETION_TAKES, DAY), _FORMS):
            day = self._calendar.date_at(now - back)
            expiry = Expiry.of(self._calendar.end_of(day) + CALLERS_RETENTION, now)
            key = _key(day, form, with_callers=True)
            before, after = update_document(self._store, key, without, expiry)
            was_found |= before != after
        return was_found


def _key(day: date, form: str, with_callers: bool) -> str:
    return stored_keys.summary_key(day.isoformat()) + form + ("#callers" if with_callers else "")


def _improved(summary: Summary, stored: Body) -> Body:
    """A reading that stays keeps whatever a later release has put in it."""
    before = readings_from(stored)
    after = Summary(summary.day, before).improved_by(summary.readings).readings
    return {**stored, **body_of({k: each for k, each in after.items() if each != before.get(k)})}
