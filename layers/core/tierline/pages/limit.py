"""The limit page: what happened, when the quota returns, and what to do until then."""

import json
import time
from collections.abc import Mapping
from datetime import datetime
from xml.etree.ElementTree import Element

from tierline.pages.cards import Cards
from tierline.pages.document import Page, asset, document
from tierline.pages.markup import tag
from tierline.pages.offers import packs_for, steps_up
from tierline.pages.reader import BLOCKED, LOOKING, READY, RENEWED, STOPPED, Reader, reader_of
from tierline.pages.top_bar import top_bar, way_back
from tierline.policy import ANON, FREE, Policy
from tierline.runtime.clock import DAY, SECOND, millis

_LONGEST_MONTH = 32 * DAY  # with room for a change of the clocks


def limit_page(
    policy: Policy,
    query: Mapping[str, str] | None = None,
    accept_language: str = "",
    *,
    account: str | None = None,
    now: float | None = None,
) -> Page:
    """The page for a request's query parameters and header. `now` is epoch seconds, for tests.

    `account` is the path of the customer's own routes, where the page then asks how they stand.
    """
    moment = millis(time.time() if now is None else now)
    reader = reader_of(policy, query or {}, accept_language, moment)
    return _LimitPage(policy, reader, moment).render(account)


class _LimitPage:
    def __init__(self, policy: Policy, reader: Reader, now: int) -> None:
        self._policy = policy
        self._reader = reader
        self._now = now
        self._words = reader.words.counting(policy, reader.quota)
        self._cards = Cards(policy, reader)
        self._plan = reader.plan or policy.plans[ANON]
        listed = self._plan.quota_named(reader.quota)
        self._quota = listed if reader.limit is None else listed._replace(units=reader.limit)
        self._steps = steps_up(policy, reader.plan, reader.quota, reader.limit)
        self._packs = packs_for(policy, self._plan)
        self._top_ups = [pack for pack in self._packs if pack.quota == reader.quota]
        self._is_stopped = reader.view == STOPPED and self._quota.units is not None

    def render(self, account: str | None) -> Page:
        sections = [self._summary()]
        if self._reader.view != BLOCKED:
            packs = self._top_ups if self._is_stopped and self._reader.plan else self._packs
            sections += [self._renewed(), self._cards.of_plans(self._steps)]
            sections += [self._cards.of_packs(packs)] if packs else []
        main = tag("main", *sections, data_shown=self._shown(account) if account else False)
        script = asset("common.js") + asset("limit.js") + (asset("standing.js") if account else "")
        is_guest = self._plan.name == ANON and self._reader.view != BLOCKED
        body = [top_bar(self._reader, offers_sign_in=is_guest), main]
        return document(self._words.language, self._heading(), body, asset("limit.css"), script)

    def _shown(self, account: str) -> str:
        """What standing.js compares with the caller's real standing."""
        reader, rules = self._reader, (route.rule for route in self._policy.router.routes)
        end = self._period_end()
        shown = {
            "usageUrl": f"{account.rstrip('/')}/usage",
            "view": reader.view,
            "plan": reader.plan and reader.plan.name,
            "quota": reader.quota,
            "limit": self._quota.units,
            "reset": end and end // SECOND,
            "highestCost": max([1, *(rule.cost for rule in rules if rule.quota == reader.quota)]),
        }
        return json.dumps(shown)

    def _heading(self) -> str:
        words = self._words
        headings = {RENEWED: words.renewed, READY: words.ready, BLOCKED: words.blocked}
        if not (self._reader.plan and self._is_stopped):
            return headings.get(self._reader.view, words.looking)
        return words.reached[self._quota.period] if self._quota.units else words.not_included

    def _summary(self) -> Element:
        view, message = self._reader.view, self._policy.message.in_language(self._words.language)
        story = [
            tag("p", message, class_="message") if self._is_stopped else None,
            tag("h1", self._heading()),
            tag("p", " ".join(self._explanation()), class_="lead"),
            self._next_step(),
        ]
        renewal = self._renewal() if self._quota.units and view in (STOPPED, LOOKING) else None
        parts = [tag("div", *story), renewal]
        return tag("section", *parts, id="summary", class_="hero", hidden=view == RENEWED)

    def _explanation(self) -> list[str]:
        words, reader = self._words, self._reader
        if reader.view == BLOCKED:
            return [words.ask_support]
        if reader.plan is None:
            return [words.in_general]
        sentence = words.guest_has if self._plan.name == ANON else words.plan_has
        has = sentence.format(plan=words.name_of(self._plan), quota=words.in_all(self._quota))
        if reader.view == READY:
            return [words.carry_on] if self._quota.units == 0 else [has, words.carry_on]
        if self._steps:
            step = self._steps[0]
            sentence = words.account_gives if step.name == FREE else words.plan_gives
            quota = words.quota_of(step, reader.quota)
            gives = sentence.format(plan=words.name_of(step), quota=quota)
            return [gives] if self._quota.units == 0 else [has, gives]
        if self._top_ups:
            return [has, words.or_credits]
        return [has, words.more_seats if self._plan.per_seat else words.largest]

    def _next_step(self) -> Element | None:
        if self._reader.view == BLOCKED:
            return None
        if self._reader.view == READY:
            return way_back(self._reader, "button")
        if self._steps:
            return self._cards.plan_button(self._steps[0], "button")
        return self._cards.pack_button(self._top_ups[0], "button") if self._top_ups else None

    def _period_end(self) -> int | None:
        """The policy cannot tell when a billing month ends, so for that the address is believed."""
        if self._quota.period == "month" and self._plan.renews == "billing":
            reset = self._reader.reset
            return reset if reset and reset <= self._now + _LONGEST_MONTH else None
        return self._policy.calendar.period_at(self._quota.period, self._now).end

    def _renewal(self) -> Element:
        """In the owner's time zone, until the script puts it in the visitor's."""
        if (end := self._period_end()) is None:
            return tag("p", self._words.renews_on_billing, class_="card renewal")
        moment = datetime.fromtimestamp(end // SECOND, self._policy.calendar.zone)
        parts = [
            tag("p", self._words.renews_in),
            tag("p", id="countdown", role="timer", data_wait=str(end - self._now)),
            tag("time", f"{moment:%Y-%m-%d %H:%M %Z}", datetime=moment.isoformat()),
        ]
        return tag("div", *parts, class_="card renewal")

    def _renewed(self) -> Element:
        words = self._words
        story = [tag("h1", words.renewed), tag("p", words.carry_on, class_="lead")]
        box = tag("div", *story, way_back(self._reader, "button"))
        return tag("section", box, id="renewed", class_="hero", hidden=self._reader.view != RENEWED)
