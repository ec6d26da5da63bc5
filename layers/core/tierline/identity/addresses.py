"""The caller's address, believing a forwarding header only as far as the policy says."""

import hmac
import logging
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from tierline.identity.callers import ADDRESS, Anonymous
from tierline.policy.model import ANON, AddressPolicy
from tierline.request import Request
from tierline.runtime.secrets import Secret

Address = IPv4Address | IPv6Address

UNKNOWN = ADDRESS + "unknown"
MAX_FORWARDED = 64  # entries read from the right; the rest is never reached by honest traffic
MAX_ADDRESS_LENGTH = 100

_NAT64 = IPv6Network("64:ff9b::/96")
_ALWAYS_HAS_PORT = "cloudfront-viewer-address"


def parse_address(text: str) -> Address | None:
    """Reads an address with or without a port, brackets or a zone."""
    host = text.strip()
    return _parsed(host) if len(host) <= MAX_ADDRESS_LENGTH else None


@lru_cache(maxsize=1024)
def _parsed(host: str) -> Address | None:
    if host.startswith("["):
        host = host[1:].partition("]")[0]
    elif host.count(":") == 1:
        host = host.partition(":")[0]
    with suppress(ValueError):
        address = ip_address(host.partition("%")[0])
        if isinstance(address, IPv4Address):
            return address
        if address in _NAT64:
            return IPv4Address(address.packed[-4:])
        return address.ipv4_mapped or address
    return None


def caller_at(address: Address | None, policy: AddressPolicy) -> Anonymous:
    if address is None:
        return Anonymous(UNKNOWN, ANON)
    plan = next((plan for network, plan in policy.plans if address in network), ANON)
    if isinstance(address, IPv6Address):
        return Anonymous(
            f"{ADDRESS}{IPv6Network((address, policy.ipv6_prefix), strict=False)}", plan
        )
    return Anonymous(f"{ADDRESS}{address}", plan)


class AddressReader:
    def __init__(self, policy: AddressPolicy, proxy_secret: Secret | None) -> None:
        self._policy = policy
        self._proxy_secret = proxy_secret
        if policy.proxy_secret_header and proxy_secret is None:
            logging.getLogger("tierline").warning(
                "addresses.proxy_secret_header is set but TIERLINE_PROXY_SECRET is not, so all "
                "callers behind the proxy count as one. Set the secret."
            )

    def caller(self, request: Request, now: int) -> Anonymous:
        return caller_at(self._address(request, now), self._policy)

    def _address(self, request: Request, now: int) -> Address | None:
        connection = parse_address(request.address)
        lines = request.headers.all(self._policy.header)
        entries = ",".join(lines).rsplit(",", MAX_FORWARDED)[-MAX_FORWARDED:]
        entries = [entry for entry in entries if entry.strip()]
        if not entries or not self._comes_from_a_proxy(request, connection, now):
            return connection
        if self._policy.header == "x-forwarded-for":
            return self._first_untrusted(entries, connection)
        if self._policy.header == _ALWAYS_HAS_PORT:  # and no brackets round an IPv6 address
            return parse_address(entries[-1].rpartition(":")[0]) or parse_address(entries[-1])
        return parse_address(entries[-1])

    def _first_untrusted(self, entries: list[str], connection: Address | None) -> Address | None:
        if connection is not None and parse_address(entries[-1]) == connection:
            entries = entries[:-1]  # API Gateway appends it; most servers do not
        address = connection
        for hops_passed, entry in enumerate(reversed(entries), 1):
            address = parse_address(entry)
            if hops_passed >= self._policy.trusted_hops and not self._is_proxy(address):
                break
        return address

    def _comes_from_a_proxy(self, request: Request, connection: Address | None, now: int) -> bool:
        return (
            self._policy.trusted_hops > 0
            or self._is_proxy(connection)
            or self._carries_secret(request, now)
        )

    def _is_proxy(self, address: Address | None) -> bool:
        ranges = self._policy.trusted_proxies
        return address is not None and any(address in network for network in ranges)

    def _carries_secret(self, request: Request, now: int) -> bool:
        sent = (
            request.headers.last(self._policy.proxy_secret_header).strip().encode(errors="replace")
        )
        if not sent or self._proxy_secret is None:
            return False

        def matches(secret: str) -> bool:
            # During a rotation it holds the old secret and the new, with a space between.
            accepted = (each.encode() for each in (secret.strip(), *secret.split()))
            return any(hmac.compare_digest(each, sent) for each in accepted)

        secret = self._proxy_secret.get(now, matches)
        return secret is not None and matches(secret)
