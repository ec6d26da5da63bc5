"""What a page's address says of the visitor. Anyone can write it, so it only chooses."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from tierline.pages.document import Page, asset, document
from tierline.pages.links import Links
from tierline.pages.wording import Wording, choose_language, languages
from tierline.policy import Plan, Policy, values
from tierline.runtime.clock import SECOND

if TYPE_CHECKING:
    from jinja2 import Template

STOPPED = ""
LOOKING = "plans"  # before the limit
READY = "ready"  # they were stopped, and have since got more
BLOCKED = "blocked"
RENEWED = "renewed"  # they were stopped in a period that is over


class Visitor(NamedTuple):
    policy: Policy
    words: Wording
    links: Links
    view: str
    plan: Plan | None
    quota: str | None  # the named quota that the page is about; None for the main one
    limit: int | None  # the account's own, where seats or an owner have changed the plan's
    reset: int | None
    ends: int | None  # the plan, if it will not renew
    is_fixed: bool  # the plan was given by hand
    return_to: str
    query: Mapping[str, str]  # the parameters that were understood

    def page(self, template: "Template", style: str = "", script: str = "", **values: Any) -> Page:
        """With what the macros of `visitor.html` need."""
        return document(
            template,
            self.words.language,
            asset("limit.css") + style,
            asset("common.js") + script,
            visitor=self,
            policy=self.policy,
            words=self.words,
            say=self.words.say,
            languages=languages(),
            **values,
        )

    def moment(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(seconds, self.policy.calendar.zone)

    def in_language(self, language: str) -> str:
        """This page's address. The way back carries the choice too, for the owner's page."""
        query = {**self.query, "lang": language}
        if self.return_to and language != self.words.language:
            parts = urlsplit(self.return_to)
            others = (pair for pair in parts.query.split("&") if not re.match("lang=|$", pair))
            back = parts._replace(query="&".join([*others, f"lang={language}"])).geturl()
            query["return_to"] = back if _is_own_path(back) else self.return_to
        return "?" + urlencode(query)


def visitor_of(policy: Policy, query: Mapping[str, str], accept_language: str, now: int) -> Visitor:
    words = Wording(policy, choose_language(query.get("lang", ""), accept_language))
    checks = {
        "plan": lambda text: text in policy.plans,
        "quota": lambda text: text in policy.quota_names,
        "limit": lambda text: re.fullmatch("[0-9]{1,15}", text),
        "reset": lambda text: re.fullmatch("[0-9]{10}", text),
        "ends": lambda text: re.fullmatch("[0-9]{10}", text),
        "fixed": lambda text: text == "true",
        "view": lambda text: text in (LOOKING, READY, BLOCKED),
        "lang": lambda text: text[:2].lower() == words.language[:2],
        "return_to": _is_own_path,
    }
    known = {name: query[name] for name, check in checks.items() if check(query.get(name, ""))}
    if "lang" in known:
        known["lang"] = words.language
    reset, ends = (
        int(known[name]) * SECOND if name in known else None for name in ("reset", "ends")
    )
    view = known.get("view", STOPPED)
    if ends and ends <= now and view != BLOCKED:  # nothing is known of the plan that followed
        known = {name: known[name] for name in ("lang", "return_to", "quota") if name in known}
        view, reset, ends = LOOKING, None, None
    return Visitor(
        policy=policy,
        words=words,
        links=Links(policy, {name: known[name] for name in ("lang", "return_to") if name in known}),
        view=RENEWED if reset and reset <= now and view != BLOCKED else view,
        plan=policy.plans.get(known.get("plan", "")),
        quota=known.get("quota"),
        limit=int(known["limit"]) if "limit" in known else None,
        reset=reset,
        ends=ends,
        is_fixed="fixed" in known,
        return_to=known.get("return_to", ""),
        query=known,
    )


def _is_own_path(text: str) -> bool:
    # "/.//host" is a path until the owner's page tidies it into "//host".
    if text.startswith("/") and not re.search(r"//|\\", text.partition("?")[0]):
        with suppress(ValueError):
            return bool(values.link(text))
    return False
