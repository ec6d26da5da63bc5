"""What a policy means, in plain words, as `tierline check` prints it."""

from collections.abc import Iterator

import click

from tierline.policy import ANON, Plan, Policy
from tierline.policy.model import Pack, Quota, Text
from tierline.policy.rates import format_duration
from tierline.policy.routes import Rule
from tierline_cli.output import print_fields, print_heading

Fields = Iterator[tuple[str, str]]

_COUNTED_BY = {"address": "address", "caller": "caller", "user": "member or key"}


def print_meaning(policy: Policy) -> None:
    for fields in (_plans(policy), _settings(policy), _accounts(policy), _metering(policy)):
        click.echo()
        print_fields(fields)
    routes = [(" ".join([*sorted(r.methods), *r.paths]), r.rule) for r in policy.router.routes]
    for where, rule in [*routes, ("Any other path", policy.router.unlisted)]:
        print_heading(where)
        click.echo(f"  {'; '.join(_limits(rule, policy))}")


def _plans(policy: Policy) -> Fields:
    for name, plan in policy.plans.items():
        burst = f"at most {plan.burst}" if plan.burst else ""
        by = "by address" if name == ANON else ""
        parts = [_quota(plan, plan.quota_named(None)), by, burst, _text(plan.price)]
        yield name, ", ".join(filter(None, [*parts, *plan.stripe_prices]))
        if plan.label:
            yield "", f"pages call it {_text(plan.label)}"
        if not plan.for_sale:
            yield "", "not for sale: its customers keep it, and nobody is offered it"
        for named in policy.quota_names:
            has = _quota(plan, plan.quotas[named]) if named in plan.quotas else "none"
            yield "", f"{named}: {has}"


def _quota(plan: Plan, quota: Quota) -> str:
    if quota.units is None:
        return "unlimited"
    seats = " for each seat" if plan.per_seat else ""
    is_billed = plan.renews == "billing" and quota.period == "month"
    return f"{quota.units:,} a {quota.period}{seats}{', from the billing date' * is_billed}"


def _limits(rule: Rule, policy: Policy) -> Iterator[str]:
    paid_from = f" of the quota {rule.quota}" if rule.quota else ""
    yield f"costs {rule.cost:,}{paid_from}" if rule.cost else "uses no quota"
    if rule.settles:
        yield "that is an estimate, which the backend settles"
    yield from (f"{each.rate} by {_COUNTED_BY[each.by]}, {each.window}" for each in rule.rates)
    if rule.token_required:
        yield "needs a token or a key" if rule.takes_keys else "needs a token"
    if policy.keys and not (rule.token_required and rule.takes_keys):
        yield "takes keys" if rule.takes_keys else "ignores keys"
    if rule.is_limited:
        yield f"{'allowed' if rule.on_store_error == 'allow' else '503'} if the store fails"


def _settings(policy: Policy) -> Fields:
    tokens, addresses, source = policy.tokens, policy.addresses, policy.plan_source
    yield "Mode", "enforce" if policy.mode == "enforce" else "shadow: counts, but enforces no limit"
    yield "Days end", f"at midnight, {policy.calendar.zone}"
    keys = f"keys from {tokens.jwks_url}" if tokens.jwks_url else "HS256 with the JWT secret"
    invalid = "gets 401" if tokens.on_invalid == "reject" else "counts as anonymous"
    yield "Tokens", f"{keys}; the user is in {tokens.user_claim}; a bad one {invalid}"
    for name, accepted in (("issuer", tokens.issuer), ("audience", tokens.audience)):
        if accepted:
            yield "", f"the {name} must be {' or '.join(accepted)}"
    proxied = f"{addresses.header}, from trusted proxies"
    origin = proxied if addresses.trusts_a_proxy else "the connection's own"
    yield "Addresses", f"{origin}; IPv6 by /{addresses.ipv6_prefix}"
    for network, plan in addresses.plans:
        yield "", f"{network} has the plan {plan}"
    where = source.url or source.table or "webhooks and commands"
    yield "Plans from", f"{where}; cached for {format_duration(source.cache)}"


def _accounts(policy: Policy) -> Fields:
    if policy.organisations:
        claim = policy.tokens.org_claim
        member = f"a token with the claim {claim}" if claim else "a user whom the app gives an org"
        yield "Organisations", f"{member} counts as that organisation"
        yield "", "a user's plan, credits and block do not follow them into an organisation"
        yield "", "each new organisation has a free quota of its own"
    if keys := policy.keys:
        yield "API keys", f"start with {keys.prefix}_; sent in {keys.header} or Authorization"
        if keys.imported:
            yield "", "keys that were imported from another system are looked up too"
        roles = [f"{name} is {' or '.join(values)}" for name, values in keys.managers.items()]
        if policy.organisations:
            who = f"members whose {' or whose '.join(roles)}" if roles else "no member"
            yield "", f"{who} can manage an organisation's keys"
    else:
        yield "API keys", "off"
    if policy.addresses.blocks:
        yield "Blocks", "on accounts, addresses and ranges"
    else:
        yield "Blocks", "on accounts only, as addresses.blocks is off"


def _metering(policy: Policy) -> Fields:
    if policy.unit:
        yield "Units", f"pages call them {_text(policy.unit)}"
    for number, (name, label) in enumerate(policy.quota_labels.items()):
        yield "" if number else "Quotas", f"pages call {name} {_text(label) or name}"
    for number, pack in enumerate(policy.packs.values()):
        yield "" if number else "Packs", _pack(pack)
    if policy.notify_at:
        yield "Notices", f"at {', '.join(f'{each}%' for each in policy.notify_at)} of a limit"
    refunded = f"answers with {' or '.join(policy.refund_on)} cost nothing"
    where = "except behind the authorizer, which sees no answer"
    yield "Refunds", f"{refunded}, {where}" if policy.refund_on else "for no status"


def _pack(pack: Pack) -> str:
    quota = f" for {pack.quota}" if pack.quota else ""
    price = f", at {_text(pack.price)}" if pack.price else ""
    gives = f"{pack.days:,} days of {pack.plan}" if pack.plan else f"{pack.units:,} credits{quota}"
    return f"{pack.name} gives {gives}{price}"


def _text(text: Text) -> str:
    lines = text.by_language.items()
    return " or ".join(f"{line} ({language})" if language else line for language, line in lines)
