"""What the limit page's address says of the visitor. Anyone can write it, so it only chooses."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from tierline.pages.links import Links
from tierline.pages.wording import Wording, choose_wording
from tierline.policy import Plan, Policy, values
from tierline.runtime.clock import SECOND

STOPPED = ""
LOOKING = "plans"  # before the limit
READY = "ready"  # they were stopped, and have since got more
BLOCKED = "blocked"
RENEWED = "renewed"  # they were stopped in a period that is over


class Reader(NamedTuple):
    words: Wording
    links: Links
    view: str
    plan: Plan | None
    quota: str | None  # the named quota that the page is about; None for the main one
    limit: int | None  # the account's own, where seats or an owner have changed the plan's
    reset: int | None
    return_to: str
    query: Mapping[str, str]  # the parameters that were understood


def reader_of(policy: Policy, query: Mapping[str, str], accept_language: str, now: int) -> Reader:
    words = choose_wording(query.get("lang", ""), accept_language)
    checks = {
        "plan": lambda text: text in policy.plans,
        "quota": lambda text: text in policy.quota_names,
        "limit": lambda text: re.fullmatch("[0-9]{1,15}", text),
        "reset": lambda text: re.fullmatch("[0-9]{10}", text),
        "view": lambda text: text in (LOOKING, READY, BLOCKED),
        "lang": lambda text: text[:2].lower() == words.language[:2],
        "return_to": _is_own_path,
    }
    known = {name: query[name] for name, check in checks.items() if check(query.get(name, ""))}
    if "lang" in known:
        known["lang"] = words.language
    reset = int(known["reset"]) * SECOND if "reset" in known else None
    view = known.get("view", STOPPED)
    return Reader(
        words=words,
        links=Links(policy, {name: known[name] for name in ("lang", "return_to") if name in known}),
        view=RENEWED if reset and reset <= now and view != BLOCKED else view,
        plan=policy.plans.get(known.get("plan", "")),
        quota=known.get("quota"),
        limit=int(known["limit"]) if "limit" in known else None,
        reset=reset,
        return_to=known.get("return_to", ""),
        query=known,
    )


def _is_own_path(text: str) -> bool:
    # "/.//host" is a path until the owner's page tidies it into "//host".
    if text.startswith("/") and not re.search(r"//|\\", text.partition("?")[0]):
        with suppress(ValueError):
            return bool(values.link(text))
    return False
