"""Finding a caller, and learning why they get 429."""

import asyncio
from datetime import timedelta

import pytest
from starlette.testclient import TestClient

from tests.support.builders import moment
from tests.support.console import POLICY, Operator, statuses, words
from tests.support.stores import on_sql_too
from tierline.accounts.callback import CallbackSource
from tierline.accounts.changes import Change
from tierline.accounts.editor import Editor
from tierline.accounts.entitlements import Entitlement
from tierline.accounts.news import PaymentNews
from tierline.accounts.purchases import Purchase
from tierline.identity.callers import Account
from tierline_cli.local.admin import behind_a_secret

pytestmark = on_sql_too


def subscribe(limiter, clock, source="stripe:sub_1", **details):
    entitlement = Entitlement(clock.now, **{"prices": ("price_pro",)} | details)
    change = Change.new(clock.now, "stripe")
    Editor(limiter.core).record_event(Account("user", "42"), source, entitlement, change)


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
    made = limiter.accounts.create_key("org:acme")
    key = made.key
    page = ana.find(pasted.format(key))

    assert str(page.url) == "http://testserver/admin/caller?id=org:acme&key=" + made.id
    assert "That key is live" in words(page)
    assert key[5:-4] not in page.text


def test_a_revoked_key_finds_its_account_and_is_called_revoked(ana, limiter):
    made = limiter.accounts.create_key("user:42")
    limiter.accounts.revoke_key("user:42", made.id)
    page = ana.find(made.key)

    assert page.url.params["id"] == "user:42"
    assert f"That key was revoked or has ended, so it gets 401. Its id is {made.id}" in words(page)


def test_a_damaged_or_unknown_key_is_not_taken_for_an_id_or_repeated(ana, limiter):
    made = limiter.accounts.create_key("user:42")
    limiter.accounts.forget("user:42")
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


def test_a_quota_is_used_up_only_until_its_plan_ends(ana, limiter, clock):
    limiter.accounts.set_plan("user:42", "pro", moment(clock.now) + timedelta(hours=2), limit=1)
    statuses(limiter, 1, user="42")
    assert "It has used 1 of 1 on pro, until 2030-01-15 14:00:00" in ana.reads("user:42")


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
    assert "It outranks Stripe subscription sub_1, for pro" in ana.reads("user:42")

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


def test_a_blocked_range_is_named_as_a_cause_for_a_customer(ana, limiter):
    limiter.accounts.set_plan("user:42", "pro")
    assert "A blocked address" not in ana.reads("user:42")
    form = ana.get("/change", action="block", id="ip:203.0.113.0/24")
    assert "also those of customers who are signed in" in words(form)
    ana.change("block", "ip:203.0.113.0/24")

    assert statuses(limiter, user="42") == [429]
    page = ana.reads("user:42")
    assert "A blocked address refuses customers too" in page
    assert "not blocked" not in page.lower()


def test_a_hidden_subscription_is_found_before_anything_is_refused(ana, limiter, clock):
    limiter.accounts.set_plan("user:42", "free")
    subscribe(limiter, clock)
    assert "A plan given by hand hides another" in ana.reads("user:42")


def test_an_unlisted_price_is_found_beside_a_subscription_that_counts(ana, limiter, clock):
    subscribe(limiter, clock)
    subscribe(limiter, clock, "stripe:sub_2", prices=("price_max",))
    subscribe(limiter, clock, "stripe:sub_3")
    page = ana.reads("user:42")

    assert "sub_2 No plan lists price_max" in page
    assert page.count("No plan comes from") == 1


MONTHLY_PRO = POLICY | {
    "plans": POLICY["plans"] | {"pro": {"quota": "900/month"}},
    "routes": [{"paths": ["/api/search"]}],
}


def test_under_plan_for_no_payment_is_blamed(deploy, open_console):
    limiter = deploy(source=CallbackSource(lambda _: None), **POLICY)
    statuses(limiter, 3, user="42")
    page = open_console(limiter).reads("user:42")

    assert "Your app's plan_for gives it no paid plan That was its answer just now" in page
    assert "payment provider" not in page


