"""Plans with periods of their own, billing months and named quotas."""

from itertools import cycle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import Clock, request
from tierline import StoreError
from tierline.accounts.changes import Change
from tierline.accounts.editor import Editor
from tierline.accounts.entitlements import Entitlement
from tierline.accounts.sources import PlanSource
from tierline.identity.callers import Account
from tierline.policy.periods import billing_month

MIXED = {"free": {"quota": "2/day"}, "pro": {"quota": "9/month", "renews": "billing"}}
EXPORTS = {
    "plans": {"pro": {"quotas": {"exports": "2/month"}, "burst": "3/minute"}},
    "routes": [{"paths": ["/api/search"]}, {"paths": ["/api/export"], "quota": "exports"}],
}


def subscribe(limiter, clock, **fields):
    entitlement = Entitlement(clock.now, "pro", order=(clock.now,), **fields)
    Editor(limiter.core).record_event(
        Account("user", "42"), "standard", entitlement, Change.new(clock.now, "t")
    )


@given(st.integers(1_600_000_000, 2_000_000_000), st.integers(1_600_000_000, 2_000_000_000))
def test_billing_months_leave_no_gap_and_one_starts_at_the_anchor(anchor, now):
    month = billing_month(anchor * 1000, now * 1000)
    assert month.start <= now * 1000 < month.end == billing_month(anchor * 1000, month.end).start
    assert billing_month(anchor * 1000, anchor * 1000).start == anchor * 1000


def test_each_period_has_a_count_of_its_own(deploy):
    one, two = deploy(plans=MIXED), deploy(plans=MIXED)
    instances = cycle([one, two])

    def left():
        return [next(instances).decide(request(user="42")).remaining for _ in range(2)]

    assert left() == [1, 0]
    one.accounts.set_plan("user:42", "pro")
    assert left() == [8, 7]
    one.accounts.clear_plan("user:42")
    assert not two.decide(request(user="42")).allowed
    one.accounts.set_plan("user:42", "pro")
    assert left() == [6, 5]


def test_a_month_starts_on_the_billing_date_with_no_event(watched, clock):
    limiter, store = watched(plans=MIXED)
    subscribe(limiter, clock, anchor=Clock("2029-12-31T09:30Z").now)
    for when, reset, remaining in [
        ("2030-01-31T09:29:59Z", "2030-01-31T09:30Z", 7),
        ("2030-01-31T09:30:00Z", "2030-02-28T09:30Z", 7),
        ("2030-02-01T12:00:00Z", "2030-02-28T09:30Z", 5),
        ("2030-02-28T09:30:00Z", "2030-03-31T09:30Z", 7),
    ]:
        clock.set(when)
        assert limiter.decide(request(user="42")).reset == Clock(reset)()
        assert store.during(lambda: limiter.decide(request(user="42"))) == ["write"]
        assert limiter.accounts.usage("user:42").remaining == remaining


def test_a_plan_by_hand_keeps_its_billing_date_while_it_lasts(deploy, clock):
    limiter = deploy(plans=MIXED)
    for _ in range(2):
        limiter.accounts.set_plan("user:42", "pro")
        assert limiter.decide(request(user="42")).reset == Clock("2030-02-15T12:00Z")()
        clock.advance(86400)


def test_a_new_anchor_reaches_an_instance_though_its_first_delivery_failed(deploy, watched, clock):
    serving, (webhook, store) = deploy(plans=MIXED), watched(plans=MIXED)
    subscribe(webhook, clock, anchor=clock.now - 86_400_000)
    assert serving.decide(request(user="42")).remaining == 8
    clock.advance(1)
    store.fail_from(3, StoreError)  # just after the record has been stored
    with pytest.raises(StoreError):
        subscribe(webhook, clock, anchor=clock.now)
    store.mend()
    subscribe(webhook, clock, anchor=clock.now)
    assert serving.decide(request(user="42")).remaining == 8


def test_a_new_instance_does_not_ask_the_source_again(deploy):
    asked = []
    source = PlanSource("plan_for", lambda user, _: asked.append(user) or "pro")
    assert deploy(plans=MIXED, source=source).decide(request(user="42")).remaining == 8
    asked.clear()
    assert deploy(plans=MIXED, source=source).decide(request(user="42")).remaining == 7
    assert asked == []


def test_a_policy_that_starts_to_sell_by_the_seat_applies_at_once(deploy, clock):
    subscribe(before := deploy(), clock, seats={"": 3})
    assert before.decide(request(user="42")).limit == 5000
    assert deploy(plans={"pro": {"per_seat": True}}).decide(request(user="42")).limit == 15_000


def test_a_named_quota_is_counted_apart_and_so_is_its_burst(watched):
    limiter, store = watched(**EXPORTS)
    export = request("/api/export", user="42")
    assert [
        (d.quota, d.limit, d.reason) for d in map(limiter.decide, [export, request("/api/export")])
    ] == [("exports", 0, "quota")] * 2
    limiter.accounts.set_plan("user:42", "pro", limit=50)
    assert [limiter.decide(request(user="42")).remaining for _ in range(3)] == [49, 48, 47]
    assert limiter.decide(export).remaining == 1
    assert store.during(lambda: limiter.decide(export)) == ["write"]
    assert limiter.decide(export).reason == "quota"
    limiter.accounts.grant("user:42", 5, quota="exports")
    assert [limiter.decide(export).reason for _ in range(2)] == [None, "burst"]
    assert limiter.accounts.usage("user:42").quotas["exports"].remaining == 4


@pytest.mark.parametrize(("mode", "status"), [("enforce", 429), ("shadow", 200)])
@pytest.mark.parametrize("path", ["/api/export/../search", "/api/search/" + "x" * 5000])
def test_a_path_that_two_quotas_could_pay_for_is_refused(watched, path, mode, status):
    limiter, store = watched(**EXPORTS, mode=mode)
    decision = limiter.decide(request(path))
    assert (decision.status, decision.reason, decision.retry_after) == (status, "path", 86400)
    assert store.calls == []
