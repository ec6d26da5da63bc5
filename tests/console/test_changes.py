"""Each change is made once, is recorded, and says what is wrong with what was typed."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.builders import NO_WAITING, make_policy
from tests.support.console import POLICY, statuses, words
from tierline import Limiter
from tierline.errors import StoreUnavailable

USER = "user:42"
NOON = 1894708800  # where the clock starts


def key_in(page):
    return re.search(r"acme_\w{38}", page.text)[0]


def with_key(limiter, key):
    return statuses(limiter, headers={"X-API-Key": key})[0]


@pytest.mark.parametrize(
    ("action", "typed", "expected"),
    [
        ("set-plan", {"plan": "pro"}, {"plan": "pro", "until": None}),
        (
            "set-plan",
            {"plan": "pro", "limit": "12,000", "until": "2030-01-15T13:00"},
            {"limit": 12000, "until": NOON + 3600},
        ),
        ("grant", {"units": " 5 "}, {"limit": 8}),
        ("reset", {"consent": "on"}, {"used": 0}),
        ("add-credits", {"units": "7", "id": "order-7"}, {"credits": 7}),
        ("remove-credits", {"units": "7"}, {"credits": -7}),
        ("block", {}, {"blocked": True, "blocked_until": None, "block_reason": "ticket 7"}),
        ("block", {"span": "24"}, {"blocked_until": NOON + 86400}),
    ],
)
def test_a_change_is_made_and_recorded(ana, limiter, action, typed, expected):
    statuses(limiter, user="42")
    page = ana.change(action, USER, **typed)

    usage = limiter.accounts.usage(USER)
    assert {name: getattr(usage, name) for name in expected} == expected
    assert [(change.by, change.reason) for change in usage.changes] == [("ana", "ticket 7")]
    assert (page.history[0].status_code, page.url.path) == (303, "/admin/caller")


def test_a_named_quota_is_topped_up_apart(ana, limiter):
    form = ana.get("/change", action="grant", id=USER, quota="exports")
    assert 'value="exports" selected' in form.text

    ana.change("grant", USER, units="2", quota="exports")
    usage = limiter.accounts.usage(USER)
    assert (usage.granted, usage.quotas["exports"].granted) == (0, 2)


def test_a_reference_that_has_counted_is_refused(ana, limiter):
    limiter.accounts.add_credits(USER, 7, id="order-7")
    page = ana.change("add-credits", USER, units="7", id="order-7")
    assert "Nothing was changed. The reference order-7 has been used before" in words(page)


def test_a_key_is_shown_once_rotated_and_revoked(ana, limiter, clock):
    send = ana.open_form("create-key", USER)
    first, again = key_in(send(name="ci")), send(name="ci")
    assert (again.status_code, with_key(limiter, first)) == (409, 200)
    assert first not in again.text + ana.get("/caller", id=USER).text

    (old,) = limiter.accounts.keys(USER)
    second = key_in(ana.open_form("rotate-key", USER, key=old.id)(overlap="0", consent="on"))
    assert (with_key(limiter, first), with_key(limiter, second)) == (401, 200)
    assert ana.get("/change", action="revoke-key", id=USER, key=old.id).status_code == 404

    (new,) = limiter.accounts.keys(USER)
    ana.open_form("revoke-key", USER, key=new.id)(consent="on")
    assert with_key(limiter, second) == 401


def test_a_range_is_blocked_listed_and_unblocked(ana, limiter):
    ana.change("block", "ip:203.0.113.0/24")
    assert "ip:203.0.113.0/24 Blocked until it is unblocked" in words(ana.get("/blocks"))
    assert "Other blocks that overlap it ip:203.0.113.0/24" in ana.reads("ip:203.0.113.7")
    assert "blocked ticket 7" in ana.reads("ip:203.0.113.0/24")

    ana.change("unblock", "ip:203.0.113.0/24")
    assert limiter.accounts.blocked_ranges() == {}


def test_an_address_inside_a_blocked_range_is_pointed_to_that_range(ana, limiter):
    limiter.accounts.block("ip:203.0.113.0/24")
    page = ana.get("/caller", id="ip:203.0.113.7").text
    assert set(re.findall(r'action=unblock&amp;id=([^"]*)', page)) == {"ip:203.0.113.0%2F24"}


def test_forgetting_takes_the_account_off_every_page(ana, limiter):
    statuses(limiter, user="42")
    limiter.accounts.set_plan(USER, "pro")
    assert USER in words(ana.get("/"))

    assert "cancels no subscription" in words(ana.change("forget", USER, consent="on"))
    assert "ana : forgot the account ticket 7" in ana.reads(USER)
    assert USER not in words(ana.get("/accounts"))
    assert "Nothing was changed. Nothing is stored" in words(
        ana.change("forget", USER, consent="on")
    )
    assert USER not in words(ana.get("/"))


@pytest.mark.parametrize("action", ["reset", "forget", "revoke-key", "rotate-key"])
def test_what_cannot_be_undone_is_confirmed_first(ana, limiter, action):
    key = limiter.accounts.create_key(USER)
    before = limiter.accounts.usage(USER)
    page = ana.open_form(action, USER, key=key.id)(overlap="24")

    assert (page.status_code, limiter.accounts.usage(USER)) == (400, before)
    assert "Tick this to go on" in words(page)


@pytest.mark.parametrize(
    ("action", "typed", "cause"),
    [
        ("grant", {"units": "5.000"}, "must be a whole number from 1"),
        ("grant", {"units": "0"}, "must be a whole number from 1"),
        ("grant", {"units": "9" * 5000}, "must be a whole number from 1"),
        ("grant", {"units": "5", "reason": " "}, "Fill this in"),
        ("grant", {"units": "5", "reason": "x" * 501}, "at most 500 characters"),
        ("block", {"until": "2029-01-01T10:00"}, "That time has passed"),
        ("block", {"until": "tomorrow"}, "Write a time such as"),
        ("block", {"until": "2031-01-01T10:00", "span": "24"}, "not both"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_shows_its_cause_and_keeps_what_was_typed(ana, limiter, action, typed, cause):
    page = ana.change(action, USER, **typed)

    assert page.status_code == 400
    assert cause in words(page)
    for value in ({"reason": "ticket 7"} | typed).values():
        assert f'value="{value}"' in page.text
    assert limiter.accounts.usage(USER).changes == []


def test_a_form_that_was_refused_can_be_sent_again(ana, limiter):
    keys = [limiter.accounts.create_key(USER) for _ in range(25)]
    send = ana.open_form("create-key", USER)
    assert "Revoke one first" in words(send())

    limiter.accounts.revoke_key(USER, keys[0].id)
    assert send().status_code == 201


def test_one_form_counts_once_and_a_new_one_counts_anew(ana, limiter):
    send = ana.open_form("add-credits", USER)
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: send(units="10").status_code, range(6)))
    assert (sorted(answers), limiter.accounts.usage(USER).credits) == ([200] + [409] * 5, 10)

    ana.change("add-credits", USER, units="10")
    assert limiter.accounts.usage(USER).credits == 20


@pytest.fixture
def on_dynamodb(dynamodb, clock):
    return Limiter(make_policy(**POLICY), dynamodb, clock=clock, retries=NO_WAITING)


@pytest.mark.parametrize("call", range(7))
def test_a_lost_reply_neither_loses_nor_repeats_a_change(open_console, on_dynamodb, aws, call):
    send = open_console(on_dynamodb).open_form("grant", USER)
    aws.faults = [None] * call + ["lose_reply"]

    assert (send(units="5").status_code, send(units="5").status_code) == (200, 409)
    assert on_dynamodb.accounts.usage(USER).granted == 5


def test_a_store_that_is_down_gives_a_page_that_says_so(open_console, on_dynamodb, aws, caplog):
    ana = open_console(on_dynamodb)
    send, key = ana.open_form("grant", USER), on_dynamodb.accounts.create_key(USER).key
    aws.outage = "error"
    for page in (ana.get("/"), ana.get("/caller", id=USER), ana.get("/blocks"), ana.find(key)):
        assert (page.status_code, "The store did not answer" in words(page)) == (503, True)
    assert key not in caplog.text
    failed = send(units="5")
    assert "may or may not have been made" in words(failed)
    assert 'value="5"' in failed.text

    aws.outage = None
    assert send(units="5").status_code == 200
    assert on_dynamodb.accounts.usage(USER).granted == 5


def test_sending_a_form_again_finishes_a_revocation_that_failed_halfway(watched, open_console):
    limiter, store = watched(**POLICY)
    made = limiter.accounts.create_key(USER)
    headers = {"X-API-Key": made.key}
    assert statuses(limiter, headers=headers) == [200]
    send = open_console(limiter).open_form("revoke-key", USER, key=made.id)

    def fail_at_the_counters(_name, args):
        if "drop_terms=True" in repr(args):
            raise StoreUnavailable

    store.before = fail_at_the_counters
    assert [send(consent="yes").status_code for _ in range(2)] == [503, 503]
    store.mend()
    assert send(consent="yes").status_code == 409
    assert statuses(limiter, headers=headers) == [401]


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize(
    ("action", "typed"),
    [
        ("add-credits", {"units": "10"}),
        ("add-credits", {"units": "10", "id": "order-7"}),
        ("grant", {"units": "10"}),
        ("set-plan", {"plan": "pro"}),
        ("add-pack", {"pack": "month", "id": "order-{user}"}),
        ("block", {}),
        ("create-key", {}),
        ("rotate-key", {"overlap": "0"}),
        ("revoke-key", {}),
    ],
)
def test_wherever_the_store_fails_sending_again_makes_the_change_once(
    watched, open_console, action, typed, moment
):
    limiter, store = watched(**POLICY)
    ana = open_console(limiter)
    for good_calls in itertools.count():
        user, calls = f"user:{good_calls}", itertools.count()
        key = limiter.accounts.create_key(user)
        assert with_key(limiter, key.key) == 200
        send = ana.open_form(action, user, key=key.id)

        def fail(_name, _args, calls=calls, good_calls=good_calls):
            if next(calls) >= good_calls:
                raise StoreUnavailable

        setattr(store, moment, fail)
        form = {name: value.format(user=user) for name, value in typed.items()}
        first = send(consent="on", **form)
        setattr(store, moment, lambda *_: None)
        if "Send this form again" not in words(first):
            break
        again = send(consent="on", reason="a second try", **form)

        assert again.status_code in (200, 201, 409)
        assert [change.by for change in limiter.accounts.changes(user)] == ["ana", "app"]
        assert limiter.accounts.usage(user).credits == (10 if action == "add-credits" else 0)
        expected = {"block": 429, "rotate-key": 401, "revoke-key": 401}.get(action, 200)
        assert with_key(limiter, key.key) == expected
    assert good_calls > 3


def test_an_old_form_does_not_forget_an_account_that_has_come_back(ana, limiter):
    limiter.accounts.add_credits(USER, 1)
    send = ana.open_form("forget", USER)
    assert send(consent="on").status_code == 200
    limiter.accounts.add_credits(USER, 5)

    assert (send(consent="on").status_code, limiter.accounts.usage(USER).credits) == (409, 5)


def test_a_store_that_could_lose_the_change_leaves_no_doubt(ana, store, monkeypatch):
    monkeypatch.setattr(store, "why_it_may_forget", lambda: "Set maxmemory-policy.")
    page = words(ana.change("add-credits", USER, units="5"))

    assert "Nothing was changed, because it could be lost. Set maxmemory-policy." in page
    assert "may or may not" not in page


@pytest.mark.parametrize("has_ended", [False, True])
def test_extending_a_plan_keeps_the_rest_of_its_terms(ana, limiter, clock, has_ended):
    ana.change("set-plan", USER, plan="pro", limit="12000", until="2030-01-15T13:00:05")
    assert 'value="2030-01-15T13:00:05"' in ana.get("/change", action="set-plan", id=USER).text
    clock.advance(7200 * has_ended)
    ana.change("set-plan", USER, until="2030-01-16T12:00")

    usage = limiter.accounts.usage(USER)
    assert (usage.plan, usage.limit, usage.until) == ("pro", 12000, NOON + 86400)


def test_seats_are_given_kept_and_renewed(deploy, open_console, clock):
    limiter = deploy(plans={"team": {"quota": "100/day", "per_seat": True}})
    ana = open_console(limiter)
    ana.change("set-plan", "org:acme", plan="team", seats="3", until="2030-01-15T13:00")
    ana.change("set-plan", "org:acme", until="2030-01-15T14:00")
    assert limiter.accounts.usage("org:acme").limit == 300

    clock.advance(3 * 3600)
    ana.change("set-plan", "org:acme", until="")
    assert limiter.accounts.usage("org:acme").limit == 300


def test_a_pack_of_time_is_added_once_and_returned(ana, limiter):
    ana.change("add-pack", USER, pack="month", quantity="2", id="order-7")
    again = ana.change("add-pack", USER, pack="month", id="order-7")
    usage = limiter.accounts.usage(USER)
    assert (usage.plan, usage.until) == ("pro", NOON + 60 * 86400)
    assert "Nothing was changed. The reference order-7 has been used before" in words(again)

    assert "The pack is returned" in words(
        ana.change("return-pack", USER, id="order-7", consent="on")
    )
    assert limiter.accounts.usage(USER).plan == "free"
    assert "returned before" in words(ana.change("return-pack", USER, id="order-7", consent="on"))


def test_a_mistyped_reference_returns_no_other_payment(ana, limiter):
    limiter.accounts.add_pack("user:other", "small", "order-8")
    for reference in ("order-8", "order-9"):
        page = ana.change("return-pack", USER, id=reference, consent="on")
        assert "No pack was added to this account" in words(page)

    assert limiter.accounts.add_pack("user:other", "small", "order-9")
    assert limiter.accounts.usage("user:other").credits == 200
