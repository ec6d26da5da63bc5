"""Checks what owners pass in. Each function raises InputError, and names what is wrong."""

from contextlib import suppress
from datetime import datetime
from ipaddress import IPv6Network, ip_network

from tierline.accounts.address_blocks import range_name
from tierline.counting.stored_keys import Shortened, is_shortened
from tierline.errors import InputError
from tierline.identity.addresses import UNKNOWN, caller_at, parse_address
from tierline.identity.api_keys import is_well_formed, without_keys
from tierline.identity.callers import ADDRESS, Account, Caller, account_named, user_id
from tierline.policy import Policy
from tierline.policy.ranges import Network
from tierline.policy.rates import MAX_COUNT
from tierline.runtime.clock import millis

MAX_NAME = 100  # characters, of a key's name or of whoever made a change
MAX_REASON = 500
MAX_REFERENCE = 255
_SHORTEST_PREFIX = {4: 8, 6: 16}  # by IP version: anything wider is surely a slip


class ShortenedAccount(Account):
    @property
    def name(self) -> str:
        return Shortened(super().name)


def caller(text: object, policy: Policy) -> Caller:
    name = text if isinstance(text, str) else ""
    if is_well_formed(name.rpartition(":")[2]):
        raise InputError("That is an API key, not a caller. `tierline key find` names its account.")
    if account := account_named(name):
        if isinstance(name, Shortened):
            return ShortenedAccount(*account)
        if is_shortened(name):
            raise InputError(f"{name!r} is how a report shortens a long name. Give the whole id.")
        return account
    if name == UNKNOWN:
        return caller_at(None, policy.addresses)
    if name.startswith(ADDRESS):
        if address := parse_address(name.removeprefix(ADDRESS)):
            return caller_at(address, policy.addresses)
        with suppress(ValueError):
            network = IPv6Network(name.removeprefix(ADDRESS), strict=False)
            if network.prefixlen >= policy.addresses.ipv6_prefix and not _carries_ipv4(network):
                return caller_at(network.network_address.packed, policy.addresses)
    raise InputError(
        f"{text!r:.80} is not a caller. Write user:42, org:acme, ip:203.0.113.7 or "
        f"ip:2001:db8::/{policy.addresses.ipv6_prefix}."
    )


def account(text: object, policy: Policy, purpose: str) -> Account:
    if not isinstance(found := caller(text, policy), Account):
        raise InputError(
            f"{found.name} is an address. Only a user or an organisation can {purpose}."
        )
    return found


def is_range(name: object, policy: Policy) -> bool:
    """A range can be blocked, but is wider than any one caller."""
    with suppress(InputError):
        caller(name, policy)
        return False
    return isinstance(name, str) and name.startswith(ADDRESS)


def name_of(text: str, policy: Policy) -> str:
    """A caller's name, or a range's, as the store has it."""
    if is_range(text, policy):
        return range_name(address_range(text, policy))
    return caller(text, policy).name


def address_range(text: str, policy: Policy) -> Network:
    """An IPv6 address, or a range narrower than a prefix, stands for the whole prefix."""
    with suppress(InputError):
        text = caller(text, policy).name
    try:
        network = ip_network(text.removeprefix(ADDRESS), strict=False)
    except ValueError:
        raise InputError(
            f"{without_keys(text)!r:.80} is no address or range. "
            "Write ip:203.0.113.7 or ip:203.0.113.0/24."
        ) from None
    if _carries_ipv4(network):
        raise InputError(f"{network} holds IPv4 addresses. Write those, as in ip:203.0.113.0/24.")
    if network.prefixlen < (shortest := _SHORTEST_PREFIX[network.version]):
        raise InputError(f"{network} is too wide a range. Keep to /{shortest} or narrower.")
    return network


def _carries_ipv4(network: Network) -> bool:
    """Callers from such a range are counted by their IPv4 address."""
    return network.version == 6 and len(parse_address(str(network.network_address)) or b"") == 4


def units(value: object, name: str, least: int = 0, most: int = MAX_COUNT) -> int:
    if type(value) is not int or not least <= value <= most:
        raise InputError(
            f"{name} must be a whole number from {least} to {most:,}, not {value!r:.40}."
        )
    return value


def quota(name: object, policy: Policy) -> str | None:
    if name is None or (isinstance(name, str) and name in policy.quota_names):
        return name
    known = f"Use one of: {', '.join(policy.quota_names)}." if policy.quota_names else ""
    raise InputError(f"No plan has a quota named {name!r:.40}. {known}".strip())


def plan(name: object, policy: Policy) -> str:
    if isinstance(name, str) and name in policy.user_plans:
        return name
    known = ", ".join(policy.user_plans)
    raise InputError(f"{name!r:.80} is not a plan. An account can have one of: {known}.")


def item(name: object, policy: Policy) -> str:
    """What a reference is for; "" for nothing."""
    known = [*policy.user_plans, *policy.packs]
    if name is None or name in known:
        return str(name or "")
    raise InputError(f"{name!r:.80} is no plan or pack. Use one of: {', '.join(known)}.")


def payment_id(value: object) -> str:
    if (id := user_id(value)) is None:
        raise InputError("id must name the payment, so that a repeat of it counts once.")
    return text(id, "id", MAX_REFERENCE)


def future(moment: object, name: str, now: int) -> int | None:
    if moment is None:
        return None
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise InputError(f"{name} must be a datetime with a time zone, not {moment!r:.60}.")
    if (at := millis(moment.timestamp())) <= now:
        raise InputError(f"{name} is {moment.isoformat()}. That time has passed.")
    return at


def text(value: object, name: str, longest: int) -> str:
    if value is not None and not (isinstance(value, str) and len(value) <= longest):
        raise InputError(f"{name} must be text of at most {longest} characters.")
    return (value or "").encode(errors="replace").decode()


def words(value: object, name: str, longest: int) -> str:
    """Text that people will read again, such as "acme_… has leaked". No key is kept in it."""
    return without_keys(text(value, name, longest))
