"""`pack`, and what `usage` and `check` say of packs, labels and plans that are not for sale."""

import json

import pytest

OLD = {"label": "Pro", "for_sale": False, "per_seat": True, "quotas": {"exports": "5/day"}}
POLICY = {
    "plans": {"pro": OLD},
    "quotas": {"exports": {"label": "PDF exports"}},
    "packs": {"month": {"plan": "pro", "days": 30}},
}


@pytest.fixture(autouse=True)
def _deployment(policy_file, sqlite, sqlite_url, monkeypatch):
    policy_file(**POLICY)
    monkeypatch.setenv("TIERLINE_STORE", sqlite_url)


def test_a_pack_is_added_once_and_returned(run):
    adding = ("pack", "add", "user:42", "month", "--id", "pix-1", "--quantity", 2)
    first, again = run(*adding), run(*adding)
    for text in (
        "pro (shown as Pro), not for sale",
        "packs of time on pro, since 2030-01-15 12:00:00 UTC, until 2030-03-16 12:00:00 UTC",
        "exports (shown as PDF exports)",
        "added 60 days of pro (pix-1)",
    ):
        assert text in first.stdout
    assert (first.stderr, "nothing was added" in again.stderr) == ("", True)
    assert run("pack", "add", "user:43", "month", "--id", "pix-1").exit_code == 2
    returns = [json.loads(run("pack", "return", "pix-1", "--json").stdout) for _ in "ab"]
    assert returns == [{"id": "pix-1", "changed": changed} for changed in (True, False)]
    assert json.loads(run("usage", "user:42", "--json").stdout)["plan"] == "free"


def test_seats_are_given_by_hand(run):
    given = run("plan", "set", "org:acme", "pro", "--seats", 3, "--json")
    assert json.loads(given.stdout)["limit"] == 15_000


def test_check_says_what_they_mean(run, policy_file):
    printed = run("check").stdout
    for text in ("pages call it Pro", "not for sale", "call exports PDF", "gives 30 days of pro"):
        assert text in printed
    policy_file(**POLICY, plan_source={"kind": "http", "url": "https://127.0.0.1:1/{user}"})
    meaning = json.loads(run("check", "--json").stdout)
    assert (meaning["packs"]["month"]["days"], meaning["plans"]["pro"]["for_sale"]) == (30, False)
    assert any("packs.month sells time" in each for each in meaning["warnings"])


def test_returning_an_id_that_bought_nothing_says_so(run):
    run("pack", "add", "user:42", "month", "--id", "pix-1")
    assert "No account has a pack" in run("pack", "return", "pix-l").stdout
    assert "is returned" in run("pack", "return", "pix-1").stdout
