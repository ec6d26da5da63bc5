"""Keys that the owner names, and users who are not what they seem."""

import json

import pytest

from tests.replay import logs
from tests.replay.logs import Hit, log_of

OWN_LINE = json.dumps(
    {
        "at": "2030-01-15T12:00:00Z",
        "ip": "10.9.9.9",
        "path": "/health",
        "peer": {"v4": "10.0.0.1", "v6": "2001:db8::1", "via": "192.0.2.1"},
        "http.verb": "GET",
        "http.target": "/api/search?q=a",
        "account": {"id": 42},
    }
)
NAMES = ["time=at", "address=peer.v4", "method=http.verb", "path=http.target"]


def naming(*fields):
    return [f"--field={field}" for field in (*NAMES, *fields)]


@pytest.mark.parametrize(
    ("fields", "caller"),
    [
        ([], "ip:10.0.0.1"),
        (["forwarded=peer.via"], "ip:192.0.2.1"),
        (["user=account.id"], "user:42"),
    ],
)
def test_named_keys_replace_the_usual_ones(fields, caller, policy_file, replayed):
    nothing = {"quota": "0/day"}
    policy_file(plans={"anon": nothing, "free": nothing}, addresses={"trusted_hops": 1})
    figures = replayed(OWN_LINE, *naming(*fields))
    assert figures["top_denied"] == [{"caller": caller, "denied": 1}]
    assert not any("--field" in warning for warning in figures["warnings"])


def test_a_named_key_that_no_line_has_is_pointed_out(replayed):
    assert "--field user=acount.id" in replayed(OWN_LINE, *naming("user=acount.id"))["warnings"][0]


@pytest.mark.parametrize("field", ["ip=peer", "time=", "user"])
def test_a_wrong_field_is_a_wrong_call(field, run, saved):
    result = run("replay", saved(OWN_LINE), "--field", field)
    assert result.exit_code == 2
    assert "one of time, address" in result.stderr


@pytest.mark.parametrize("format", [logs.combined, logs.api_gateway])
@pytest.mark.parametrize(
    ("user", "address", "count", "is_doubted"),
    [
        ("Anonymous", "203.0.113.{}", 3, True),
        ("shared-login", "203.0.113.{}", 30, True),
        ("ana", "203.0.113.{}", 5, False),
        ("ana", "2001:db8::{}", 30, False),
        ("-", "203.0.113.{}", 30, False),
    ],
)
def test_one_user_at_many_addresses_is_doubted(format, user, address, count, is_doubted, replayed):
    log = log_of([Hit(user=user, address=address.format(n)) for n in range(count)], format)
    warnings = replayed(log)["warnings"]
    assert [f"user:{user} comes from {count}" in each for each in warnings] == [True] * is_doubted


@pytest.mark.parametrize("format", [logs.combined, logs.api_gateway])
def test_users_can_be_ignored(format, replayed):
    log = log_of([Hit(user="anonymous", address=f"203.0.113.{n}") for n in range(3)], format)
    figures = replayed(log, "--field", "user=")
    assert (figures["callers"], figures["warnings"]) == (3, [])
