"""Finds an address among ranges, as quickly among thousands as among a few."""

from collections.abc import Iterable, Iterator
from ipaddress import IPv4Network, IPv6Network
from typing import Generic, TypeVar

Address = bytes  # packed, as ipaddress's objects are too slow to make for each line of a log
Network = IPv4Network | IPv6Network

V = TypeVar("V")


class Ranges(Generic[V]):
    """A value for each range. Where ranges overlap, the narrowest wins."""

    def __init__(self, entries: Iterable[tuple[Network, V]] = ()) -> None:
        self._entries = sorted(entries, key=lambda entry: -entry[0].prefixlen)
        # By an address's bytes, then by the number of bits that a range leaves open.
        self._tables: dict[int, dict[int, dict[int, V]]] = {4: {}, 16: {}}
        for network, value in self._entries:
            first, open_bits = network.network_address, network.max_prefixlen - network.prefixlen
            table = self._tables[len(first.packed)].setdefault(open_bits, {})
            table.setdefault(int(first) >> open_bits, value)

    def get(self, address: Address) -> V | None:
        for open_bits, table in self._tables[len(address)].items():
            if (prefix := int.from_bytes(address) >> open_bits) in table:
                return table[prefix]
        return None

    def all(self, address: Address) -> list[V]:
        """The values of every range that holds the address."""
        number, tables = int.from_bytes(address), self._tables[len(address)].items()
        return [table[number >> bits] for bits, table in tables if number >> bits in table]

    def __iter__(self) -> Iterator[tuple[Network, V]]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
