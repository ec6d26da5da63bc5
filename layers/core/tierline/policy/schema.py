"""The keys of each table in a policy file, and the rules that hold between them."""

from collections.abc import Mapping
from typing import get_args

from tierline.policy import values
from tierline.policy.model import (
    AddressPolicy,
    KeyPolicy,
    Plan,
    PlanSourcePolicy,
    SourceKind,
    TokenPolicy,
)
from tierline.policy.paths import Segments, split_path
from tierline.policy.plans import read_quota_name
from tierline.policy.ranges import Ranges
from tierline.policy.rates import (
    MAX_COUNT,
    parse_duration,
    parse_rate,
)
from tierline.policy.routes import By, OnStoreError, Route, Router, RouteRate, Rule, Window
from tierline.policy.section import Section, suggestion
from tierline.runtime.clock import MINUTE

ON_STORE_ERROR: tuple[OnStoreError, ...] = get_args(OnStoreError)
_BY: tuple[By, ...] = get_args(By)
_WINDOW: tuple[Window, ...] = get_args(Window)
_SOURCE_KIND: tuple[SourceKind, ...] = ("builtin", "dynamodb", "http")

MAX_HOPS = 10
MAX_HISTORY_DAYS = 3660


def read_routes(
    entries: list[Section], unlisted: Rule, plans: Mapping[str, Plan], has_keys: bool
) -> Router:
    routes = [_read_route(entry, unlisted, plans, has_keys) for entry in entries]
    owners: dict[tuple[Segments, str], int] = {}
    for number, (entry, route) in enumerate(zip(entries, routes, strict=True), 1):
        for path in route.paths:
            for method in route.methods or {"*"}:
                if (owner := owners.setdefault((split_path(path), method), number)) != number:
                    entry.refuse("paths", path, f"routes[{owner}] has it already. Keep one.")
    return Router(routes, unlisted)


def _read_route(entry: Section, unlisted: Rule, plans: Mapping[str, Plan], has_keys: bool) -> Route:
    entry.allow(
        *("paths", "methods", "cost", "token_required", "on_store_error", "rate", "by", "window"),
        *("quota", "settle", "keys", "name"),
    )
    paths = entry.each("paths", values.route_path)
    methods = frozenset(entry.each("methods", values.method))
    if not paths:
        entry.fail("paths", 'is missing or empty. List some, such as paths = ["/api/search"].')
    if "methods" in entry and not methods:
        entry.fail("methods", "is empty. Leave it out to cover all methods.")

    cost = entry.number("cost", 1, 0, MAX_COUNT)
    if not cost and entry.flag("settle", False):
        entry.fail("settle", "needs an estimate to replace. Give the route a cost of at least 1.")
    if not cost and "quota" in entry:
        entry.fail("quota", "means nothing on a route with no cost. Give it one, or remove this.")
    if not has_keys and entry.flag("keys", False):
        entry.fail("keys", 'needs API keys to be on. Add [keys] with a prefix = "…".')

    name = ",".join(sorted(methods)) + "/" + "/".join(split_path(paths[0]))
    rule = unlisted._replace(
        name=entry.parsed("name", values.line_of_text, paths[0]),
        cost=cost,
        quota=read_quota_name(entry, plans),
        settles=entry.flag("settle", False),
        takes_keys=entry.flag("keys", has_keys and cost > 0),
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
        org_claim=section.parsed("org_claim", values.line_of_text, ""),
        on_invalid=section.choice("on_invalid", ("anonymous", "reject")),
        required=section.flag("required", False),
    )


def read_organisations(root: Section, tokens: TokenPolicy) -> bool:
    if not (are_on := root.flag("organisations", bool(tokens.org_claim))) and tokens.org_claim:
        root.refuse(
            "organisations", False, "tokens.org_claim turns them on. Remove one of the two."
        )
    return are_on


def read_history_days(root: Section) -> int:
    section = root.section("history")
    section.allow("days")
    return section.number("days", 400, 1, MAX_HISTORY_DAYS) if "history" in root else 0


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
        blocks=section.flag("blocks", False),
        ipv6_prefix=section.number("ipv6_prefix", 56, 1, 128),
        plans=Ranges(by_range),
    )


def read_keys(section: Section) -> KeyPolicy:
    section.allow(*KeyPolicy._fields)
    section.require("prefix", 'Add the word that keys start with, such as prefix = "acme".')
    header = section.parsed("header", values.http_name, "X-API-Key")
    if header.lower() in ("authorization", "cookie"):
        section.refuse("header", header, "A key is accepted as a bearer token anyway. Remove this.")
    managers = section.section("managers")
    for claim in filter(managers.has_table, managers):
        managers.fail(claim, 'is a table. Put a dotted name in quotes, as in "o.rol" = ["admin"].')
    return KeyPolicy(
        prefix=section.parsed("prefix", values.key_prefix, ""),
        header=header,
        managers={claim: managers.each(claim, values.line_of_text) for claim in managers},
        imported=section.flag("imported", False),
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
