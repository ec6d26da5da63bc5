"""The keys of each table in a policy file, and the rules that hold between them."""

from collections.abc import Mapping
from typing import get_args

from tierline.policy import values
from tierline.policy.model import (
    ANON,
    FREE,
    AddressPolicy,
    Plan,
    PlanSourcePolicy,
    SourceKind,
    TokenPolicy,
)
from tierline.policy.paths import Segments, split_path
from tierline.policy.ranges import Ranges
from tierline.policy.rates import (
    EXACT_UP_TO,
    MAX_COUNT,
    PeriodKind,
    parse_duration,
    parse_quota,
    parse_rate,
)
from tierline.policy.routes import By, OnStoreError, Route, Router, RouteRate, Rule, Window
from tierline.policy.section import Section, suggestion
from tierline.runtime.clock import DAY, MINUTE

ON_STORE_ERROR: tuple[OnStoreError, ...] = get_args(OnStoreError)
_BY: tuple[By, ...] = get_args(By)
_WINDOW: tuple[Window, ...] = get_args(Window)
_SOURCE_KIND: tuple[SourceKind, ...] = get_args(SourceKind)

MAX_HOPS = 10

# Every plan is part of the one write that counts a request, and DynamoDB caps its size.
MAX_PLANS = 30
MAX_LARGE_BURST_WINDOWS = 4


def read_plans(section: Section) -> dict[str, Plan]:
    for name in (ANON, FREE):
        section.require(name, f'Add [plans.{name}] with a quota, such as quota = "50/day".')
    tables = {section.convert(n, n, values.plan_name): section.section(n) for n in section}
    if len(tables) > MAX_PLANS:
        section.fail(list(tables)[MAX_PLANS], f"is one too many. Keep to {MAX_PLANS} plans.")
    plans = {name: _read_plan(name, table) for name, table in tables.items()}
    signed_in = {name: tables[name] for name in plans if name != ANON}

    _check_prices(plans, tables)
    _check_bursts(plans, signed_in)
    period = _shared_period(plans, signed_in)
    return plans | {name: plans[name]._replace(period=period) for name in signed_in}


def _read_plan(name: str, table: Section) -> Plan:
    table.allow("quota", "burst", "price", "stripe_prices")
    table.require("quota", 'Add one, such as quota = "200/day".')
    quota = table.parsed("quota", parse_quota, None)
    burst = table.parsed("burst", parse_rate, None)
    if burst and burst.window > DAY:
        table.refuse("burst", str(burst), "Use a span of at most a day.")
    return Plan(
        name=name,
        quota=quota[0] if quota else None,
        period=quota[1] if quota else "day",
        burst=burst,
        price=table.parsed("price", values.line_of_text, ""),
        stripe_prices=table.each("stripe_prices", values.line_of_text),
    )


def _shared_period(plans: Mapping[str, Plan], signed_in: Mapping[str, Section]) -> PeriodKind:
    limited = [plans[name] for name in signed_in if plans[name].quota is not None]
    for plan in limited:
        if plan.period != limited[0].period:
            signed_in[plan.name].fail(
                "quota",
                f"is by the {plan.period}, but plans.{limited[0].name}.quota is by the "
                f"{limited[0].period}. Give all signed-in plans the same period.",
            )
    return limited[0].period if limited else "day"


def _check_prices(plans: Mapping[str, Plan], tables: Mapping[str, Section]) -> None:
    if plans[ANON].stripe_prices:
        tables[ANON].fail("stripe_prices", "cannot be set: only a user can pay. Remove it.")
    owners: dict[str, str] = {}
    for name, plan in plans.items():
        for price in plan.stripe_prices:
            if (owner := owners.setdefault(price, name)) != name:
                fix = f"plans.{owner} has that price already. Give it to one plan."
                tables[name].refuse("stripe_prices", price, fix)


def _check_bursts(plans: Mapping[str, Plan], signed_in: Mapping[str, Section]) -> None:
    windows = set()
    for name, table in signed_in.items():
        if (burst := plans[name].burst) and not burst.is_exact:
            windows.add(burst.window)
            if len(windows) > MAX_LARGE_BURST_WINDOWS:
                fix = (
                    f"Bursts above {EXACT_UP_TO} may use {MAX_LARGE_BURST_WINDOWS} different "
                    "spans between them. Use a span that another plan has."
                )
                table.refuse("burst", str(burst), fix)


