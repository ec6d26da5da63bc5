"""Blocks on addresses and ranges. They share one record, so that an instance reads them at once."""

from collections.abc import Mapping
from ipaddress import ip_network
from typing import NamedTuple

from tierline.accounts.changes import Change, Commit, commit
from tierline.accounts.keeping import LASTING, URGENT
from tierline.counting.stored_keys import ADDRESS_BLOCKS
from tierline.counting.terms import FOREVER
from tierline.errors import InputError
from tierline.identity.addresses import parse_address
from tierline.identity.callers import ADDRESS, Anonymous
from tierline.policy.ranges import Network, Ranges
from tierline.runtime.clock import DAY, Expiry
from tierline.stores import Save, Store

MAX_BLOCKS = 2000
ADDRESS_CHANGES_KEPT = 30 * DAY  # an address is personal data, and changes hands


class RangeStanding(NamedTuple):
    """Times are epoch seconds, and None where a block has no end."""

    name: str
    blocked: bool
    until: int | None
    others: Mapping[str, int | None]  # blocks that overlap it, and so can outlast an `unblock`


def load_blocks(store: Store) -> Ranges[int]:
    """The end of each range's block."""
    blocks = store.load(ADDRESS_BLOCKS).body.get("blocks", {})
    return Ranges((ip_network(network), until) for network, until in blocks.items())


def blocked_until(blocks: Ranges[int], caller: Anonymous, now: int) -> int | None:
    address = parse_address(caller.name.removeprefix(ADDRESS).partition("/")[0])
    until = max(blocks.all(address), default=0) if address else 0
    return until if until > now else None


def range_name(network: Network) -> str:
    return ADDRESS + str(network).removesuffix("/32" if network.version == 4 else "")


def range_standing(network: Network, blocks: Mapping[str, int | None]) -> RangeStanding:
    """`blocks` is what `Accounts.blocked_ranges` gives."""
    name, ranges = range_name(network), {n: ip_network(n.removeprefix(ADDRESS)) for n in blocks}
    overlapping = [n for n, each in ranges.items() if each.overlaps(network)]
    ends = [blocks[n] for n in overlapping if ranges[n].prefixlen <= network.prefixlen]
    until = None if None in ends else max(filter(None, ends), default=None)
    return RangeStanding(name, bool(ends), until, {n: blocks[n] for n in overlapping if n != name})


def set_block(store: Store, network: Network, until: int | None, what: str, change: Change) -> None:
    """With no `until`, it lifts the block on just that range."""

    def prepare() -> Commit | None:
        stored = store.load(ADDRESS_BLOCKS)
        before = {n: end for n, end in stored.body.get("blocks", {}).items() if end > change.at}
        others = {name: end for name, end in before.items() if name != str(network)}
        after = others | ({str(network): until} if until else {})
        if len(after) > MAX_BLOCKS:
            raise InputError(
                f"There are {MAX_BLOCKS:,} blocks on addresses. Join some into ranges."
            )
        if after == before:
            return None
        kept_until = (until or change.at) + ADDRESS_CHANGES_KEPT
        expiry = None if until == FOREVER else Expiry.of(kept_until, change.at)
        save = Save.over(ADDRESS_BLOCKS, stored, {**stored.body, "blocks": after})
        return Commit(what, [save], expiry, URGENT if until else LASTING)

    commit(store, range_name(network), change, prepare)
    store.persist()
