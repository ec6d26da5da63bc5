"""A policy that has been checked. Durations are in milliseconds."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

from tierline.policy.periods import Calendar
from tierline.policy.ranges import Ranges
from tierline.policy.rates import PeriodKind, Rate
from tierline.policy.routes import Router

ANON = "anon"
FREE = "free"

SourceKind = Literal["builtin", "dynamodb", "http", "plan_for"]  # only code can give the last


class Text(str):
    """Words for visitors. As a string, it is the first language's."""

    by_language: Mapping[str, str]

    def __new__(cls, by_language: Mapping[str, str]) -> "Text":
        text = super().__new__(cls, next(iter(by_language.values())))
        text.by_language = by_language
        return text

    def __getnewargs__(self) -> tuple[Mapping[str, str]]:  # type: ignore[override]
        return (self.by_language,)

    def in_language(self, tag: str) -> str:
        """For "pt-BR" that is its own text, else any other Portuguese, else the first."""
        lines, language = self.by_language, tag.lower().partition("-")[0]
        related = (line for each, line in lines.items() if each.partition("-")[0] == language)
        return lines.get(tag.lower()) or next(related, str(self))


NO_TEXT = Text({"": ""})


class Quota(NamedTuple):
    units: int | None  # None: unlimited
    period: PeriodKind


class Plan(NamedTuple):
    name: str
    quota: int | None  # None: unlimited
    period: PeriodKind
    burst: Rate | None = None
    price: Text = NO_TEXT
    stripe_prices: tuple[str, ...] = ()
    renews: Literal["calendar", "billing"] = "calendar"
    per_seat: bool = False
    quotas: Mapping[str, Quota] = {}  # the named ones
    label: Text = NO_TEXT  # empty: pages make one from the name
    for_sale: bool = True

    def quota_named(self, name: str | None) -> Quota:
        """None names the main one. A plan has 0 of a quota that it lacks."""
        if name is None:
            return Quota(self.quota, self.period)
        return self.quotas.get(name) or Quota(0, self.period)

    @property
    def size(self) -> float:
        return self.size_of(None)

    def size_of(self, quota: str | None) -> float:
        """That quota over 30 days, for choosing the larger of two plans."""
        units, period = self.quota_named(quota)
        return math.inf if units is None else units * (30 if period == "day" else 1)


class Pack(NamedTuple):
    """Credits for sale, or else days on a plan."""

    name: str
    units: int
    price: Text
    quota: str | None
    plan: str | None = None
    days: int = 0


class KeyPolicy(NamedTuple):
    prefix: str
    header: str
    managers: Mapping[str, tuple[str, ...]]  # by claim, the values that let a member manage keys
    imported: bool = False  # keys that another system made are looked up too


class TokenPolicy(NamedTuple):
    cookie: str
    user_claim: str
    forward_claims: tuple[str, ...]
    jwks_url: str
    issuer: tuple[str, ...]  # any will do; empty: not checked
    audience: tuple[str, ...]
    org_claim: str
    on_invalid: Literal["anonymous", "reject"]
    required: bool


class AddressPolicy(NamedTuple):
    trusted_proxies: Ranges[bool]
    proxy_secret_header: str
    trusted_hops: int
    header: str
    ipv6_prefix: int
    blocks: bool
    plans: Ranges[str]

    @property
    def trusts_a_proxy(self) -> bool:
        return bool(self.trusted_proxies or self.trusted_hops or self.proxy_secret_header)


class PlanSourcePolicy(NamedTuple):
    kind: SourceKind
    cache: int
    table: str = ""
    key: str = ""
    attribute: str = ""
    url: str = ""


class Policy(NamedTuple):
    calendar: Calendar
    mode: Literal["enforce", "shadow"]
    message: Text
    unit: Text  # empty: requests
    notify_at: tuple[int, ...]
    refund_on: tuple[str, ...]
    upgrade_url: str
    signup_url: str
    signin_url: str
    checkout_url: str
    plans: Mapping[str, Plan]
    packs: Mapping[str, Pack]
    quota_labels: Mapping[str, Text]
    organisations: bool
    history_days: int  # 0: none is kept
    keys: KeyPolicy | None
    router: Router
    tokens: TokenPolicy
    addresses: AddressPolicy
    plan_source: PlanSourcePolicy

    def refunds(self, status: int) -> bool:
        return str(status) in self.refund_on or f"{status // 100}xx" in self.refund_on

    def has_stopped_selling_more(self, plan: Plan, quota: str | None) -> bool:
        """Whether `for_sale = false` leaves its customers no plan, seat or credits to buy."""
        larger = [
            each
            for each in self.user_plans.values()
            if each.size_of(quota) > (0 if each.per_seat else plan.size_of(quota))
        ]
        if all(each.for_sale for each in (plan, *larger)):
            return False
        has_credits = any(pack.units and pack.quota == quota for pack in self.packs.values())
        return not (has_credits or plan.per_seat or any(each.for_sale for each in larger))

    @property
    def user_plans(self) -> dict[str, Plan]:
        """The plans that a signed-in caller can have."""
        return {name: plan for name, plan in self.plans.items() if name != ANON}

    @property
    def has_billing_months(self) -> bool:
        return any(plan.renews == "billing" for plan in self.plans.values())

    @property
    def quota_names(self) -> list[str]:
        return list({name: None for plan in self.plans.values() for name in plan.quotas})
