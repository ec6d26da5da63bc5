"""The last days of a caller's history, for the page."""

import logging
from datetime import date, timedelta
from typing import NamedTuple

from markupsafe import Markup

from tierline.customer.calls import Call
from tierline.customer.history import own_rows
from tierline.customer.rights import is_manager
from tierline.decision import Decision
from tierline.errors import StoreError
from tierline.limiter import Limiter
from tierline.pages.charts import Column, column_chart
from tierline.pages.history import Use, use_by_quota
from tierline.pages.wording import Wording

log = logging.getLogger("tierline")


class RecentUse(NamedTuple):
    first: date
    last: date
    is_partial: bool  # it is one key's or one member's share of the account
    quotas: list[Use] | None = None  # None: the store failed
    began: date | None = None  # when recording did, if that was within these days


def recent_use(limiter: Limiter, call: Call, decision: Decision) -> RecentUse:
    """The rest of the page is still of use if this fails."""
    reader = limiter.core.history()
    first, last = reader.span(None, None)
    first = max(first, last - timedelta(days=limiter.policy.history_days - 1))
    recent = RecentUse(first, last, is_partial=not is_manager(limiter, call.request, decision))
    try:
        rows = own_rows(limiter, call, decision, first, last)
        began = limiter.core.retries.run(reader.began)
    except StoreError as error:
        log.error("The store failed on the account page's history: %s", error)
        return recent
    is_new = began is not None and began > first
    return recent._replace(quotas=use_by_quota(rows, first, last), began=began if is_new else None)


def chart_of(use: Use, words: Wording) -> Markup:
    columns = [Column(words.short_day(day), units) for day, units in use.by_day.items()]
    description = words.say["history"]["chart"].format(unit=words.title_of(use.quota))
    return column_chart(columns, description, words.number)
