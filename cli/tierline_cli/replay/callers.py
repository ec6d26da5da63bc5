"""Whom the authorizer would have counted each logged request against.

The ipaddress module is slow, so ordinary addresses take a way round it to the same answers.
"""

from collections.abc import Sequence
from itertools import filterfalse, repeat
from socket import AF_INET, AF_INET6, inet_ntop, inet_pton
from typing import Any

from tierline.identity.addresses import AddressReader, caller_at, parse_address
from tierline.identity.callers import ADDRESS, Account, Anonymous, user_id
from tierline.policy.model import ANON, AddressPolicy
from tierline.request import Request
from tierline_cli.replay.memo import Memo

Origin = str | tuple[str, str]  # an address, or a connection and the header that it sent

_HEADER = "x-forwarded-for"
_NOBODY = frozenset(("", "-", '""'))
_CROWD = 10_000  # addresses
_GLANCE = 32  # lines, to see whether most addresses are new
_ORDINARY_IPV6 = range(0x20, 0x40)  # by its first byte; none of these carries an IPv4 address


class Callers:
    def __init__(self, policy: AddressPolicy) -> None:
        self._policy = policy
        # No log holds the proxy's secret, so a forwarded request is taken to have carried it.
        hops = policy.trusted_hops or int(bool(policy.proxy_secret_header))
        as_logged = policy._replace(header=_HEADER, proxy_secret_header="", trusted_hops=hops)
        self._reader = AddressReader(as_logged, proxy_secret=None)
        self._near_a_plan = tuple(
            network.network_address.packed[: network.prefixlen // 8] for network, _ in policy.plans
        )
        self._is_proxy = Memo(self._believes_header_from)
        self._names = Memo(self._name)
        self._plans = Memo(self._plan)
        self._users = Memo(_user_name)

    def origins(self, addresses: Sequence[str], forwarded: Sequence[str]) -> Sequence[Origin]:
        if not self._policy.trusts_a_proxy or _NOBODY.issuperset(forwarded):
            return addresses
        is_proxy = self._is_proxy
        return [
            ((address, header) if "," in header else header)
            if header not in _NOBODY and is_proxy[address]
            else address
            for address, header in zip(addresses, forwarded, strict=True)
        ]

    def names(self, origins: Sequence[Origin]) -> list[str]:
        strangers = list(filterfalse(self._names.__contains__, origins[:_GLANCE]))
        if len(self._names) > _CROWD and len(strangers) > _GLANCE / 2 and _are_ipv4(origins):
            return [f"{ADDRESS}{origin}" for origin in origins]  # too many to be worth remembering
        return self._names.each(origins)

    def plans(self, origins: Sequence[Origin]) -> list[str]:
        return self._plans.each(origins) if self._policy.plans else [ANON] * len(origins)

    def users(self, logged: Sequence[str]) -> list[str] | None:
        """Their names as callers, with "" for nobody. None if nobody at all is signed in."""
        return None if _NOBODY.issuperset(logged) else self._users.each(logged)

    def _caller(self, origin: Origin) -> Anonymous:
        if isinstance(origin, str):
            return caller_at(parse_address(origin), self._policy)
        address, header = origin
        return self._reader.caller(Request("", "", address, [(_HEADER, header)]), now=0)

    def _name(self, origin: Origin) -> str:
        packed = _ordinary(origin)
        if len(packed) == 4:
            return f"{ADDRESS}{origin}"
        if not packed:
            return self._caller(origin).name
        length = self._policy.ipv6_prefix
        prefix = int.from_bytes(packed) >> (128 - length) << (128 - length)
        return f"{ADDRESS}{inet_ntop(AF_INET6, prefix.to_bytes(16))}/{length}"

    def _plan(self, origin: Origin) -> str:
        if (packed := _ordinary(origin)) and not packed.startswith(self._near_a_plan):
            return ANON
        return self._caller(origin).plan

    def _believes_header_from(self, address: str) -> bool:
        anyone_else = "unknown" if parse_address(address) else "192.0.2.1"
        return self._caller((address, anyone_else)) != self._caller(address)


def _ordinary(origin: Origin) -> bytes:
    """The address packed, if it is spelled plainly and needs no special reading."""
    if not isinstance(origin, str):
        return b""
    try:
        if ":" not in origin:
            return inet_pton(AF_INET, origin)
        packed = inet_pton(AF_INET6, origin)
    except (OSError, ValueError):
        return b""
    return packed if packed[0] in _ORDINARY_IPV6 else b""


def _are_ipv4(origins: Sequence[Any]) -> bool:
    try:
        return all(map(inet_pton, repeat(AF_INET), origins))
    except (OSError, TypeError, ValueError):
        return False


def _user_name(logged: str) -> str:
    user = None if logged in _NOBODY else user_id(logged)
    return "" if user is None else Account("user", user).name
