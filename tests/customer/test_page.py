"""What the account page says in each standing. tests/browser drives it."""

import re
from datetime import timedelta

import pytest

from tests.support.builders import bearer, moment, request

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


def test_a_blocked_address_gets_a_page(serve):
    site = serve(addresses={"blocks": True})
    site.accounts.block("ip:203.0.113.7")

    assert shown(site, 429, Accept_Language="pt-BR").startswith("Seu acesso está suspenso")
