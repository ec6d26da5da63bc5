"""Noticing that callers are being counted as one, behind a proxy that is not set up."""

import threading
from collections import Counter
from ipaddress import ip_network

from tierline.identity.addresses import UNKNOWN, parse_address
from tierline.identity.callers import ADDRESS
from tierline.policy.model import AddressPolicy
from tierline.policy.ranges import Ranges
from tierline.runtime.occasional import OccasionalLog

SAMPLE = 20  # requests; few, as a Lambda instance may not live to see many

_PRIVATE = "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 127.0.0.0/8 100.64.0.0/10 fc00::/7 ::/64"
# Only their busiest ranges: enough for a warning, and never used to decide.
_CLOUDFLARE = "162.158.0.0/15 172.64.0.0/13 108.162.192.0/18 141.101.64.0/18 2400:cb00::/32"
_CLOUDFRONT = "130.176.0.0/16 15.158.0.0/16 3.172.0.0/17 18.68.0.0/16 70.132.0.0/18"
_PROXIES = Ranges((ip_network(t), True) for t in f"{_PRIVATE} {_CLOUDFLARE} {_CLOUDFRONT}".split())


def looks_like_a_proxy(caller: str, policy: AddressPolicy) -> bool:
    """A range that the policy gives a plan is known to hold real callers."""
    address = parse_address(caller.removeprefix(ADDRESS).partition("/")[0])
    if address is None or policy.plans.get(address):
        return False
    return bool(_PROXIES.get(address) or policy.trusted_proxies.get(address))


class ProxyWatch:
    """Warns when most of a sample of anonymous requests were not counted as their visitors."""

    def __init__(self, policy: AddressPolicy) -> None:
        self._policy = policy
        self._sample: list[str] = []
        self._lock = threading.Lock()
        self._log = OccasionalLog()

    def see(self, caller: str, now: int) -> None:
        with self._lock:
            self._sample.append(caller)
            if len(self._sample) < SAMPLE:
                return
            seen, self._sample = Counter(self._sample), []
        proxies = [name for name, _ in seen.most_common() if looks_like_a_proxy(name, self._policy)]
        if seen[UNKNOWN] * 2 > SAMPLE:
            problem = f"have no readable address, so they share the quota of {UNKNOWN}."
            self._warn("unknown", problem, now)
        elif sum(seen[name] for name in proxies) * 2 > SAMPLE:
            problem = (
                f"come from private or proxy addresses, such as {proxies[0]}. That is expected "
                "on your own machine. Behind a proxy, it means that visitors share one quota."
            )
            self._warn("proxy", problem, now)

    def _warn(self, cause: str, problem: str, now: int) -> None:
        fix = (
            f"Check that the proxy writes the visitor's address in {self._policy.header} "
            "(addresses.header), and that every proxy on the way is trusted by"
            if self._policy.trusts_a_proxy
            else "If there is a proxy, trust it by"
        )
        keys = "addresses.trusted_proxies, proxy_secret_header or trusted_hops."
        self._log.warn(cause, f"Most anonymous requests {problem} {fix} {keys}", now)
