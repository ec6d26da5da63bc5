"""`history`, `statement`, `accounts` and `/tierline/history`, as people see them."""

import csv
import io
import json

import pytest

from tests.support.builders import bearer, request
from tierline import Limiter
from tierline.customer.account import AccountRoutes
from tierline.customer.calls import Call


@pytest.fixture
def limiter(books_file, clock):
    limiter = Limiter.from_file(books_file(), clock=clock)
    limiter.accounts.add_credits("org:acme", 5000)
    limiter.spend("org:acme", 1200, name="reports")
    limiter.decide(request(headers={"Authorization": bearer("ana\x1b[2J", org="acme")}))
    return limiter


def test_the_tables_read_well_and_say_what_is_missing(limiter, run, clock):
    result = run("history", "org:acme")
    assert result.stdout.splitlines() == [
        "Day         Route    User        Requests  Units",
        "2030-01-15  reports                     1  1,200",
        "2030-01-15  search   ana\\x1b[2J         1      1",
        "In all                                  2  1,201",
    ]
    assert "begins during 2030-01-15" in result.stderr
    assert run("history", "org:acme", "--from", "2030-01-16").exit_code == 2
    result = run("statement", "--month", "2030-01")
    assert result.stdout.splitlines()[1].split() == ["org:acme", "2", "1,201", "1,101"]
    assert "has not ended" in result.stderr
    assert run("accounts").stdout.splitlines()[1].split()[-3:] == ["100", "100", "3,899"]

    clock.set("2030-02-02T02:59:00Z")
    assert "settlements can still" in run("statement", "--month", "2030-01").stderr
    clock.advance(60)
    assert "still" not in run("statement", "--month", "2030-01").stderr
    result = run("history", "org:acme", "--from", "2030-01-16")
    assert (result.stdout, result.stderr) == (
        "org:acme has no use on record from 2030-01-16 to 2030-02-02.\n",
        "",
    )


@pytest.mark.parametrize("name", ["=1+1", " @x", "+1", "-1", "\t=1", 'a;"=1', "a\n=1", "\uff1d1"])
def test_no_text_runs_as_a_formula(limiter, run, name):
    limiter.spend("user:7", 1, name=name)
    printed = run("history", "user:7", "--csv").stdout_bytes
    assert printed.startswith(b"\xef\xbb\xbfday,route,quota,user,key_id,requests,units\r\n")
    (row,) = csv.DictReader(io.StringIO(printed.decode("utf-8-sig"), newline=""))
    assert (row["route"].replace("'", ""), row["quota"], row["units"]) == (name, "", "1")
    for separator in ",;":
        lines = csv.reader(io.StringIO(printed.decode(), newline=""), delimiter=separator)
        assert not any(cell.strip()[:1] in list("=+-@\uff1d") for line in lines for cell in line)


def test_only_accounts_works_without_history(policy_file, sqlite_url, run):
    policy_file()
    for command in (["history", "user:1"], ["statement", "--month", "2030-01"]):
        result = run(*command, "--store", sqlite_url)
        assert (result.exit_code, "[history]" in result.stderr) == (2, True)
    assert json.loads(run("accounts", "--json", "--store", sqlite_url).stdout) == {"accounts": []}


def test_forget_says_when_it_found_nothing(limiter, run):
    assert "Nothing was found" in run("forget", "org:Acme", "--yes").stdout
    assert json.loads(run("forget", "org:acme", "--yes", "--json").stdout)["found"] is True


def test_a_customer_sees_what_is_theirs(limiter):
    def get(headers, **query):
        call = Call(request("/tierline/history", headers=headers), query, b"")
        return AccountRoutes(limiter).find("history").answer(call)

    callers = [
        {"Authorization": bearer("boss", org="acme", role="admin")},
        {"Authorization": bearer("member", org="acme")},
        {"X-API-Key": limiter.accounts.create_key("org:acme").key},
        {"X-API-Key": limiter.accounts.create_key("user:member").key},
        {"Authorization": bearer("member")},
    ]
    for headers in callers[1:]:
        limiter.decide(request(headers=headers))
    assert [len(json.loads(get(each).body)["rows"]) for each in callers] == [4, 1, 1, 1, 2]
    as_csv = get(callers[1], format="csv", to="2030-01-15")
    assert as_csv.body.endswith('2030-01-15","search","","member","",1,1\r\n')
    assert "history-2029-12-17-to-2030-01-15.csv" in as_csv.headers["Content-Disposition"]
    wrong = [{"from": "never"}, {"from": "2020-01-01"}, {"format": "xml"}, {"to": "2030-13-01"}]
    assert [get(callers[0], **query).status for query in wrong] == [400] * 4
    assert get({}).status == 401
