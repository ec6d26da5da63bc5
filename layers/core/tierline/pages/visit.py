"""What the limit page's address says of the visitor. Anyone can write it, so it only chooses."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from tierline.pages.wording import Wording, choose_wording
from tierline.policy import Plan, Policy, values
from tierline.runtime.clock import SECOND


class Visit(NamedTuple):
    words: Wording
    plan: Plan | None
    is_looking: bool  # at the plans, before the limit
    is_renewed: bool  # the period in which they were refused is over
    return_to: str
    query: Mapping[str, str]  # the parameters that were understood

    def link(self, url: str, **parameters: str) -> str:
        """An owner's URL, with these parameters and the way back after its own."""
        parts = urlsplit(url)
        ours = parameters | ({"return_to": self.return_to} if self.return_to else {})
        return parts._replace(query="&".join(filter(None, [parts.query, urlencode(ours)]))).geturl()


def read_visit(policy: Policy, query: Mapping[str, str], accept_language: str, now: int) -> Visit:
    checks = {
        "plan": lambda text: text in policy.plans,
        "reset": lambda text: re.fullmatch("[0-9]{10}", text),
        "view": lambda text: text == "plans",
        "return_to": _is_own_path,
    }
    known = {name: query[name] for name, check in checks.items() if check(query.get(name, ""))}
    return Visit(
        words=choose_wording(query.get("lang", ""), accept_language),
        plan=policy.plans.get(known.get("plan", "")),
        is_looking="view" in known,
        is_renewed="reset" in known and int(known["reset"]) * SECOND <= now,
        return_to=known.get("return_to", ""),
        query=known,
    )


def _is_own_path(text: str) -> bool:
    # "/.//host" is a path until the owner's page tidies it into "//host".
    if text.startswith("/") and not re.search(r"//|\\", text.partition("?")[0]):
        with suppress(ValueError):
            return bool(values.link(text))
    return False