def test_the_page_shows_the_plan_that_requests_go_by(deploy, open_console):
    plans = {}
    limiter = deploy(source=CallbackSource(plans.get), **MONTHLY_PRO)
    ana = open_console(limiter)
    statuses(limiter, 3, user="42")
    plans["42"] = "pro"
    for _ in range(2):
        assert "Requests still go by free" in ana.reads("user:42")
        assert statuses(limiter, user="42") == [429]

    ana.change("look-up-plan", "user:42")
    assert statuses(limiter, user="42") == [200]
    del plans["42"]
    for _ in range(2):
        page = ana.reads("user:42")
        assert ("Requests still go by pro" in page, "used up" in page) == (True, False)
        assert statuses(limiter, user="42") == [200]


def test_a_coroutine_plan_for_runs_on_the_apps_own_loop(deploy, open_console):
    loops = []

    async def plan_for(_user):
        loops.append(asyncio.get_running_loop())

    async def authorize(_request):
        loops.append(asyncio.get_running_loop())
        return "ana"

    open_console(deploy(source=CallbackSource(plan_for), **POLICY), authorize).reads("user:42")
    assert (len(loops) > 1, len(set(loops))) == (True, 1)


def test_a_plan_source_that_is_down_is_named(deploy, open_console):
    limiter = deploy(source=CallbackSource(lambda _: 1 / 0), **POLICY)
    statuses(limiter, 3, user="42")
    page = open_console(limiter).reads("user:42")
    assert "The plan source gave no answer that counts It is down" in page
    assert "just now" not in page


def test_a_console_apart_from_the_app_says_that_it_cannot_ask_plan_for(deploy):
    app = deploy(source=CallbackSource({"paid": "pro"}.get), **POLICY)
    console = behind_a_secret(deploy(**POLICY), "ana", "admin")
    ana = Operator(TestClient(console, "http://localhost"))
    statuses(app, 3, user="42")
    statuses(app, user="paid")

    assert "this console cannot ask it" in ana.reads("user:42")
    assert "This is the last known plan" in ana.reads("user:paid")


def test_labels_stand_beside_the_names_that_commands_take(deploy, open_console):
    plans = POLICY["plans"] | {"pro": POLICY["plans"]["pro"] | {"label": "Studio"}}
    limiter = deploy(**POLICY | {"plans": plans, "quotas": {"exports": {"label": "downloads"}}})
    ana = open_console(limiter)
    limiter.accounts.set_plan("user:42", "pro")

    assert "user:42 Studio (pro)" in ana.reads("user:42")
    assert "The quota downloads (exports)" in ana.reads("user:42")
    assert "Studio (pro): 5,000" in words(ana.get("/change", action="set-plan", id="user:42"))


def test_what_payments_in_test_mode_gave_is_marked(ana, limiter, clock):
    subscribe(limiter, clock)
    assert "test mode" not in ana.reads("user:42") + words(ana.get("/accounts"))
    subscribe(limiter, clock, test_mode=True, order=(2,))
    news = PaymentNews("stripe:pi_1", Account("user", "42"), "small", test_mode=True)
    Purchase(Editor(limiter.core), news, Change.new(clock.now, "stripe")).record()
    page = ana.reads("user:42")

    assert "user:42 pro, test mode" in page
    assert "Payments in test mode gave its plan and credits" in page
    assert "Credits 100 (payments in test mode gave 100)" in page
    assert "pro test mode" in words(ana.get("/accounts"))


def test_a_plan_that_the_policy_has_lost_is_named(ana, deploy):
    deploy(plans={"gold": {"quota": "9/day"}}).accounts.set_plan("user:42", "gold")
    for page in (ana.reads("user:42"), words(ana.get("/accounts"))):
        assert "The plan gold, from hand, is not in the policy" in page


def test_a_plan_by_hand_that_has_run_out_is_named(ana, clock):
    ana.change("set-plan", "user:42", plan="pro", until="2030-01-15T13:00")
    clock.advance(7200)
    assert "A plan given by hand has ended It was the plan pro, since" in ana.reads("user:42")
