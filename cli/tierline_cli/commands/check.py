from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from tierline.counting.recent import RecentSpec
from tierline.policy import ANON, Policy, load_policy
from tierline_cli import options, project
from tierline_cli.meaning import print_meaning
from tierline_cli.output import print_json, printable


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path, readable=False))
@options.policy_option
@options.store_option
@options.json_option
def check(file: Path | None, as_json: bool) -> None:
    """Validate a policy and print what it means."""
    file = file or options.policy_file()
    policy = load_policy(file)
    warnings = [*filter(None, [project.release_warning(file)]), *_warnings(policy)]
    if as_json:
        print_json(_as_json(policy) | {"warnings": warnings})
        return
    click.echo(f"{printable(str(file))} is valid.")
    print_meaning(policy)
    for warning in warnings:
        click.echo(f"\nWarning: {printable(warning)}", err=True)


def _warnings(policy: Policy) -> Iterator[str]:
    """What is valid but probably not meant."""
    routes = policy.router.routes
    if not any(route.rule.cost for route in routes):
        yield "No route has a cost, so no quota ever applies. Add a [[routes]] entry."
    bursts = (plan.burst for plan in policy.user_plans.values() if plan.burst)
    if not RecentSpec.for_rates(bursts).fits_a_kilobyte:
        yield (
            "With these bursts a counter can pass 1 KB, which doubles a request's price on "
            "DynamoDB. Give those above 60 one span, and keep the others to 30."
        )
    for route in routes:
        for plan in policy.plans.values():
            may_call = plan.name != ANON or not route.rule.token_required
            units = plan.quota_named(route.rule.quota).units
            if may_call and units and route.rule.cost > units:
                yield f"{route.paths[0]} costs more than the whole quota of {plan.name}."
    for name in policy.quota_names:
        if not any(route.rule.quota == name for route in routes):
            yield f'No route uses the quota {name}. Give one quota = "{name}".'
    for plan in policy.plans.values():
        periods = {plan.period, *(quota.period for quota in plan.quotas.values())}
        if plan.renews == "billing" and "month" not in periods:
            yield f"plans.{plan.name}.renews has no effect, as the plan has no monthly quota."
    for pack in policy.packs.values():
        if pack.plan and policy.plan_source.kind != "builtin":
            yield f"packs.{pack.name} sells time, which an outside plan source overrules."
    if policy.keys and not any(route.rule.takes_keys for route in routes):
        yield "API keys are good on no route. Give one a cost, or keys = true."
    if policy.keys and policy.keys.managers and not policy.organisations:
        yield "keys.managers has no effect without organisations. Set organisations = true."


def _as_json(policy: Policy) -> dict[str, Any]:
    return {
        "timezone": str(policy.calendar.zone),
        "mode": policy.mode,
        "message": policy.message,
        "upgrade_url": policy.upgrade_url,
        "unit": policy.unit or None,
        "notify_at": policy.notify_at,
        "refund_on": policy.refund_on,
        "org_claim": policy.tokens.org_claim or None,
        "organisations": policy.organisations,
        "quota_labels": policy.quota_labels,
        "keys": policy.keys and policy.keys._asdict(),
        "address_blocks": policy.addresses.blocks,
        "packs": {
            name: {"units": pack.units, "price": pack.price, "quota": pack.quota}
            | ({"plan": pack.plan, "days": pack.days} if pack.plan else {})
            for name, pack in policy.packs.items()
        },
        "plans": {
            name: {
                "quota": plan.quota,
                "period": plan.period,
                "burst": plan.burst and str(plan.burst),
                "label": plan.label or None,
                "for_sale": plan.for_sale,
                "price": plan.price,
                "stripe_prices": plan.stripe_prices,
                "renews": plan.renews,
                "per_seat": plan.per_seat,
                "quotas": {
                    name: {"quota": quota.units, "period": quota.period}
                    for name, quota in plan.quotas.items()
                },
            }
            for name, plan in policy.plans.items()
        },
        "routes": [
            {
                "paths": route.paths,
                "methods": sorted(route.methods),
                "cost": route.rule.cost,
                "rate": next((str(each.rate) for each in route.rule.rates), None),
                "by": next((each.by for each in route.rule.rates), None),
                "quota": route.rule.quota,
                "settle": route.rule.settles,
                "keys": route.rule.takes_keys,
                "token_required": route.rule.token_required,
                "on_store_error": route.rule.on_store_error,
            }
            for route in policy.router.routes
        ],
    }
