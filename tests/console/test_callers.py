"""Finding a caller, and learning why they get 429."""

import pytest

from tests.support.console import POLICY, statuses, words
from tierline.accounts.changes import Change
from tierline.accounts.editor import Editor
from tierline.accounts.entitlements import Entitlement
from tierline.identity.callers import Account


def subscribe(limiter, clock, **details):
    entitlement = Entitlement(clock.now, **{"prices": ("price_pro",)} | details)
    change = Change.new(clock.now, "stripe")
    Editor(limiter.core).record_event(Account("user", "42"), "stripe:sub_1", entitlement, change)


@pytest.mark.parametrize(
    ("typed", "caller"),
    [
        (" 42 ", "user:42"),
        ("user:acme_1", "user:acme_1"),
        ("auth0|ana@example.com", "user:auth0|ana@example.com"),
        ("user_2NNEqL2nrIRdJ194ndJqAHwEfxC", "user:user_2NNEqL2nrIRdJ194ndJqAHwEfxC"),
        ("known-org", "org:known-org"),
        ("203.0.113.7", "ip:203.0.113.7"),
        ("2001:db8::1", "ip:2001:db8::/56"),
        ("203.0.113.9/24", "ip:203.0.113.0/24"),
        ("ip:unknown", "ip:unknown"),
    ],
)
def test_a_caller_is_found_by_id_or_address(ana, limiter, typed, caller):
    limiter.accounts.set_plan("org:known-org", "pro")
    page = ana.find(typed)
    assert (page.status_code, page.url.params["id"]) == (200, caller)


@pytest.mark.parametrize("pasted", ["{}", "Authorization: Bearer {}", "user:{}"])
def test_a_key_finds_its_account_and_lands_in_no_url(ana, limiter, pasted):
    key = limiter.accounts.create_key("org:acme").key
    page = ana.find(pasted.format(key))

    assert str(page.url) == "http://testserver/admin/caller?id=org:acme"
    assert key[5:-4] not in page.text


def test_a_damaged_or_revoked_key_is_not_taken_for_an_id_or_repeated(ana, limiter):
    made = limiter.accounts.create_key("user:42")
    limiter.accounts.revoke_key("user:42", made.id)
    for typed, status in ((made.key, 404), (made.key[:-9], 400), (made.key[1:], 400)):
        page = ana.find(typed)
        assert (page.status_code, page.url.path) == (status, "/admin/find")
        assert made.key[6:20] not in page.text


def test_a_wrong_search_says_why_and_keeps_the_text(ana):
    page = ana.find("ip:203.0.113")
    assert page.status_code == 400
    assert "is no address or range" in words(page)
    assert 'value="ip:203.0.113"' in page.text


def test_a_wrong_link_is_explained(ana):
    assert "'42' is not a caller" in words(ana.get("/caller", id="42"))
    assert ana.get("/change", action="drop", id="user:42").status_code == 404


def test_a_stranger_is_told_from_a_caller_in_good_standing(ana, limiter):
    assert "Nothing is on record" in ana.reads("user:42")
    statuses(limiter, user="42")
    assert "Its plan has no exports, so those routes answer 429" in ana.reads("user:42")
    limiter.accounts.set_plan("user:42", "pro")
    assert "can still come from the plan's burst of 60/minute" in ana.reads("user:42")


def test_a_429_that_left_no_trace_on_the_user_is_explained(ana, limiter):
    assert statuses(limiter, path="/api/export", user="42") == [429]
    page = ana.reads("user:42")
    assert "Nothing is on record" in page
    assert "Its plan has no exports" in page
    assert "this user is counted as the organisation" in page


def test_a_payment_that_never_arrived(ana, limiter):
    statuses(limiter, 3, user="42")
    page = ana.reads("user:42")
    assert "The quota is used up It has used 3 of 3 on free" in page
    assert "No payment for a plan is on record" in page


@pytest.mark.parametrize(
    ("details", "why"),
    [
        ({"prices": ("price_new",)}, "No plan lists price_new"),
        ({"prices": (), "status": "unpaid"}, "Its status is unpaid"),
    ],
)
def test_a_subscription_that_gives_no_plan(ana, limiter, clock, details, why):
    subscribe(limiter, clock, **details)
    assert f"No plan comes from Stripe subscription sub_1 {why}" in ana.reads("user:42")


def test_a_plan_by_hand_that_hides_a_payment_is_found_and_mended(ana, limiter, clock):
    limiter.accounts.set_plan("user:42", "free")
    subscribe(limiter, clock)
    assert statuses(limiter, 4, user="42")[-1] == 429
    assert "sub_1 A plan given by hand outranks it" in ana.reads("user:42")

    ana.change("clear-plan", "user:42")
    assert statuses(limiter, user="42") == [200]
    assert "Why Stripe subscription sub_1" in ana.reads("user:42")


def test_credits_and_dear_routes_are_reckoned_with(deploy, open_console):
    limiter = deploy(**POLICY | {"routes": [{"paths": ["/api/search"], "cost": 2}]})
    ana = open_console(limiter)
    assert statuses(limiter, 2, user="42") == [200, 429]
    assert "The quota has 1 left, and a route costs 2" in ana.reads("user:42")

    limiter.accounts.add_credits("user:42", 1)
    assert "Its next request can be paid for" in ana.reads("user:42")


def test_a_named_quota_that_is_used_up(ana, limiter):
    limiter.accounts.set_plan("user:42", "pro")
    statuses(limiter, 20, "/api/export", user="42")
    assert "The quota exports is used up" in ana.reads("user:42")


def test_an_address_at_its_limit_points_to_the_token(ana, limiter):
    statuses(limiter, 2)
    assert "without a valid token or key" in ana.reads("ip:203.0.113.7")


def test_recent_days_are_those_that_are_still_kept(ana, limiter, clock):
    for requests in (3, 2, 0, 3, 1):
        clock.advance(86400)
        statuses(limiter, requests, user="42")
    days = "Today 1 1 Sat 19 Jan 3 3 Fri 18 Jan 0 0 Thu 17 Jan 2 2 Allowed"
    assert days in ana.reads("user:42")


def test_recent_use_follows_a_move_to_a_billing_month(deploy, open_console):
    limiter = deploy(plans={"team": {"quota": "900/month", "renews": "billing"}})
    statuses(limiter, 2, user="42")
    limiter.accounts.set_plan("user:42", "team")
    statuses(limiter, 1, user="42")
    assert "15 Jan to 15 Feb 1 1 Today 2 2" in open_console(limiter).reads("user:42")
