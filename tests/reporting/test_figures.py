"""What a day's counters add up to."""

from functools import reduce

from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import make_policy, request
from tierline.counting.counter import Counter
from tierline.reporting.figures import TOP, PlanFigures, TopCaller
from tierline.reporting.totals import Totals, joined


def test_each_plan_has_its_callers_requests_units_and_spread(site_with, clock):
    site = site_with(plans={"anon": {"quota": "20/day"}})
    site.visit(3, address="203.0.113.9")
    clock.advance(86400)
    for host, times in enumerate([1, 2, 9, 10, 22], start=1):
        site.visit(times, address=f"203.0.113.{host}")
    site.visit(path="/api/auth", address="203.0.113.6")
    site.visit(3, user="42")
    site.visit(path="/api/leads", user="42")

    today = site.today()

    assert today.plans == {
        "anon": PlanFigures("day", 20, 5, 42, 42, at_limit=1, distribution=(1, 2, 2)),
        "free": PlanFigures("day", 200, 1, 4, 8, at_limit=0, distribution=(1, 0, 0)),
        "pro": PlanFigures("day", 5000),
    }
    assert [top.used for top in today.top_addresses] == [20, 10, 9, 2, 1]
    assert today.top_addresses[0].caller == "ip:203.0.113.5"
    assert today.top_users == (TopCaller("user:42", "free", 8, 200),)


def test_a_counter_with_no_allowed_request_is_no_caller(site_with, clock):
    site = site_with(plans={"anon": {"quota": "0/day"}})
    site.visit()
    site.accounts.grant("user:granted", 5)
    site.accounts.set_plan("user:paid", "pro")
    site.limiter.refund(site.limiter.decide(request(user="refunded")))

    today = site.today()

    assert [plan.callers for plan in today.plans.values()] == [0, 0, 0]
    assert today.top_addresses == today.top_users == ()


def test_a_limit_includes_grants_and_an_unlimited_plan_has_none(site_with, clock):
    site = site_with(plans={"free": {"quota": "2/day"}, "pro": {"quota": "unlimited"}})
    site.accounts.set_plan("user:big", "pro")
    site.accounts.grant("user:topped up", 8)
    for user in ("big", "topped up", "plain"):
        site.visit(2, user=user)

    plans = site.today().plans

    assert plans["free"] == PlanFigures("day", 2, 2, 4, 4, at_limit=1, distribution=(0, 1, 1))
    assert plans["pro"] == PlanFigures("day", None, 1, 2, 2, at_limit=0, distribution=(1, 0, 0))


def test_a_plan_that_the_policy_has_lost_counts_as_the_default(site_with, clock):
    before = site_with(
        plans={"gold": {"quota": "900/day"}}, addresses={"plans": {"203.0.113.0/24": "gold"}}
    )
    before.accounts.set_plan("user:42", "gold")
    before.visit(2, user="42")
    before.visit(3)

    plans = site_with().today().plans

    assert {name: plan.used for name, plan in plans.items()} == {"anon": 3, "free": 2, "pro": 0}


def test_monthly_plans_show_the_month_beside_a_daily_one(site_with, clock):
    site = site_with(
        plans={"free": {"quota": "100/month"}, "pro": {"quota": "900/month"}},
        addresses={"plans": {"198.51.100.0/24": "pro"}},
    )
    for moment in ("2029-12-31T12:00Z", "2030-01-02T12:00Z", "2030-01-15T12:00Z"):
        clock.set(moment)
        site.visit(3)
        site.visit(5, user="42")
        site.visit(2, address="198.51.100.1")

    today = site.today()

    assert {name: (plan.period, plan.used) for name, plan in today.plans.items()} == {
        "anon": ("day", 3),
        "free": ("month", 10),
        "pro": ("month", 4),
    }
    assert today.top_addresses == (
        TopCaller("ip:198.51.100.1", "pro", 4, 900),
        TopCaller("ip:203.0.113.7", "anon", 3, 50),
    )


def test_a_change_of_period_counts_nobody_twice(site_with, clock):
    daily = site_with()
    daily.visit(4, user="42")
    daily.roll_up()
    clock.advance(60)
    monthly = site_with(
        plans={name: {"quota": "900/month"} for name in ("anon", "free", "pro")},
    )
    monthly.visit(user="42")

    today = monthly.today()

    assert today.plans["free"] == PlanFigures("month", 900, 1, 1, 1, 0, (1, 0, 0))
    assert today.top_users == (TopCaller("user:42", "free", 1, 900),)


@given(st.lists(st.tuples(st.integers(1, 60), st.integers(0, 3), st.integers(0, 2)), max_size=40))
def test_the_figures_do_not_depend_on_how_counters_fall_into_segments_and_pages(callers):
    totals = Totals(make_policy())
    segments = [totals.empty("day", now=0)] * 4
    for page in range(3):
        for segment in range(4):
            counters = [
                (None, f"ip:{number:02}", Counter(used, 1, plan="anon"))
                for number, (used, *place) in enumerate(callers)
                if place == [segment, page]
            ]
            segments[segment] = joined(segments[segment], totals.of("day", counters, now=0))

    reading = reduce(joined, segments)

    uses = [used for used, *_ in callers]
    spread = tuple(sum(a <= u < b for u in uses) for a, b in [(0, 5), (5, 25), (25, 99)])
    at_limit = sum(used >= 50 for used in uses)
    figures = PlanFigures("day", 50, len(uses), len(uses), sum(uses), at_limit, spread)
    assert reading.plans["anon"] == figures
    ranked = sorted(range(len(uses)), key=lambda number: -uses[number])[:TOP]
    assert [top.caller for top in reading.top_addresses] == [f"ip:{n:02}" for n in ranked]
