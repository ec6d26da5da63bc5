"""What the account page says in each standing. tests/browser drives it."""

import re
from datetime import timedelta

import pytest

from tests.support.builders import bearer, moment, request
from tests.support.deliveries import signed, stripe_event
from tierline.accounts.callback import CallbackSource
from tierline.errors import CallerTooFast
from tierline.pages import limit_page
from tierline.payments.delivery import Delivery
from tierline.payments.receiver import Receiver
from tierline.request import Headers

ANA = bearer("ana")
SMALL = {"plans": {"free": {"quota": "5/day"}}, "packs": {"small": {"units": 100}}}


def shown(site, status=200, **headers):
    answer = site.call("GET", "account", **headers)
    assert (answer.status, answer.headers["Content-Type"]) == (status, "text/html; charset=utf-8")
    main = re.search("<main.*</main>", answer.body, re.DOTALL)[0]
    return " ".join(re.sub("<[^>]*>", " ", main).split())


@pytest.mark.parametrize(
    ("used", "credits", "says"),
    [
        (3, 0, "Requests 3 of 5 used Left 2 Renews 2030-01-16 00:00 UTC"),
        (4, 0, "Running low 4 of 5"),
        (5, 0, "Used up 5 of 5"),
        (6, 10, "Using credits 5 of 5 used Left 0"),
        (6, 10, "9 requests in credit"),
        (0, -7, "7 requests owed"),
    ],
)
def test_a_quotas_state_is_said_in_words(serve, used, credits, says):
    site = serve(**SMALL)
    change = site.accounts.add_credits if credits >= 0 else site.accounts.remove_credits
    change("user:ana", abs(credits))
    for _ in range(used):
        site.limiter.decide(request(user="ana"))

    assert says in shown(site, Authorization=ANA)


def test_an_unlimited_plan_given_by_hand_has_no_price_and_no_packs(serve, clock):
    plans = {"max": {"quota": "unlimited", "price": "$99"}}
    site = serve(plans=plans, packs=SMALL["packs"], unit="tokens")
    site.accounts.set_plan("user:ana", "max", moment(clock.now) + timedelta(days=10))
    text = shown(site, Authorization=ANA)

    assert "Your plan Max Ends 2030-01-25 Your plan was set up for you" in text
    assert "Usage Tokens No limit 0 used" in text
    assert "Buy" not in text


@pytest.mark.parametrize(("checkout_url", "is_offered"), [("/pay", True), ("", False)])
def test_the_next_plans_terms_go_with_its_button(serve, checkout_url, is_offered):
    site = serve(plans={"pro": {"price": "$29"}}, checkout_url=checkout_url)
    text = shown(site, Authorization=ANA)

    assert ("Upgrade to Pro" in text, "$29" in text) == (is_offered, is_offered)


def test_a_full_account_is_told_how_to_make_room(serve):
    site = serve()
    for _ in range(25):
        site.accounts.create_key("user:ana")
    text = shown(site, Authorization=ANA)

    assert ("Revoke one to create another" in text, "Create key" in text) == (True, False)


def test_a_key_shows_the_use_but_not_the_keys(serve):
    site = serve()
    text = shown(site, X_API_Key=site.accounts.create_key("user:ana", "robot").key)

    assert ("0 of 200 used" in text, "robot" in text) == (True, False)
    assert "Sign in" in shown(site, 401, X_API_Key="acme_mistyped")


def test_a_429_for_load_is_not_called_a_suspension(serve, memory, monkeypatch):
    def too_fast(*_):
        raise CallerTooFast("one key is read too often")

    site = serve()
    key = site.accounts.create_key("user:ana").key
    monkeypatch.setattr(memory, "load", too_fast)

    assert shown(site, 429, X_API_Key=key).startswith("Your account could not be loaded")


def test_a_blocked_address_gets_a_page(serve):
    site = serve(addresses={"blocks": True})
    site.accounts.block("ip:203.0.113.7")

    assert shown(site, 429, Accept_Language="pt-BR").startswith("Seu acesso está suspenso")