def read_routes(entries: list[Section], unlisted: Rule) -> Router:
    routes = [_read_route(entry, unlisted) for entry in entries]
    owners: dict[tuple[Segments, str], int] = {}
    for number, (entry, route) in enumerate(zip(entries, routes, strict=True), 1):
        for path in route.paths:
            for method in route.methods or {"*"}:
                if (owner := owners.setdefault((split_path(path), method), number)) != number:
                    entry.refuse("paths", path, f"routes[{owner}] has it already. Keep one.")
    return Router(routes, unlisted)


def _read_route(entry: Section, unlisted: Rule) -> Route:
    entry.allow(
        "paths", "methods", "cost", "token_required", "on_store_error", "rate", "by", "window"
    )
    paths = entry.each("paths", values.route_path)
    methods = frozenset(entry.each("methods", values.method))
    if not paths:
        entry.fail("paths", 'is missing or empty. List some, such as paths = ["/api/search"].')
    if "methods" in entry and not methods:
        entry.fail("methods", "is empty. Leave it out to cover all methods.")

    name = ",".join(sorted(methods)) + "/" + "/".join(split_path(paths[0]))
    rule = unlisted._replace(
        cost=entry.number("cost", 1, 0, MAX_COUNT),
        rates=_read_route_rate(entry, name),
        token_required=entry.flag("token_required", unlisted.token_required),
        on_store_error=entry.choice("on_store_error", ON_STORE_ERROR, unlisted.on_store_error),
    )
    return Route(paths, methods, rule)


def _read_route_rate(entry: Section, name: str) -> tuple[RouteRate, ...]:
    if rate := entry.parsed("rate", parse_rate, None):
        return (RouteRate(name, rate, entry.choice("by", _BY), entry.choice("window", _WINDOW)),)
    for key in ("by", "window"):
        if key in entry:
            entry.fail(key, 'means nothing without a rate. Add one, such as rate = "10/minute".')
    return ()


def read_tokens(section: Section) -> TokenPolicy:
    section.allow(*TokenPolicy._fields)
    if "jwks_url" in section:
        section.require("issuer", "jwks_url needs it, as one key set can serve many issuers.")
    return TokenPolicy(
        cookie=section.parsed("cookie", values.http_name, "token"),
        user_claim=section.parsed("user_claim", values.line_of_text, "sub"),
        forward_claims=section.each("forward_claims", values.line_of_text),
        jwks_url=section.parsed("jwks_url", values.url, ""),
        issuer=section.one_or_more("issuer", values.line_of_text),
        audience=section.one_or_more("audience", values.line_of_text),
        on_invalid=section.choice("on_invalid", ("anonymous", "reject")),
        required=section.flag("required", False),
    )


def read_addresses(section: Section, plans: Mapping[str, Plan]) -> AddressPolicy:
    section.allow(*AddressPolicy._fields)
    ranges = section.section("plans")
    by_range = [(ranges.convert(key, key, values.network), ranges.text(key)) for key in ranges]
    for key in ranges:
        if (name := ranges.text(key)) not in plans:
            ranges.refuse(key, name, f"There is no such plan. {suggestion(name, tuple(plans))}")
    proxies = section.each("trusted_proxies", values.proxy_range)
    return AddressPolicy(
        trusted_proxies=Ranges((network, True) for network in proxies),
        proxy_secret_header=section.parsed("proxy_secret_header", values.http_name, "").lower(),
        trusted_hops=section.number("trusted_hops", 0, 0, MAX_HOPS),
        header=section.parsed("header", values.http_name, "X-Forwarded-For").lower(),
        ipv6_prefix=section.number("ipv6_prefix", 56, 1, 128),
        plans=Ranges(by_range),
    )


def read_plan_source(section: Section) -> PlanSourcePolicy:
    section.allow(*PlanSourcePolicy._fields)
    kind = section.choice("kind", _SOURCE_KIND)
    for key, owner, meaning in (
        ("table", "dynamodb", "the name of your table"),
        ("key", "dynamodb", "the name of its partition key"),
        ("attribute", "dynamodb", "the attribute that holds the plan's name"),
        ("url", "http", "your endpoint, with {user} where the user's id goes"),
    ):
        if kind == owner:
            section.require(key, f"Set it to {meaning}.")
        elif key in section:
            section.fail(key, f'goes with kind = "{owner}". Set that kind, or remove the key.')
    return PlanSourcePolicy(
        kind=kind,
        cache=section.parsed("cache", parse_duration, 5 * MINUTE),
        table=section.parsed("table", values.line_of_text, ""),
        key=section.parsed("key", values.line_of_text, ""),
        attribute=section.parsed("attribute", values.line_of_text, ""),
        url=section.parsed("url", values.user_url, ""),
    )
