"""`tierline report` in the terminal and as JSON."""

import json

import pytest

MONTHLY = {"free": {"quota": "100/month"}, "pro": {"quota": "900/month"}}

in_memory = pytest.mark.parametrize("store", ["memory"], indirect=True)


@pytest.fixture
def report(run, shared_store):
    return lambda *arguments: run("report", *arguments)


def rows(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_json_on_every_store(site_with, report, clock, store):
    site = site_with(plans={"anon": {"quota": "2/day"}})
    site.visit()
    clock.advance(86400)
    site.visit(3)
    site.visit(path="/api/leads", user="42")

    figures = json.loads(report("--json").stdout)

    plans, trend = figures.pop("plans"), figures.pop("trend")
    unknown, plain = figures.pop("unknown_days"), {"blocked": False, "moved": False}
    is_known = not store.may_serve_a_stack  # where the 429s may be in the authorizer's metrics
    assert unknown == [f"2030-01-{day:02}" for day in range(3, 13)]
    assert figures == {
        "day": "2030-01-16",
        "timezone": "UTC",
        "complete": True,
        "denied": 0 if is_known else None,
        "denied_by_reason": {} if is_known else None,
        "would_deny": 0 if is_known else None,
        "quotas": {},
        "credits": [],
        "top_addresses": [
            {"caller": "ip:203.0.113.7", "plan": "anon", "used": 2, "limit": 2} | plain
        ],
        "top_users": [{"caller": "user:42", "plan": "free", "used": 5, "limit": 200} | plain],
    }
    assert plans["anon"] == {
        "period": "day",
        "quota": 2,
        "callers": 1,
        "requests": 2,
        "used": 2,
        "at_limit": 1,
        "distribution": [0, 0, 1],
        "organisations": 0,
        "own_limits": 0,
        "blocked": 0,
        "seats": None,
        "billing_months": False,
        "as_of": clock(),
    }
    assert [day["plans"]["anon"]["used"] for day in trend] == [0, 0, 1, 2]
    assert trend[-1] == {"day": "2030-01-16", "complete": True, "plans": plans}


@pytest.mark.parametrize("store", ["dynamodb"], indirect=True)
def test_it_only_reads(site_with, run, dynamodb_url, aws):
    site_with().visit()
    aws.reset()

    assert "ip:203.0.113.7 anon the day 1 50" in rows(run("report", "--store", dynamodb_url))
    assert set(aws.calls) == {"GetItem", "Scan"}

    missing = run("report", "--store", "dynamodb://missing")
    assert (missing.exit_code, missing.stdout) == (1, "")
    assert "There is no table missing" in missing.stderr


@in_memory
def test_the_terminal_labels_monthly_quotas_and_shadow_mode(site_with, report):
    site = site_with(plans=MONTHLY, mode="shadow")
    site.visit(12, user="42")

    shown = rows(report())

    assert "free 100/month the month so far 1 12 12 0" in shown
    assert "free 0 1 0" in shown
    assert "user:42 free the month so far 12 100" in shown
    note = "Daily quotas show the day so far and monthly ones the month, as of 2030-01-15 12:00:00"
    assert f"{note} UTC." in shown
    assert any(row.startswith("Shadow mode") for row in shown)


@in_memory
def test_ids_stay_text_in_the_terminal(site_with, report):
    site = site_with()
    for user in ("[/bold] :smile:", "\x1b[2J\nx", "W" * 300):
        site.visit(user=user)

    shown = report().stdout

    assert "user:[/bold] :smile:" in shown
    assert "user:\\x1b[2J\\nx" in shown
    assert f"user:{'W' * 19}~" in shown


@in_memory
def test_a_past_day_comes_from_its_summary_and_loses_its_callers_in_time(
    site_with, report, store, clock, monkeypatch
):
    site = site_with()
    site.visit(30)
    clock.set("2030-01-16T00:05:00Z")
    site.roll_up()
    monkeypatch.setattr(store, "scan", lambda *_: iter([]))
    site_with(plans={"anon": {"quota": "500/day"}})

    for when, callers in (("2030-01-16T01:00Z", 1), ("2030-02-14T23:00Z", 1), ("2030-03-01", 0)):
        clock.set(when)
        figures = json.loads(report("--day", "2030-01-15", "--json").stdout)
        anon = figures["plans"]["anon"]
        assert (anon["used"], anon["quota"], anon["distribution"]) == (30, 50, [0, 0, 1])
        assert len(figures["top_addresses"]) == callers
    assert "Top callers are kept for 30 days." in rows(report("--day", "2030-01-15"))

    clock.set("2030-01-25T12:00Z")
    assert "2030-01-15 the day 1 30 30 0" in rows(report())


@in_memory
def test_gaps_in_a_past_day_are_named(site_with, report, clock):
    site = site_with(plans=MONTHLY)
    site.roll_up(has_time=lambda: False)
    clock.set("2030-01-25T12:00Z")
    site.roll_up()
    clock.set("2030-02-10T12:00Z")

    assert "could not finish" in report("--day", "2030-01-15").stdout
    assert json.loads(report("--day", "2030-01-15", "--json").stdout)["complete"] is False
    assert "Nothing was kept of this day for free, pro." in report("--day", "2030-01-24").stdout
    assert "never closed" in report("--day", "2030-01-25").stdout


@in_memory
def test_a_past_day_never_shows_a_months_later_use(site_with, report, clock):
    site = site_with(plans=MONTHLY)
    site.visit(user="42")
    site.roll_up()
    for later in ("2030-01-16T00:30Z", "2030-01-17T00:30Z"):
        clock.set(later)
        site.visit(5, user="42")

    with_summary, without = (rows(report("--day", f"2030-01-{day}")) for day in (15, 16))

    assert "free 100/month the month so far 1 1 1 0" in with_summary
    assert "Monthly quotas show the month so far, as of 2030-01-15 12:00:00 UTC." in with_summary
    assert "Nothing was kept of this day for free, pro." in without
    assert not any(row.startswith("free") for row in without)


@in_memory
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--day", "2030-01-16"], 2, "It is 2030-01-15 in UTC"),
        (["--day", "15/01/2030"], 2, "--day"),
        (["--day", "2030-02-30"], 2, "--day"),
        (["--day", "2030-01-01"], 1, "no figures for 2030-01-01"),
        (["--day", "0001-01-01"], 1, "no figures for 0001-01-01"),
        (["--json", "--html", "page.html"], 2, "Choose one"),
        (["--html", "."], 2, "is a directory"),
        (["--html", "no/such/folder.html"], 1, "no/such/folder.html: cannot be written"),
    ],
)
def test_mistakes_are_explained(site_with, report, arguments, status, message):
    site_with()

    result = report(*arguments)

    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
