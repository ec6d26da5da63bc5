"""Whom the authorizer would have counted each logged request against."""

from collections.abc import Callable
from functools import lru_cache

from tierline.identity.addresses import caller_at, forwarded_address, parse_address
from tierline.identity.callers import ADDRESS, USER, Anonymous, account_named, user_id
from tierline.policy.model import AddressPolicy

_CALLERS_KEPT = 10_000  # more would slow a log whose addresses are all new
_NOBODY = frozenset(("", "-", '""'))


def address_reader(policy: AddressPolicy) -> Callable[[str, str], Anonymous]:
    """A function of a line's address and its X-Forwarded-For."""
    # No log holds the proxy's secret, so a forwarded request is taken to have carried it.
    hops = policy.trusted_hops or int(bool(policy.proxy_secret_header))
    as_logged = policy._replace(header="x-forwarded-for", trusted_hops=hops)

    @lru_cache(_CALLERS_KEPT)
    def caller(connection: str, forwarded: str) -> Anonymous:
        address = parse_address(connection)
        if forwarded not in _NOBODY:
            address = forwarded_address(address, forwarded, as_logged)
        return caller_at(address, as_logged)

    return caller


def account_name(logged: str) -> str:
    """Empty for nobody. A log may hold a user's id, or the authorizer's own name for a caller."""
    if logged in _NOBODY or logged.startswith(ADDRESS) or user_id(logged) is None:
        return ""
    return logged if ":" in logged and account_named(logged) else USER + logged
