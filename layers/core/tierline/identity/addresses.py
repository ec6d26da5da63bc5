"""The caller's address, believing a forwarding header only as far as the policy says."""

import hmac
import logging
from socket import AF_INET, AF_INET6, inet_ntop, inet_pton

from tierline.identity.callers import ADDRESS, Anonymous
from tierline.identity.forwarded import forwarded_for
from tierline.policy.model import ANON, AddressPolicy
from tierline.policy.ranges import Address
from tierline.request import Request
from tierline.runtime.occasional import OccasionalLog
from tierline.runtime.secrets import Secret

UNKNOWN = ADDRESS + "unknown"
MAX_FORWARDED = 64  # entries read from the right; the rest is never reached by honest traffic
MAX_ADDRESS_LENGTH = 100

_CARRY_IPV4 = {inet_pton(AF_INET6, prefix)[:12] for prefix in ("::ffff:0:0", "64:ff9b::")}
_ALWAYS_HAS_PORT = "cloudfront-viewer-address"
_BEHIND_A_FUNCTION_URL = (
    "A function URL keeps only the entry of X-Forwarded-For that the caller wrote, so it is not "
    "believed, and all callers behind the proxy count as one. Set addresses.header = "
    '"CloudFront-Viewer-Address" and have CloudFront forward it, or name a header of your proxy\'s.'
)


def parse_address(text: str) -> Address | None:
    """Reads an address with or without a port, brackets or a zone."""
    host = text.strip()
    if len(host) > MAX_ADDRESS_LENGTH:
        return None
    if host.startswith("["):
        host = host[1:].partition("]")[0]
    elif host.count(":") == 1:
        host = host.partition(":")[0]
    try:
        address = inet_pton(AF_INET6 if ":" in host else AF_INET, host.partition("%")[0])
    except (OSError, ValueError):
        return None
    return address[12:] if address[:12] in _CARRY_IPV4 else address


def caller_at(address: Address | None, policy: AddressPolicy) -> Anonymous:
    if address is None:
        return Anonymous(UNKNOWN, ANON)
    if len(address) == 4:
        name = inet_ntop(AF_INET, address)
    else:
        open_bits = 128 - policy.ipv6_prefix
        prefix = int.from_bytes(address) >> open_bits << open_bits
        name = f"{inet_ntop(AF_INET6, prefix.to_bytes(16))}/{policy.ipv6_prefix}"
    return Anonymous(ADDRESS + name, policy.plans.get(address) or ANON)


def forwarded_address(
    connection: Address | None,
    header: str,
    policy: AddressPolicy,
    has_secret: bool = False,
    is_copied: bool = False,
) -> Address | None:
    """The address in the policy's header if a trusted proxy sent it, else the connection's."""
    if not (has_secret or policy.trusted_hops or _is_proxy(connection, policy)):
        return connection
    if policy.header == "forwarded":
        entries = forwarded_for(header, MAX_FORWARDED)
    else:
        entries = list(filter(str.strip, header.rsplit(",", MAX_FORWARDED)[-MAX_FORWARDED:]))
    if not entries:
        return connection
    if policy.header == _ALWAYS_HAS_PORT:  # and no brackets round an IPv6 address
        return parse_address(entries[-1].rpartition(":")[0]) or parse_address(entries[-1])
    if policy.header not in ("x-forwarded-for", "forwarded"):
        return parse_address(entries[-1])

    address, hops = parse_address(entries.pop()), 1
    # Passing over an address that was only copied from here would reach what the caller wrote.
    if connection and address == connection and not is_copied:
        hops = 0  # API Gateway appends it; most servers do not
    while entries and (hops < max(policy.trusted_hops, 1) or _is_proxy(address, policy)):
        address, hops = parse_address(entries.pop()), hops + 1
    return address


def _is_proxy(address: Address | None, policy: AddressPolicy) -> bool:
    return bool(address and policy.trusted_proxies.get(address))


class AddressReader:
    def __init__(self, policy: AddressPolicy, proxy_secret: Secret | None) -> None:
        self._policy = policy
        self._proxy_secret = proxy_secret
        self._log = OccasionalLog()
        if policy.proxy_secret_header and proxy_secret is None:
            logging.getLogger("tierline").warning(
                "addresses.proxy_secret_header is set but TIERLINE_PROXY_SECRET is not, so all "
                "callers behind the proxy count as one. Set the secret."
            )

    def caller(self, request: Request, now: int, may_fetch: bool = True) -> Anonymous:
        address = parse_address(request.address)
        if request.forwarded_for_is_callers and self._policy.header == "x-forwarded-for":
            if self._policy.trusts_a_proxy:
                self._log.warn("function URL", _BEHIND_A_FUNCTION_URL, now, logging.ERROR)
        elif header := ",".join(request.headers.all(self._policy.header)):
            has_secret = self._carries_secret(request, now, may_fetch)
            address = forwarded_address(
                address, header, self._policy, has_secret, request.address_is_copied
            )
        return caller_at(address, self._policy)

    def cannot_check(self, request: Request, now: int) -> bool:
        """Whether it shows a proxy's secret while ours cannot be had, so its visitor is unknown."""
        secret, header = self._proxy_secret, self._policy.proxy_secret_header
        if not (secret and secret.is_failing and request.headers.all(header)):
            return False
        return not self._carries_secret(request, now)

    def _carries_secret(self, request: Request, now: int, may_fetch: bool = True) -> bool:
        sent = (
            request.headers.last(self._policy.proxy_secret_header).strip().encode(errors="replace")
        )
        if not sent or self._proxy_secret is None:
            return False

        def matches(secret: str) -> bool:
            # During a rotation it holds the old secret and the new, with a space between.
            accepted = (each.encode() for each in (secret.strip(), *secret.split()))
            return any(hmac.compare_digest(each, sent) for each in accepted)

        secret = self._proxy_secret.get(now, matches) if may_fetch else self._proxy_secret.held
        return secret is not None and matches(secret)
