"""Packs of time, and payments that the owner records."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.builders import request
from tests.support.deliveries import dispute_event, refund_event, session_event, stripe_event
from tests.support.stores import Watched
from tierline import InputError, StoreError
from tierline.errors import StoreUnavailable

DAY = 86400
PACKS = {"month": {"plan": "pro", "days": 30}, "small": {"units": 100}}
in_memory = pytest.mark.parametrize("store", ["memory"], indirect=True)


@pytest.fixture
def shop(open_shop):
    return open_shop(packs=PACKS, plans={"team": {"quota": "900/day", "stripe_prices": ["team"]}})


def days_left(shop):
    return ((shop.usage().until or shop.clock()) - shop.clock()) / DAY


def month(**fields):
    return session_event(metadata={"user_id": "42", "pack": "month"}, amount_total=1900, **fields)


def test_time_adds_up_counts_once_and_ends_by_itself(shop, clock):
    add = shop.accounts.add_pack
    assert (shop.plan(), add("user:42", "month", "a"), shop.plan()) == ("free", True, "pro")
    clock.advance(10 * DAY)
    assert (add("user:42", "month", "a"), add("user:42", "month", "b", 2)) == (False, True)
    usage = shop.usage()
    assert (days_left(shop), usage.source, usage.ends) == (80, "pack:pro", True)
    clock.advance(80 * DAY - 1)
    assert shop.plan() == "pro"
    clock.advance(1)
    assert shop.plan() == "free"


def test_racing_calls_count_each_id_once(shop):
    with ThreadPoolExecutor(4) as pool:
        added = list(pool.map(lambda id: shop.accounts.add_pack("user:42", "month", id), "aabb"))
    assert (sum(added), days_left(shop)) == (2, 60)


@in_memory
def test_later_packs_move_up_but_not_to_before_their_arrival(shop, clock):
    shop.deliver("stripe", month())
    clock.advance(10 * DAY)
    shop.accounts.add_pack("user:42", "month", "b")
    left = []
    for event in (refund_event(950), dispute_event("withdrawn"), dispute_event("reinstated")):
        shop.deliver("stripe", event)
        left.append(days_left(shop))
    assert left == [35, 30, 35]


@in_memory
@pytest.mark.parametrize("seed", range(20))
def test_the_end_is_that_of_the_packs_that_were_not_returned(shop, clock, seed):
    chance, end = random.Random(seed), 0
    returned = chance.sample("abcdef", 2)
    shop.accounts.return_pack(returned[0])
    for id in "abcdef":
        clock.advance(chance.randint(0, 45) * DAY)
        for _ in range(chance.randint(1, 2)):
            shop.accounts.add_pack("user:42", "month", id)
        end = end if id in returned else max(end, clock()) + 30 * DAY
    shop.accounts.return_pack(returned[1])
    assert days_left(shop) == max(0, end - clock()) / DAY


class TestBillingMonths:
    @pytest.fixture
    def shop(self, open_shop):
        return open_shop(packs=PACKS, plans={"pro": {"quota": "100/month", "renews": "billing"}})

    @in_memory
    @pytest.mark.parametrize("packs", [1, 2, 3, 12])
    @pytest.mark.parametrize("start", ["01-15", "01-31", "02-01", "02-28", "04-10", "07-01"])
    def test_each_pack_of_30_days_gives_one(self, shop, clock, start, packs):
        clock.set(f"2030-{start}T12:00:00Z")
        shop.accounts.add_pack("user:42", "month", "a", packs)
        fresh_starts = 0
        for _ in range(30 * packs):
            decision = shop.limiter.decide(request(user="42"))
            assert (decision.plan, decision.reset > clock()) == ("pro", True)
            fresh_starts += decision.remaining == 99
            clock.advance(DAY)
        assert (fresh_starts, shop.plan()) == (packs, "free")

    def test_a_change_during_the_overrun_counts_at_once(self, shop, clock):
        def ask():
            decision = shop.limiter.decide(request(user="42"))
            return decision.plan, decision.remaining

        clock.set("2030-02-01T12:00:00Z")
        shop.accounts.add_pack("user:42", "month", "a")
        assert ask() == ("pro", 99)
        clock.advance(29 * DAY)
        assert (ask(), shop.usage().used) == (("pro", 98), 2)
        shop.accounts.add_pack("user:42", "month", "b")
        assert ask() == ("pro", 99)
        shop.accounts.return_pack("b")
        assert ask() == ("pro", 97)
        shop.accounts.return_pack("a")
        assert shop.plan() == "free"


@in_memory
def test_it_ranks_with_subscriptions(shop, clock):
    shop.deliver("stripe", stripe_event(clock(), prices=["team"]))
    shop.accounts.add_pack("user:42", "month", "a")
    assert shop.plan() == "pro"
    assert (shop.accounts.return_pack("a"), shop.accounts.return_pack("a")) == (True, False)
    assert shop.plan() == "team"
    assert "returned" in shop.usage().records[0].why


@in_memory
def test_a_return_that_comes_first_is_for_good(shop, store, clock):
    assert shop.accounts.return_pack("a")
    clock.advance(1000 * DAY)
    assert [each.expires for page in store.records(["purchase#"], 0) for each in page] == [None]
    assert (shop.accounts.add_pack("user:42", "small", "a"), shop.usage().credits) == (False, 0)


@in_memory
@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (("user:43", "small", "a"), "another account"),
        (("user:42", "month", "a"), "another pack"),
        (("user:42", "large", "b"), "month, small"),
        (("user:42", None, "b"), "pack must be"),
        (("user:42", "small", " "), "id must"),
        (("user:42", "small", "x" * 256), "255"),
        (("user:42", "small", "b", 0), "quantity"),
        (("ip:203.0.113.7", "small", "b"), "address"),
    ],
)
def test_a_wrong_call_is_named_and_changes_nothing(shop, arguments, named):
    shop.accounts.add_pack("user:42", "small", "a")
    with pytest.raises(InputError, match=named):
        shop.accounts.add_pack(*arguments)
    assert (shop.plan(), shop.usage().credits, shop.usage("user:43").credits) == ("free", 100, 0)


@in_memory
@pytest.mark.parametrize("lost", range(1, 6))
def test_a_lost_reply_does_not_hide_that_the_pack_was_added(store, clock, deploy, lost):
    limiter = deploy(packs=PACKS)
    watched = Watched(store)

    def lose(name, _arguments):
        if name == "write" and watched.calls.count("write") == lost:
            raise StoreUnavailable("the reply was lost")

    watched.after = lose
    unlucky = type(limiter)(limiter.policy, watched, None, clock, limiter.core.retries)
    assert unlucky.accounts.add_pack("user:42", "small", "a")
    assert limiter.accounts.usage("user:42").credits == 100


@in_memory
def test_standard_events_share_the_ids(shop):
    def send(kind, **data):
        return shop.deliver("standard", {"type": f"pack.{kind}", "data": data}).status

    shop.accounts.add_pack("user:42", "small", "7")
    assert [send("added", user=42, pack="small", id=id, quantity=2) for id in (7, 8)] == [200] * 2
    assert shop.usage().credits == 300
    assert (send("returned", id="7"), shop.usage().credits) == (200, 200)
    wrong = [{"user": 43, "pack": "small", "id": 8}, {"pack": "small", "id": 9}, {"user": 42}]
    assert [send("added", **data) for data in wrong] == [400] * 3
    assert send("added", user=42, pack="large", id=9) == 503


@in_memory
def test_time_under_an_outside_source_rings_the_alarm(open_shop):
    shop = open_shop(packs=PACKS, plan_source={"kind": "http", "url": "https://127.0.0.1:1/{user}"})
    reply = shop.deliver("stripe", month())
    assert (reply.status, reply.needs_attention, "outside" in reply.detail) == (200, True, True)


@in_memory
def test_a_store_that_may_forget_refuses_gifts_and_does_what_takes_away(shop, store, clock):
    shop.accounts.add_pack("user:42", "month", "a")
    shop.deliver("stripe", stripe_event(clock(), prices=["team"]))
    store.why_it_may_forget = lambda: "It evicts."
    for gift in (
        lambda: shop.accounts.add_pack("user:42", "month", "b"),
        lambda: shop.accounts.reference("user:7"),
    ):
        with pytest.raises(StoreError, match="evicts"):
            gift()
    assert (shop.accounts.return_pack("a"), shop.plan()) == (True, "team")
    upgrade = stripe_event(clock() + 1)
    shortening = stripe_event(clock() + 2, prices=["team"], cancel_at_period_end=True)
    assert [shop.deliver("stripe", each).status for each in (upgrade, shortening)] == [503, 200]
    assert (shop.plan(), shop.usage().ends) == ("team", True)
    assert shop.deliver("stripe", stripe_event(clock() + 3, "deleted")).status == 200
    assert shop.plan() == "free"


@in_memory
def test_test_mode_is_marked_until_it_is_refunded(shop, clock):
    test = {"livemode": False}
    shop.deliver("stripe", session_event(**test))
    shop.deliver("stripe", session_event(payment="pi_live", livemode=True))
    shop.deliver("stripe", month(payment="pi_B", **test))
    shop.deliver("stripe", stripe_event(clock(), user="43") | test)

    def marks():
        usage, listed = shop.usage(), [each.test_mode for each in shop.accounts.all()]
        return usage.credits, usage.test_credits, usage.test_mode, listed

    assert marks() == (200, 100, True, [True, True])
    shop.deliver("stripe", refund_event(1900, payment="pi_B"))
    assert marks() == (200, 100, False, [True, True])
    shop.deliver("stripe", refund_event(1900))
    assert marks() == (100, 0, False, [False, True])
