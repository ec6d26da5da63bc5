import gzip
import json
import os
import pty
import random
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.replay.logs import Hit, log_of, nginx

VISITS = [
    *[Hit()] * 5,
    *[Hit(address="203.0.113.8")] * 3,
    *[Hit(user="ana")] * 6,
    Hit().later(days=1),
    Hit("/health", "203.0.113.9"),
]
TABLE = """\
Requests  16, of which 15 have a limit on them
Callers   4
From      2030-01-15 12:00:00 UTC
To        2030-01-16 12:00:00 UTC

                                                                 anon=40/month
                                          policy   anon=4/day   free=unlimited
Requests denied                         6  37.5%     3  18.8%         0   0.0%
Callers denied                          3  75.0%     2  50.0%         0   0.0%

Use of anon, in caller-days or months      2/day        4/day         40/month
  under 10%                             0   0.0%     0   0.0%         1  50.0%
  10 to 50%                             0   0.0%     1  33.3%         1  50.0%
  50% and more                          3 100.0%     2  66.7%         0   0.0%

Use of free, in caller-days                4/day        4/day        unlimited
  under 10%                             0   0.0%     0   0.0%         1 100.0%
  10 to 50%                             0   0.0%     0   0.0%         0   0.0%
  50% and more                          1 100.0%     1 100.0%         0   0.0%

Most denied by the policy   requests
ip:203.0.113.7                     3
user:ana                           2
ip:203.0.113.8                     1
"""


def test_the_table_puts_the_alternatives_side_by_side(run, saved):
    tries = ("--try", "anon=4/day", "--try", "anon=40/month,free=unlimited")
    result = run("replay", saved(log_of(VISITS)), *tries)
    assert result.stderr == ""
    assert result.stdout == TABLE


def test_each_try_starts_from_the_policy(replayed):
    tries = ("anon=3/day", "anon = 5 per Day", "free=6/day", "anon=0/day,free=1/month")
    figures = replayed(log_of(VISITS), *(f"--try={each}" for each in tries))
    assert (figures["denied"], figures["callers_denied"]) == (6, 3)
    assert [(each["try"], each["denied"]) for each in figures["tries"]] == [
        ({"anon": "3/day"}, 4),
        ({"anon": "5/day"}, 2),
        ({"free": "6/day"}, 4),
        ({"anon": "0/day", "free": "1/month"}, 14),
    ]


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("75/day", "Write PLAN=RATE"),
        ("anno=75/day", "anon"),
        ("anon=75/hour", '"N/day", "N/month" or "unlimited"'),
        ("anon=1,000/day", "plain digits"),
        ("anon=1/day,anon=2/day", "a --try of its own"),
    ],
)
def test_a_wrong_try_is_a_wrong_call_that_says_the_fix(text, fix, run, saved):
    result = run("replay", saved(log_of(VISITS)), "--try", text)
    assert result.exit_code == 2
    assert fix in result.stderr


def test_files_and_standard_input_are_one_log_in_any_order(run, saved, replayed):
    hits = [Hit("/api/auth").later(seconds=5 * n) for n in range(30)]
    first, second = saved(log_of(hits[::3]), "a"), saved(log_of(hits[1::3][::-1]), "b")
    piped = gzip.compress(log_of(hits[2::3]).encode())
    result = run("replay", second, "-", first, second, "--json", input=piped)
    assert json.loads(result.stdout) == replayed(log_of(hits))
    assert json.loads(result.stdout)["reasons"] == {"quota": 0, "burst": 0, "rate": 4}


@pytest.mark.parametrize("late_by", [50, 6000])
def test_a_long_log_is_put_in_order_however_late_its_lines_are(late_by, replayed):
    rng = random.Random(late_by)
    paths = rng.choices(["/api/auth", "/api/search"], k=6000)
    hits = [Hit(path, f"192.0.2.{n % 3}").later(seconds=n) for n, path in enumerate(paths)]
    as_logged = sorted(hits, key=lambda hit: hit.at.timestamp() + rng.uniform(0, late_by))
    assert replayed(log_of(as_logged)) == replayed(log_of(hits))


def test_with_no_log_named_standard_input_is_read(run):
    assert json.loads(run("replay", "--json", input=log_of(VISITS)).stdout)["requests"] == 16


def test_a_returning_caller_is_recognised_among_very_many_strangers(replayed):
    strangers = [Hit(address=f"11.0.{n >> 8}.{n & 255}") for n in range(12_000)]
    figures = replayed(log_of([Hit(), *strangers, Hit(), Hit()]))
    assert (figures["callers"], figures["denied"]) == (12_001, 1)


def crowd(address_of):
    return [Hit(address=address_of(n), forwarded=f"203.0.113.{n}") for n in range(200)]


@pytest.mark.parametrize(
    ("hits", "doubt"),
    [
        (crowd(lambda n: f"10.0.{n}.1"), "private or proxy addresses, such as ip:10.0."),
        (crowd(lambda n: f"162.158.{n}.1"), "private or proxy addresses"),
        (crowd(lambda n: "::1"), "private or proxy addresses"),
        (crowd(lambda n: f"198.51.100.{n % 2}"), "100% of anonymous requests come from ip:198.51."),
        (crowd(lambda n: f"host{n}.example.com"), "no readable address"),
        ([Hit("/v2/search")], "No request is to a route with a limit"),
    ],
)
def test_figures_that_would_mislead_come_with_a_warning(hits, doubt, run, saved):
    result = run("replay", saved(log_of(hits, nginx)), "--json")
    assert doubt in result.stderr
    assert [doubt in warning for warning in json.loads(result.stdout)["warnings"]] == [True]


def test_a_trusted_proxy_that_names_its_visitors_needs_no_warning(policy_file, replayed):
    policy_file(addresses={"trusted_proxies": ["10.0.0.0/8"]})
    figures = replayed(log_of(crowd(lambda n: "10.0.0.1"), nginx))
    assert (figures["callers"], figures["warnings"]) == (200, [])


def test_trying_a_plan_that_nobody_is_on_is_pointed_out(replayed):
    (warning,) = replayed(log_of(VISITS), "--try", "pro=1/day")["warnings"]
    assert "Nobody in the log is on pro" in warning


def test_401s_are_not_denials_and_a_log_without_users_is_pointed_out(policy_file, replayed):
    policy_file(tokens={"required": True})
    figures = replayed(log_of([Hit()] * 3))
    assert (figures["unauthorized"], figures["denied"]) == (3, 0)
    assert "names no user" in figures["warnings"][0]


def test_a_terminal_sees_progress_while_the_json_stays_clean(saved):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", "from tierline_cli.main import main; main()", "replay"]
    with subprocess.Popen(
        [*command, saved(log_of(VISITS)), "--json"],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "120"},
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert json.load(process.stdout)["requests"] == 16
    assert b"100%" in shown
    assert b"Replaying 16 requests" in shown


def test_it_warns_of_what_a_log_cannot_tell(replayed, policy_file):
    policy_file(routes=[{"paths": ["/api"], "settle": True, "rate": "1/hour", "by": "user"}])
    costs, members = replayed(log_of([Hit(user="org:acme")] * 2))["warnings"]
    assert "no true costs" in costs
    assert "members are one caller" in members
