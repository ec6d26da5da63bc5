"""Reading CALLER from the command line into the name that the authorizer counts under."""

from contextlib import suppress
from ipaddress import IPv6Network

import click

from tierline.identity.addresses import UNKNOWN, caller_at, parse_address
from tierline.identity.callers import ADDRESS, Caller, account_named
from tierline.policy import Policy


def parse_caller(text: str, policy: Policy) -> Caller:
    if account := account_named(text):
        return account
    if text == UNKNOWN:
        return caller_at(None, policy.addresses)
    if text.startswith(ADDRESS):
        if address := parse_address(text.removeprefix(ADDRESS)):
            return caller_at(address, policy.addresses)
        with suppress(ValueError):
            network = IPv6Network(text.removeprefix(ADDRESS), strict=False)
            if network.prefixlen >= policy.addresses.ipv6_prefix:
                return caller_at(network.network_address.packed, policy.addresses)
    raise click.BadParameter(
        f"{text!r:.80} is not a caller. Write user:42, ip:203.0.113.7 or "
        f"ip:2001:db8::/{policy.addresses.ipv6_prefix}.",
        param_hint="CALLER",
    )
