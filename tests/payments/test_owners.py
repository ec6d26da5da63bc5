"""Whose a payment is: metadata, references and the map, and accounts that were forgotten."""

import itertools

import pytest

from tests.support.deliveries import (
    checkout_event,
    invoice_event,
    session_event,
    standard_event,
    stripe_event,
)
from tierline import InputError
from tierline.identity.callers import Account
from tierline.stores import Document, Save


@pytest.fixture
def store(memory):
    return memory


@pytest.fixture
def shop(vendors, open_shop):
    packs = {"small": {"units": 100}, "month": {"plan": "pro", "days": 30}}
    return open_shop(packs=packs, organisations=True)


def everything(store):
    return {name: value for page in store.records([""], 0) for name, value, _ in page}


def test_a_reference_is_plain_stable_and_names_nobody(shop, store):
    made = [
        shop.accounts.reference(*each)
        for each in itertools.product(("user:ana", "org:ana"), (None, "pro", "small"))
    ]
    assert len(set(made)) == 6
    assert all(each.isascii() and each.isalnum() and len(each) <= 40 for each in made)
    before = everything(store)
    assert (shop.accounts.reference("user:ana"), everything(store)) == (made[0], before)
    assert {each.expires for page in store.records([""], 0) for each in page} == {None}
    with pytest.raises(InputError, match="small"):
        shop.accounts.reference("user:ana", "large")
    shop.accounts.forget("user:ana")
    assert shop.accounts.reference("user:ana") != made[0]


def test_a_payment_link_sells_a_subscription_in_any_order_with_no_alarm(shop, clock):
    for number, order in enumerate(itertools.permutations(range(4))):
        id, user = f"sub_{number}", f"auth0|{number}"
        activated = stripe_event(clock(), user=None, id=id)
        activated["data"]["previous_attributes"] = {"status": "incomplete"}
        events = [
            stripe_event(clock(), "created", user=None, id=id, status="incomplete"),
            activated,
            checkout_event(subscription=id, reference=shop.accounts.reference(f"user:{user}")),
            invoice_event(3900, id),
        ]
        assert shop.plan(user) == "free"
        replies = [shop.deliver("stripe", events[index]) for index in order]
        assert {each.detail for each in replies} == {"Accepted."}
        assert (shop.plan(user), sum(each.upgrades for each in replies)) == ("pro", 1)


@pytest.mark.parametrize("order", [1, -1])
def test_the_alarm_rings_once_both_have_come_and_name_nobody(shop, clock, order):
    opening = [stripe_event(clock(), "created", user=None), checkout_event(reference="42")]
    events = [*opening[::order], stripe_event(clock() + 9, user=None)]
    assert [shop.deliver("stripe", each).needs_attention for each in events] == [False, True, True]
    assert shop.plan() == "free"


def test_metadata_wins_and_then_a_reference_and_then_the_map(shop, clock):
    def holders():
        return [user for user in ("mapped", "referred", "named") if shop.plan(user) == "pro"]

    shop.sync("stripe", cus_1=Account("user", "mapped"))
    shop.deliver("stripe", stripe_event(clock(), user=None, customer="cus_1"))
    assert holders() == ["mapped"]
    shop.deliver("stripe", checkout_event(reference=shop.accounts.reference("user:referred")))
    assert holders() == ["referred"]
    shop.deliver("stripe", stripe_event(clock() + 1, user="named", customer="cus_1"))
    assert holders() == ["named"]
    assert shop.usage("user:referred").records[0].why == "It has moved to another account."


def test_a_reference_or_the_map_gives_a_pack_and_the_item_is_not_used(shop):
    shop.sync("stripe", cus_1=Account("org", "mapped"))
    bought = {"metadata": {"pack": "small"}, "customer": "cus_1"}
    reference = shop.accounts.reference("org:acme", "month")
    shop.deliver("stripe", session_event(client_reference_id=reference, **bought))
    shop.deliver("stripe", session_event(payment="pi_B", **bought))
    assert [(u.credits, u.plan) for u in map(shop.usage, ("org:acme", "org:mapped"))] == [
        (100, "free")
    ] * 2


def test_another_deployments_reference_is_not_taken_for_a_users_id(open_shop):
    shop, foreign = open_shop(packs={"small": {"units": 100}}), "tl" + "0" * 32
    reply = shop.deliver(
        "stripe", session_event(client_reference_id=foreign, metadata={"pack": "small"})
    )
    assert (reply.needs_attention, shop.usage(f"user:{foreign}").credits) == (True, 0)


