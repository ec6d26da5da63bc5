"""The limit page: what happened, when the quota returns, and what to do until then."""

import time
from collections.abc import Mapping
from datetime import datetime
from urllib.parse import urlencode
from xml.etree.ElementTree import Element

from tierline.pages.document import Page, asset, document
from tierline.pages.markup import tag
from tierline.pages.offers import plans_shown, steps_up
from tierline.pages.visit import Visit, read_visit
from tierline.pages.wording import WORDINGS
from tierline.policy import ANON, FREE, Plan, Policy
from tierline.runtime.clock import SECOND, millis

# The site's front page, for a policy that names no better one. The demo page acts on `step`.
_SIGNUP_URL = "/?step=signup"
_CHECKOUT_URL = "/?step=checkout"


def limit_page(
    policy: Policy,
    query: Mapping[str, str] | None = None,
    accept_language: str = "",
    *,
    now: float | None = None,
) -> Page:
    """The page for a request's query parameters and header. `now` is epoch seconds, for tests."""
    moment = millis(time.time() if now is None else now)
    visit = read_visit(policy, query or {}, accept_language, moment)
    return _LimitPage(policy, visit, moment).render()


class _LimitPage:
    def __init__(self, policy: Policy, visit: Visit, now: int) -> None:
        self._policy = policy
        self._visit = visit
        self._words = visit.words
        self._now = now
        self._plan = visit.plan or policy.plans[ANON]
        self._steps = steps_up(policy, visit.plan)
        self._is_stopped = not visit.is_looking and self._plan.quota is not None

    def render(self) -> Page:
        words = self._words
        cards = [self._card(plan) for plan in plans_shown(self._policy, self._visit.plan)]
        plans = tag("section", tag("h2", words.plans), tag("ul", *cards, class_="plans"))
        top = tag("header", self._way_back("quiet back"), self._languages(), class_="top")
        main = tag("main", self._summary(), self._renewed(), plans)
        title = words.renewed if self._visit.is_renewed else self._heading()
        return document(words.language, title, [top, main], asset("limit.css"), asset("limit.js"))

    def _heading(self) -> str:
        if not (self._visit.plan and self._is_stopped):
            return self._words.looking
        if self._plan.quota == 0:
            return self._words.not_included
        return self._words.reached[self._plan.period]

    def _summary(self) -> Element:
        story = [
            tag("p", self._policy.message, class_="message") if self._is_stopped else None,
            tag("h1", self._heading()),
            tag("p", self._explanation(), class_="lead"),
            self._button(self._steps[0], "button") if self._steps else None,
        ]
        parts = [tag("div", *story), self._renewal() if self._plan.quota else None]
        return tag("section", *parts, id="summary", class_="hero", hidden=self._visit.is_renewed)

    def _explanation(self) -> str:
        words = self._words
        if self._visit.plan is None:
            return words.in_general
        has = self._about(
            self._plan, words.guest_has if self._plan.name == ANON else words.plan_has
        )
        if not self._steps:
            return f"{has} {words.largest}"
        step = self._steps[0]
        gives = self._about(step, words.account_gives if step.name == FREE else words.plan_gives)
        return f"{has} {gives}" if self._plan.quota != 0 else gives

    def _about(self, plan: Plan, sentence: str) -> str:
        return sentence.format(plan=self._words.name_of(plan), quota=self._words.quota_of(plan))

    def _renewal(self) -> Element:
        """In the owner's time zone, until the script puts it in the visitor's."""
        calendar = self._policy.calendar
        end = calendar.period_at(self._plan.period, self._now).end
        moment = datetime.fromtimestamp(end // SECOND, calendar.zone)
        parts = [
            tag("p", self._words.renews_in),
            tag("p", id="countdown", role="timer", data_wait=str(end - self._now)),
            tag("time", f"{moment:%Y-%m-%d %H:%M %Z}", datetime=moment.isoformat()),
        ]
        return tag("div", *parts, class_="card renewal")

    def _renewed(self) -> Element:
        words = self._words
        story = [tag("h1", words.renewed), tag("p", words.carry_on, class_="lead")]
        box = tag("div", *story, self._way_back("button"))
        return tag("section", box, id="renewed", class_="hero", hidden=not self._visit.is_renewed)

    def _card(self, plan: Plan) -> Element:
        words = self._words
        is_next, is_current = plan in self._steps[:1], plan == self._visit.plan
        label = words.current if is_current else words.suggested if is_next else ""
        badge = tag("span", label, class_="badge") if label else None
        figure = "∞" if plan.quota is None else words.number(plan.quota)
        unit = words.unlimited if plan.quota is None else words.unit_of(plan)
        price = plan.price or {ANON: words.no_account, FREE: words.no_charge}.get(plan.name, "")
        style = "button" if is_next else "button plain"
        parts = [
            tag("header", tag("h3", words.name_of(plan)), badge),
            tag("p", tag("strong", figure), tag("span", f" {unit}"), class_="quota"),
            tag("p", words.pace(plan.burst), class_="pace") if plan.burst else None,
            tag("p", price, class_="price"),
            self._button(plan, style) if plan in self._steps else None,
        ]
        return tag("li", *parts, class_="card next" if is_next else "card")

    def _button(self, plan: Plan, style: str) -> Element:
        if plan.name == FREE:
            label = self._words.sign_up
            url = self._visit.link(self._policy.signup_url or _SIGNUP_URL)
        else:
            label = self._about(plan, self._words.choose)
            url = self._visit.link(self._policy.checkout_url or _CHECKOUT_URL, plan=plan.name)
        return tag("a", label, href=url, class_=style)

    def _way_back(self, style: str) -> Element:
        if self._visit.return_to:
            return tag("a", self._words.go_back, href=self._visit.return_to, class_=style)
        return tag("button", self._words.go_back, class_=style, data_back=True, hidden=True)

    def _languages(self) -> Element:
        links = [
            tag(
                "a",
                words.language_name,
                href="?" + urlencode({**self._visit.query, "lang": words.language}),
                lang=words.language,
                class_="quiet",
                aria_current="true" if words is self._words else False,
            )
            for words in WORDINGS.values()
        ]
        return tag("nav", *links, class_="languages")