@pytest.mark.parametrize(
    ("costs", "credits", "says"),
    [
        ([7], 0, "Too little left 7 of 13 used Requests are refused: the smallest takes 7"),
        ([7, 1], 0, "Some requests are refused: the largest takes 7, and you have 6."),
        ([7], 1, "Using credits 7 of 13 used Left 6"),
    ],
)
def test_what_is_left_is_held_against_what_a_request_takes(serve, costs, credits, says):
    routes = [{"paths": [f"/api/{cost}"], "cost": cost} for cost in costs]
    site = serve(plans={"free": {"quota": "13/day"}}, routes=routes)
    site.accounts.add_credits("user:ana", credits)
    site.limiter.decide(request("/api/7", user="ana"))

    assert says in shown(site, Authorization=ANA)
    assert site.limiter.decide(request("/api/7", user="ana")).allowed == bool(credits)


@pytest.mark.parametrize(
    ("claims", "says"),
    [
        ({"name": " ", "email": "a@b.example"}, "You are signed in as a@b.example."),
        ({"name": ["x"]}, "You are signed in. Account ID"),
        ({"name": "A\ud800"}, "as A\\ud800."),
        ({"org_id": "o_1"}, "belong to your organisation."),
        ({"org_id": "o_1", "org_name": "Acme"}, "belong to the organisation Acme."),
    ],
)
def test_people_are_called_by_name_and_not_by_id(serve, claims, says):
    assert says in shown(serve(), Authorization=bearer("user_2x9", **claims))


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({}, "Renews 2030-02-15"),
        ({"cancel_at_period_end": True}, "Ends with your plan 2030-02-14"),
    ],
)
def test_a_subscription_is_said_to_renew_only_if_it_will(serve, clock, change, says):
    site = serve(plans={"pro": {"quota": "5000/month", "renews": "billing"}})
    event = stripe_event(clock(), user="ana", billing_cycle_anchor=int(clock()), **change)
    headers, body = signed("stripe", event, clock())
    Receiver(site.limiter).receive(
        "stripe", Delivery(Headers(headers.items()), body.encode()), clock.now
    )

    assert says in shown(site, Authorization=ANA)


def test_time_that_was_bought_ends_and_can_be_extended(serve):
    plans = {"pro": {"price": "$9", "quota": "5000/month"}, "free": {"quota": "5/month"}}
    site = serve(plans=plans, packs={"week": {"plan": "pro", "days": 7}})
    assert "Buy 7 days of Pro" in shown(site, Authorization=ANA)
    site.accounts.add_pack("user:ana", "week", "order-1")
    text = shown(site, Authorization=ANA)

    assert "Your plan Pro Ends 2030-01-22 Usage" in text
    assert ("Ends with your plan 2030-01-22" in text, "Renews" in text) == (True, False)
    assert "Buy 7 days of Pro" in text


@pytest.mark.parametrize("source", [None, CallbackSource(lambda _: None)], ids=["own", "plan_for"])
def test_time_is_sold_only_where_it_would_give_the_plan(serve, source):
    site = serve(source=source, packs={"week": {"plan": "pro", "days": 7}})
    pages = shown(site, Authorization=ANA), limit_page(site.limiter.policy, {"plan": "free"}).body
    site.accounts.add_pack("user:ana", "week", "order-1")
    gives_it = site.limiter.decide(request(user="ana")).plan == "pro"

    assert ["Buy 7 days of Pro" in page for page in pages] == [gives_it] * 2
    assert gives_it == (source is None)


def test_a_history_is_shown_only_where_one_is_kept(serve):
    assert "History" not in shown(serve(), Authorization=ANA)
    assert "History" not in shown(serve(history={}))
    text = shown(serve(history={"days": 7}), Authorization=ANA)
    assert "The last 7 days, in the time zone UTC. No use is on record" in text
