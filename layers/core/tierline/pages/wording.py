"""A policy's plans, quotas and packs in words. Each language is a file in `words/`."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Any

from tierline.policy import Plan, Policy
from tierline.policy.model import NO_TEXT, Pack, Quota
from tierline.policy.rates import Rate
from tierline.runtime.clock import HOUR, MINUTE, SECOND

_PREFERENCE = re.compile(r"\s*([a-z]+)[\w-]*\s*(?:;\s*q=([01](?:\.[0-9]*)?))?\s*")
_MAX_PREFERENCES = 50


@cache
def languages() -> Mapping[str, Mapping[str, Any]]:
    """The words of each language, by its code."""
    found = sorted(files(__package__).joinpath("words").iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8")) for file in found
    }


def choose_language(asked: str, accept_language: str) -> str:
    """The code of the language asked for, else of the browser's favourite of ours, else "en"."""
    entries = [asked, *accept_language.split(",", _MAX_PREFERENCES)]
    matches = filter(None, (_PREFERENCE.fullmatch(entry[:100].lower()) for entry in entries))
    weights = [(match[1], float(match[2] or 1)) for match in matches if match[1] in languages()]
    code, weight = max(weights, key=lambda entry: entry[1], default=("en", 1))
    return code if weight else "en"


class Wording:
    """Wherever `quota` is a name, None stands for the main one."""

    def __init__(self, policy: Policy, code: str = "en") -> None:
        self._policy = policy
        self.say = languages()[code]
        self.language: str = self.say["language"]

    def number(self, count: int) -> str:
        return f"{count:,}".replace(",", self.say["thousands"])

    def counted(self, forms: Sequence[str], count: int, **more: str) -> str:
        return forms[count != 1].format(count=self.number(count), **more)

    def short_day(self, day: date) -> str:
        return str(self.say["short_day"]).format(
            day=day.day, month=self.say["months"][day.month - 1]
        )

    def name_of(self, plan: Plan) -> str:
        usual = self.say["offers"]["plan_names"].get(plan.name) or _capitalised(plan.name)
        return plan.label.in_language(self.language) or usual

    def price_of(self, item: Plan | Pack) -> str:
        usual = self.say["offers"]["prices"].get(item.name, "") if isinstance(item, Plan) else ""
        return item.price.in_language(self.language) or usual

    def unit(self, quota: str | None = None, count: int = 2) -> str:
        """Such as "requests". An owner's own word has no singular."""
        return self._own_unit(quota) or self.say["quota"]["requests"][count != 1]

    def title_of(self, quota: str | None) -> str:
        return _capitalised(self.unit(quota))

    def amount(self, units: int, quota: str | None = None) -> str:
        return f"{self.number(units)} {self.unit(quota, units)}"

    def rate_of(self, size: Quota, quota: str | None = None, per_seat: bool = False) -> str:
        """What follows the figure, such as "requests a day per seat"."""
        say = self.say["quota"]
        if size.units is None:
            own = self._own_unit(quota)
            return str(say["unlimited"].format(unit=own) if own else say["unlimited_requests"])
        seat = [say["per_seat"]] if per_seat else []
        return " ".join([self.unit(quota, size.units), say["per"][size.period], *seat])

    def in_words(self, size: Quota, quota: str | None = None, per_seat: bool = False) -> str:
        rate = self.rate_of(size, quota, per_seat)
        return rate if size.units is None else f"{self.number(size.units)} {rate}"

    def quota_of(self, plan: Plan, quota: str | None = None) -> str:
        return self.in_words(plan.quota_named(quota), quota, plan.per_seat)

    def pack_name(self, pack: Pack) -> str:
        if pack.plan is None:
            return self.amount(pack.units, pack.quota)
        plan = self.name_of(self._policy.plans[pack.plan])
        return self.counted(self.say["offers"]["days"], pack.days, plan=plan)

    def pace(self, burst: Rate) -> str:
        units = {HOUR: "h", MINUTE: "min", SECOND: "s"}
        unit = next(unit for unit in units if burst.window % unit == 0)
        span = f"{burst.window // unit} {units[unit]}"
        return str(self.say["quota"]["burst"]).format(count=self.number(burst.requests), span=span)

    def _own_unit(self, quota: str | None) -> str:
        if quota is None:
            return self._policy.unit.in_language(self.language)
        return self._policy.quota_labels.get(quota, NO_TEXT).in_language(self.language) or quota


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