@pytest.mark.parametrize(("paid", "plan"), [(0, "free"), (3900, "pro")])
def test_a_failed_first_debit_gives_no_plan_until_an_invoice_is_paid(shop, clock, paid, plan):
    for number, order in enumerate(itertools.permutations(range(4))):
        id, user = f"sub_{number}", str(number)
        events = [
            stripe_event(clock(), "created", user=user, id=id),
            checkout_event("async_payment_failed", subscription=id),
            stripe_event(clock() + 5, user=user, id=id),
            invoice_event(paid, id),
        ]
        rings = [
            shop.deliver("stripe", events[i]).needs_attention for i in order if shop.plan(user)
        ]
        assert shop.plan(user) == plan
        assert paid or rings == [index == 1 for index in order]
    assert paid or "first payment failed" in shop.usage(f"user:{user}").records[0].why


def test_a_subscription_that_release_1_1_stored_is_taken_over(shop, store, clock):
    order = [0, clock.now, 1, 1]
    old = {"since": 1, "plan": None, "prices": ["price_pro"], "until": 10**13, "order": order}
    store.write([Save("plan#user:42", Document({"stripe:sub_A": old}, 1))])
    shop.deliver("stripe", stripe_event(clock() - 9, status="unpaid"))
    assert shop.plan() == "pro"
    shop.deliver("stripe", checkout_event("async_payment_failed"))
    shop.deliver("stripe", stripe_event(clock() + 9))
    assert shop.plan() == "free"


def test_an_older_state_is_not_written_over_a_newer_one(shop, store, clock, monkeypatch):
    write = store.write

    def fail_the_debit_first(writes):
        if any(isinstance(each, Save) and each.name.startswith("changes#") for each in writes):
            monkeypatch.setattr(store, "write", write)
            shop.deliver("stripe", checkout_event("async_payment_failed"))
        return write(writes)

    shop.deliver("stripe", stripe_event(clock(), status="incomplete"))
    monkeypatch.setattr(store, "write", fail_the_debit_first)
    shop.deliver("stripe", stripe_event(clock() + 1))
    assert shop.plan() == "free"


class TestAfterForgetting:
    @pytest.fixture
    def reference(self, shop, clock):
        reference = shop.accounts.reference("user:marina")
        shop.deliver("stripe", stripe_event(clock(), user="marina", customer="cus_1"))
        shop.accounts.add_pack("user:marina", "month", "marina-1")
        shop.sync("stripe", cus_1=Account("user", "marina"))
        clock.advance(10)
        shop.accounts.forget("user:marina")
        clock.advance(10)
        return reference

    def test_earlier_events_and_endings_do_not_bring_the_name_back(
        self, shop, store, clock, reference
    ):
        moved = stripe_event(clock(), id="sub_B")
        moved["data"]["previous_attributes"] = {"metadata": {"user_id": "marina"}}
        month = session_event(metadata={"user_id": "marina", "pack": "month"})
        late = [
            ("stripe", stripe_event(clock() - 15, user="marina")),
            ("stripe", invoice_event(3900)),
            ("stripe", month | {"created": int(clock()) - 15}),
            ("stripe", moved),
            ("stripe", stripe_event(clock() - 1, user="marina", status="unpaid")),
            ("stripe", stripe_event(clock(), "deleted", user="marina")),
            ("stripe", stripe_event(clock() - 5, user="marina")),
            ("standard", standard_event(clock() - 15, user="marina", plan="pro")),
            ("standard", standard_event(clock(), user="marina", plan=None)),
        ]
        for delivery in late:
            reply = shop.deliver(*delivery)
            assert (reply.status, reply.needs_attention) == (200, False)
            assert "marina" not in repr(everything(store)), delivery

    @pytest.mark.parametrize(("status", "is_back"), [("canceled", False), ("active", True)])
    def test_an_old_map_brings_back_only_one_who_pays(
        self, shop, vendors, store, clock, reference, status, is_back
    ):
        listed = stripe_event(clock(), user=None, customer="cus_1", status=status)
        vendors.subscriptions = [listed["data"]["object"]]
        shop.sync("stripe", cus_1=Account("user", "marina"))
        assert ("marina" in repr(everything(store)), shop.plan("marina") == "pro") == (
            is_back,
            is_back,
        )

    def test_one_who_returns_gets_the_plan_and_can_cancel(self, shop, clock, reference):
        for status, plan in (("active", "pro"), ("canceled", "free")):
            shop.deliver("stripe", stripe_event(clock(), user="marina", status=status))
            assert shop.plan("marina") == plan

    def test_a_payment_under_the_old_reference_rings_the_alarm(self, shop, clock, reference):
        shop.deliver("stripe", checkout_event(subscription="sub_B", reference=reference))
        events = [
            stripe_event(clock(), "created", user=None, id="sub_B"),
            session_event(client_reference_id=reference, metadata={"pack": "small"}),
        ]
        assert all("forgotten" in shop.deliver("stripe", each).detail for each in events)
