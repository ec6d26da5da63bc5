from ipaddress import IPv6Network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import PROXY_SECRET, make_policy, request
from tierline.identity.addresses import AddressReader
from tierline.identity.proxies import SAMPLE
from tierline.runtime.refreshing import Refreshing

RANGE = {"trusted_proxies": ["192.0.2.0/24"]}
SECRET = {"proxy_secret_header": "X-Origin-Secret"}
FORWARDED = RANGE | {"header": "Forwarded"}
VIEWER = RANGE | {"header": "CloudFront-Viewer-Address"}


def caller(settings, address, headers=None):
    secret = Refreshing("proxy", lambda: PROXY_SECRET, max_age=1)
    reader = AddressReader(make_policy(addresses=settings).addresses, secret)
    return reader.caller(request(address=address, headers=headers), now=0)


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("203.0.113.7:50001", "ip:203.0.113.7"),
        ("::ffff:203.0.113.7", "ip:203.0.113.7"),
        ("64:ff9b::cb00:7107", "ip:203.0.113.7"),
        ("2001:db8:0:1::a", "ip:2001:db8::/56"),
        ("[2001:DB8:0:ff::b]:443", "ip:2001:db8::/56"),
        ("2001:db8:0:100::a", "ip:2001:db8:0:100::/56"),
        ("fe80::1%eth0", "ip:fe80::/56"),
        ("test-invoke-source-ip", "ip:unknown"),
        ("", "ip:unknown"),
        ("1.2.3", "ip:unknown"),
        ("1.2.3.4\0\ud800", "ip:unknown"),
        ("1" * 10_000, "ip:unknown"),
    ],
)
def test_the_connections_own_address(address, name):
    assert caller({}, address).name == name


@given(st.lists(st.sampled_from(["0", "1", "DB8"]), min_size=7, max_size=7), st.integers(1, 128))
def test_an_ipv6_prefix_has_its_standard_spelling(groups, length):
    address = ":".join(["2001", *groups])
    prefix = IPv6Network((address, length), strict=False)
    assert caller({"ipv6_prefix": length}, address).name == f"ip:{prefix}"


@pytest.mark.parametrize(
    ("settings", "forwarded", "name"),
    [
        (RANGE, ["198.51.100.9, 203.0.113.7"], "203.0.113.7"),
        (RANGE, ["198.51.100.9, 203.0.113.7:80", "192.0.2.1, 192.0.2.2"], "203.0.113.7"),
        (RANGE, ["192.0.2.9"], "192.0.2.9"),
        (RANGE, [" , "], "192.0.2.2"),
        (RANGE, ["203.0.113.7, nonsense"], "unknown"),
        (RANGE, ["1.1.1.1," * 50_000 + "203.0.113.7"], "203.0.113.7"),
        ({"trusted_hops": 1}, ["198.51.100.9, 203.0.113.7"], "203.0.113.7"),
        ({"trusted_hops": 2}, ["198.51.100.9, 203.0.113.7, 10.0.0.1"], "203.0.113.7"),
        ({"trusted_hops": 2}, ["198.51.100.9, 203.0.113.7, 10.0.0.1, 192.0.2.2"], "203.0.113.7"),
    ],
)
def test_x_forwarded_for_is_read_from_the_right(settings, forwarded, name):
    lines = [("x-FORWARDED-for", line) for line in forwarded]
    assert caller(settings, "192.0.2.2", lines).name == f"ip:{name}"


@pytest.mark.parametrize(
    ("settings", "value", "name"),
    [
        (VIEWER, "203.0.113.7:443", "ip:203.0.113.7"),
        (VIEWER, "203.0.113.7", "ip:203.0.113.7"),
        (VIEWER, "2001:db8:0:1:2:3:4:5:443", "ip:2001:db8::/56"),
        (VIEWER | {"ipv6_prefix": 128}, "2001:db8::5:443", "ip:2001:db8::5/128"),
        (VIEWER, "[2001:db8::5]:443", "ip:2001:db8::/56"),
        (
            RANGE | {"header": "X-Real-IP", "ipv6_prefix": 128},
            "2001:db8::5:4",
            "ip:2001:db8::5:4/128",
        ),
    ],
)
def test_a_single_address_header(settings, value, name):
    assert caller(settings, "192.0.2.2", {settings["header"]: value}).name == name


def test_the_proxy_secret_makes_any_connection_a_proxy():
    headers = {"X-Forwarded-For": "203.0.113.7, 198.51.100.5", "X-Origin-Secret": PROXY_SECRET}
    assert caller(SECRET, "198.51.100.5", headers).name == "ip:203.0.113.7"


