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

SourceKind = Literal["builtin", "dynamodb", "http"]


class Plan(NamedTuple):
    name: str
    quota: int | None  # None: unlimited
    period: PeriodKind
    burst: Rate | None = None
    price: str = ""
    stripe_prices: tuple[str, ...] = ()

    @property
    def size(self) -> float:
        """For choosing the larger of two plans."""
        return math.inf if self.quota is None else self.quota


class TokenPolicy(NamedTuple):
    cookie: str
    user_claim: str
    forward_claims: tuple[str, ...]
    jwks_url: str
    issuer: tuple[str, ...]  # any will do; empty: not checked
    audience: tuple[str, ...]
    on_invalid: Literal["anonymous", "reject"]
    required: bool


class AddressPolicy(NamedTuple):
    trusted_proxies: Ranges[bool]
    proxy_secret_header: str
    trusted_hops: int
    header: str
    ipv6_prefix: int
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
    message: str
    upgrade_url: str
    signup_url: str
    checkout_url: str
    plans: Mapping[str, Plan]
    router: Router
    tokens: TokenPolicy
    addresses: AddressPolicy
    plan_source: PlanSourcePolicy

    @property
    def user_plans(self) -> dict[str, Plan]:
        """The plans that a signed-in caller can have. They share one period."""
        return {name: plan for name, plan in self.plans.items() if name != ANON}
