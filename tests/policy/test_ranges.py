from ipaddress import ip_network

from hypothesis import given
from hypothesis import strategies as st

from tierline.policy.ranges import Ranges

ADDRESSES = st.ip_addresses(network="0.0.0.0/26") | st.ip_addresses(network="::/122")
OPEN_BITS = st.sampled_from([0, 1, 3, 5, 32])


@given(st.lists(st.tuples(ADDRESSES, OPEN_BITS)), ADDRESSES)
def test_the_narrowest_range_that_holds_an_address_wins(spans, address):
    networks = [ip_network((at, at.max_prefixlen - bits), strict=False) for at, bits in spans]
    holding = [network for network in networks if address in network]
    found = Ranges((network, network) for network in networks).get(address.packed)
    assert found == max(holding, key=lambda network: network.prefixlen, default=None)
