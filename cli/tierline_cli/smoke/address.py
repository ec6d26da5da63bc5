"""Whether a caller can get a fresh quota by claiming another address."""

import random
from ipaddress import IPv4Network

from tierline_cli.smoke.client import Reply
from tierline_cli.smoke.probe import Probe, is_served
from tierline_cli.smoke.verdicts import Failed, NotChecked

_NOBODYS = IPv4Network("198.18.0.0/15")  # reserved for tests, so no real caller is charged


def check_forged_address(probe: Probe) -> str:
    if "Authorization" in probe.headers:
        raise NotChecked("A signed-in caller is not counted by address. Leave out --token.")
    if not probe.replies or not _shows_use(own := probe.replies[-1]):
        raise NotChecked("No answer showed how much of the quota is used.")
    address = str(_NOBODYS[random.randrange(_NOBODYS.num_addresses)])
    names = {"x-forwarded-for", "x-real-ip", probe.policy.addresses.header}
    claims = dict.fromkeys(names, address) | {
        "cloudfront-viewer-address": f"{address}:443",
        "forwarded": f"for={address}",
    }
    if _is_another_caller(probe, own, probe.get(claims)):
        raise Failed(
            "A made-up address in a header got a quota of its own. In the policy's [addresses], "
            "lower trusted_hops or narrow trusted_proxies, and have your proxy overwrite the "
            "header. Only from inside a trusted range is this expected."
        )
    return "A request that claimed another address was counted as this caller's."


def _is_another_caller(probe: Probe, own: Reply, forged: Reply) -> bool:
    limit, before, after = own.quota("limit"), own.quota("remaining"), forged.quota("remaining")
    if limit is not None and limit < probe.cost:
        raise NotChecked("The quota allows no request from any address.")
    if forged.status == 429 and forged.plan:  # without a plan, it may be a throttle's
        return False
    if not is_served(forged):
        raise NotChecked(f"The request that claimed another address got {forged.status}.")
    if before is None or after is None or limit is None:
        if own.fields.get("reason") == "quota" and (own.number("Retry-After") or 0) > 60:
            return True
        raise NotChecked("The answers do not show whose quota was used.")
    if own.quota("reset") != forged.quota("reset"):
        raise NotChecked("The quota's period ended meanwhile. Run this again.")
    if after != before or own.status == 429:
        return after >= before
    if not probe.has_stalled:
        return True
    # Allowed, yet nothing is used up: shadow mode. A new caller would have more left.
    if before >= probe.cost or limit - probe.cost <= after:
        raise NotChecked("Requests do not change what is left, so callers look alike.")
    return False


def _shows_use(reply: Reply) -> bool:
    return reply.status == 429 or reply.quota("remaining") is not None
