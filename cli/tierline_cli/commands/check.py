from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from tierline.counting.history import HistorySpec
from tierline.policy import ANON, Plan, Policy, load_policy
from tierline.policy.rates import format_duration
from tierline.policy.routes import Route, Rule
from tierline_cli import options
from tierline_cli.output import print_fields, print_json, printable


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path, readable=False))
@options.policy_option
@options.store_option
@options.json_option
def check(file: Path | None, as_json: bool) -> None:
    """Validate a policy and print what it means."""
    file = file or options.policy_file()
    policy = load_policy(file)
    warnings = list(_warnings(policy))
    if as_json:
        print_json(_as_json(policy) | {"warnings": warnings})
        return
    click.echo(f"{printable(str(file))} is valid.")
    routes = [(_where(route), _limits(route.rule)) for route in policy.router.routes]
    for fields in (
        [(name, _plan(plan)) for name, plan in policy.plans.items()],
        list(_settings(policy)),
    ):
        click.echo()
        print_fields(fields)
    for where, limits in [*routes, ("Any other path", _limits(policy.router.unlisted))]:
        click.echo(f"\n{click.style(printable(where), bold=True)}\n  {limits}")
    for warning in warnings:
        click.echo(f"\nWarning: {printable(warning)}", err=True)


def _plan(plan: Plan) -> str:
    quota = "unlimited" if plan.quota is None else f"{plan.quota:,} a {plan.period}"
    burst = f"at most {plan.burst}" if plan.burst else ""
    by = "by address" if plan.name == ANON else ""
    return ", ".join(filter(None, [quota, by, burst, plan.price, *plan.stripe_prices]))


def _where(route: Route) -> str:
    return " ".join([*sorted(route.methods), *route.paths])


def _limits(rule: Rule) -> str:
    parts = [f"costs {rule.cost:,}" if rule.cost else "uses no quota"]
    parts += (f"{each.rate} by {each.by}, {each.window}" for each in rule.rates)
    if rule.token_required:
        parts.append("needs a token")
    if rule.is_limited:
        parts.append(f"{'allowed' if rule.on_store_error == 'allow' else '503'} if the store fails")
    return "; ".join(parts)


def _settings(policy: Policy) -> Iterator[tuple[str, str]]:
    tokens, addresses, source = policy.tokens, policy.addresses, policy.plan_source
    yield "Mode", "enforce" if policy.mode == "enforce" else "shadow: counts, but denies nothing"
    yield "Days end", f"at midnight, {policy.calendar.zone}"
    keys = f"keys from {tokens.jwks_url}" if tokens.jwks_url else "HS256 with the JWT secret"
    invalid = "gets 401" if tokens.on_invalid == "reject" else "counts as anonymous"
    yield "Tokens", f"{keys}; the user is in {tokens.user_claim}; a bad one {invalid}"
    proxied = f"{addresses.header}, from trusted proxies"
    origin = proxied if addresses.trusts_a_proxy else "the connection's own"
    yield "Addresses", f"{origin}; IPv6 by /{addresses.ipv6_prefix}"
    for network, plan in addresses.plans:
        yield "", f"{network} has the plan {plan}"
    where = source.url or source.table or "webhooks and commands"
    yield "Plans from", f"{where}; cached for {format_duration(source.cache)}"


def _warnings(policy: Policy) -> Iterator[str]:
    """What is valid but probably not meant."""
    routes = policy.router.routes
    if not any(route.rule.cost for route in routes):
        yield "No route has a cost, so no quota ever applies. Add a [[routes]] entry."
    bursts = (plan.burst for plan in policy.user_plans.values() if plan.burst)
    if not HistorySpec.for_rates(bursts).fits_a_kilobyte:
        yield (
            "With these bursts a counter can pass 1 KB, which doubles a request's price on "
            "DynamoDB. Give those above 60 one span, and keep the others to 30."
        )
    for route in routes:
        for plan in policy.plans.values():
            may_call = plan.name != ANON or not route.rule.token_required
            if may_call and plan.quota and route.rule.cost > plan.quota:
                yield f"{route.paths[0]} costs more than the whole quota of {plan.name}."


def _as_json(policy: Policy) -> dict[str, Any]:
    return {
        "timezone": str(policy.calendar.zone),
        "mode": policy.mode,
        "message": policy.message,
        "upgrade_url": policy.upgrade_url,
        "plans": {
            name: {
                "quota": plan.quota,
                "period": plan.period,
                "burst": plan.burst and str(plan.burst),
                "price": plan.price,
                "stripe_prices": plan.stripe_prices,
            }
            for name, plan in policy.plans.items()
        },
        "routes": [
            {
                "paths": route.paths,
                "methods": sorted(route.methods),
                "cost": route.rule.cost,
                "rate": next((str(each.rate) for each in route.rule.rates), None),
                "token_required": route.rule.token_required,
                "on_store_error": route.rule.on_store_error,
            }
            for route in policy.router.routes
        ],
    }