def test_both_proxy_secrets_work_during_a_rotation(deploy, monkeypatch):
    monkeypatch.setenv("TIERLINE_PROXY_SECRET", "old new")
    limiter = deploy(addresses=SECRET)
    sent = [{"X-Forwarded-For": "198.51.100.1", "X-Origin-Secret": s} for s in ("old", "new", "ol")]
    callers = [limiter.decide(request(headers=headers)).caller for headers in sent]
    assert callers == ["ip:198.51.100.1", "ip:198.51.100.1", "ip:203.0.113.7"]


@given(st.text(), st.text() | st.ip_addresses().map(str))
def test_a_forged_header_gains_nothing(secret, forged):
    settings = RANGE | SECRET
    direct = {"X-Forwarded-For": forged, "X-Origin-Secret": secret}
    assert caller(settings, "203.0.113.7", direct).name == "ip:203.0.113.7"
    proxied = {"X-Forwarded-For": f"{forged}, 203.0.113.7"}
    assert caller(settings, "192.0.2.2", proxied).name == "ip:203.0.113.7"


def test_the_narrowest_range_gives_an_address_its_plan():
    settings = {"plans": {"198.51.0.0/16": "free", "198.51.100.0/24": "pro"}}
    addresses = ["198.51.100.9", "198.51.7.9", "203.0.113.7", "2001:db8::1"]
    assert [caller(settings, each).plan for each in addresses] == ["pro", "free", "anon", "anon"]


def test_a_missing_proxy_secret_is_pointed_out(deploy, monkeypatch, caplog):
    monkeypatch.delenv("TIERLINE_PROXY_SECRET")
    forged = request(headers={"X-Forwarded-For": "198.51.100.1", "X-Origin-Secret": ""})
    assert deploy(addresses=SECRET).decide(forged).caller == "ip:203.0.113.7"
    assert "TIERLINE_PROXY_SECRET is not" in caplog.text


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        (["for=198.51.100.9, for=203.0.113.7;proto=https", "for=192.0.2.1"], "203.0.113.7"),
        (['by=_edge; For="203.0.113.7:4711"'], "203.0.113.7"),
        (['for="[2001:db8::17]:4711", '], "2001:db8::/56"),
        (['for=203.0.113.7;host="x,for=198.51.100.9"'], "203.0.113.7"),
        ([r'host="x\",;for=198.51.100.9;";for=203.0.113.7'], "203.0.113.7"),
        (["for=198.51.100.9, proto=https"], "unknown"),
        (["for=198.51.100.9, for=_hidden"], "unknown"),
        ([" , "], "192.0.2.2"),
    ],
)
def test_forwarded_is_read_from_the_right(lines, name):
    sent = [("Forwarded", line) for line in lines]
    assert caller(FORWARDED, "192.0.2.2", sent).name == f"ip:{name}"


@given(st.lists(st.sampled_from(['"', "\\", ",", ";", "=", "for=", "198.51.100.9"])).map("".join))
def test_nothing_that_a_caller_writes_in_forwarded_hides_the_proxys_element(forged):
    sent = {"Forwarded": f'{forged}, for="203.0.113.7:80";proto=https'}
    assert caller(FORWARDED, "192.0.2.2", sent).name == "ip:203.0.113.7"


@pytest.mark.parametrize(
    ("settings", "address", "said"),
    [
        ({}, "", "ip:unknown. If there is a proxy"),
        ({}, "10.0.0.5", "such as ip:10.0.0.5"),
        ({}, "2400:cb00::1", "such as ip:2400:cb00::/56"),
        (FORWARDED, "192.0.2.2", "address in forwarded (addresses.header)"),
    ],
)
def test_a_warning_when_most_callers_are_unknown_or_a_proxy(
    deploy, caplog, settings, address, said
):
    limiter = deploy(addresses=settings)
    for each in [address, address, "203.0.113.7"] * SAMPLE:
        limiter.decide(request(address=each))
    [warning] = caplog.messages
    assert said in warning


def test_no_warning_for_health_checks_users_a_named_range_or_a_minority(deploy, caplog):
    limiter = deploy(addresses={"plans": {"10.9.0.0/16": "anon"}})
    for requests in (
        [request("/health", address="10.0.0.5")],
        [request(address="10.0.0.5", user="42")],
        [request(address="10.9.0.5")],
        [request(address="10.0.0.5"), request()],
    ):
        for each in requests * SAMPLE:
            limiter.decide(each)
    assert not caplog.messages
