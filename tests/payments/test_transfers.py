"""Packs, credits and true costs: money is neither lost nor made."""

import itertools

import pytest

from tests.payments.conftest import Shop
from tests.support import builders
from tests.support.deliveries import (
    credits_event,
    dispute_event,
    refund_event,
    session_event,
    settled_event,
)
from tierline.errors import StoreError

DAY = 86400
POLICY = {
    "plans": {"pro": {"quotas": {"exports": "5/day"}}},
    "packs": {"small": {"units": 1000}, "exports": {"units": 20, "quota": "exports"}},
    "routes": [{"paths": ["/api/search"], "cost": 10, "settle": True}],
}
in_memory = pytest.mark.parametrize("store", ["memory"], indirect=True)


@pytest.fixture
def shop(open_shop):
    return open_shop(**POLICY)


def balance(shop, account="user:42"):
    return shop.limiter.accounts.usage(account, explain=False).credits


class FailingStore:
    """Fails every call from the one numbered `first` on. That one may land before it fails."""

    def __init__(self, store, first, lands):
        self._store, self._first, self._lands = store, first, lands
        self.calls = 0

    def __getattr__(self, name):
        def call(*arguments):
            self.calls += 1
            if self.calls < self._first:
                return getattr(self._store, name)(*arguments)
            if self.calls == self._first and self._lands:
                getattr(self._store, name)(*arguments)
            raise StoreError("a fault")

        return call


@pytest.mark.parametrize(
    ("history", "left"),
    [
        ([(session_event, "async_payment_succeeded")], 1000),
        ([(refund_event, 100), (refund_event, 633)], 667),  # 333.2 are taken, rounded down
        ([(refund_event, 950), (dispute_event, "withdrawn")], 0),
        ([(refund_event, 9999)], 0),
        ([(dispute_event, "withdrawn"), (dispute_event, "reinstated")], 1000),
    ],
)
def test_every_order_gives_one_balance(shop, history, left):
    for number, order in enumerate(
        itertools.permutations([(session_event, "completed"), *history])
    ):
        for make, argument in order:
            event = make(argument, payment=f"pi_{number}")
            event["data"]["object"]["metadata"] = {"user_id": number, "pack": "small"}
            assert shop.deliver("stripe", event).detail == "Accepted."
        assert balance(shop, f"user:{number}") == left, order


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("kind", ["pack", "refund", "early refund", "credits", "settlement"])
def test_a_failure_at_any_call_is_503_and_the_redelivery_counts_once(
    shop, store, clock, kind, lands
):
    for call in itertools.count(1):
        user, payment = str(call), f"pi_{call}"
        bought = (
            "stripe",
            session_event(payment=payment, metadata={"user_id": user, "pack": "small"}),
        )
        refunded = "stripe", refund_event(950, payment=payment)
        # This also leaves terms on the counter, which the event has to drop.
        receipt = shop.limiter.decide(builders.request(user=user)).receipt
        before, delivery, after, expected = {
            "pack": ([], bought, [], (180, 1000)),
            "refund": ([bought], refunded, [], (180, 500)),
            "early refund": ([], refunded, [bought], (180, 500)),
            "credits": ([], ("standard", credits_event(user=user)), [], (180, 500)),
            "settlement": ([], ("standard", settled_event(receipt, 25)), [], (165, None)),
        }[kind]
        assert all(shop.deliver(*each).status == 200 for each in before)
        failing = FailingStore(store, call, lands)
        status = Shop(failing, clock, **POLICY).deliver(*delivery).status
        if failing.calls < call:
            assert (status, call > 2) == (200, True)
            return
        assert status == 503
        assert all(shop.deliver(*each).status == 200 for each in (delivery, *after))
        decision = shop.limiter.decide(builders.request(user=user))
        assert (decision.remaining, decision.credits) == expected, call


def test_nothing_returns_to_a_forgotten_account(shop, store):
    paid = [("stripe", session_event()), ("standard", credits_event())]
    for delivery in (*paid, ("stripe", dispute_event("withdrawn"))):
        shop.deliver(*delivery)
    shop.limiter.accounts.forget("user:42")
    late = [*paid, ("stripe", dispute_event("reinstated")), ("stripe", refund_event(950))]
    assert [shop.deliver(*each).status for each in late] == [200] * 4
    assert not any(store.load(f"{kind}#user:42").revision for kind in ("plan", "changes"))
    assert balance(shop) == 0

    shop.deliver("stripe", session_event(payment="pi_B"))
    shop.deliver("stripe", refund_event(1900))
    assert balance(shop) == 1000


@in_memory
def test_a_pack_that_the_policy_lacks_comes_again_and_keeps_its_size(open_shop, shop, caplog):
    reply = open_shop().deliver("stripe", session_event())
    assert (reply.status, reply.needs_attention, balance(shop)) == (503, True, 0)
    assert "'small'" in reply.detail
    assert "[packs]" in caplog.text

    shop.deliver("stripe", session_event())
    for later in (open_shop(), open_shop(packs={"small": {"units": 5}})):
        assert later.deliver("stripe", session_event()).status == 200
        later.deliver("stripe", refund_event(950))
        assert balance(shop) == 500


@in_memory
@pytest.mark.parametrize(
    ("tokens", "metadata", "buyer"),
    [
        ({}, {}, "user:7"),
        ({}, {"user_id": "42", "org_id": "a"}, "user:42"),
        ({"org_claim": "org_id"}, {"user_id": "42", "org_id": "a"}, "org:a"),
        ({"org_claim": "org_id"}, {}, None),
    ],
)
def test_who_gets_a_pack(open_shop, tokens, metadata, buyer):
    shop = open_shop(**POLICY, tokens=tokens)
    event = session_event(client_reference_id="7", metadata=metadata | {"pack": "small"})
    reply = shop.deliver("stripe", event)
    assert (reply.status, reply.needs_attention) == (200, buyer is None)
    holders = [name for name in ("user:7", "user:42", "org:a") if balance(shop, name)]
    assert holders == ([buyer] if buyer else [])


@in_memory
@pytest.mark.parametrize(
    "event",
    [
        session_event(payment_status="unpaid"),
        session_event(mode="subscription", metadata={"user_id": "42"}),
        session_event(metadata=None),
        session_event("async_payment_failed"),
        refund_event(5, payment=None),
    ],
)
def test_what_buys_no_pack_is_ignored(shop, event):
    reply = shop.deliver("stripe", event)
    assert (reply.detail[:7], reply.needs_attention, balance(shop)) == ("Ignored", False, 0)


@in_memory
def test_a_pack_in_a_subscriptions_session_gives_nothing_and_rings_the_alarm(shop):
    reply = shop.deliver("stripe", session_event(mode="subscription"))
    assert (reply.status, reply.needs_attention, balance(shop)) == (200, True, 0)
    assert "its mode is not payment" in reply.detail


@pytest.mark.parametrize("other", [{"units": 7}, {"quota": "exports"}])
def test_an_id_that_comes_again_for_other_credits_is_logged(shop, caplog, other):
    for _ in range(2):
        shop.deliver("standard", credits_event(units=5))
    assert "counted before" not in caplog.text
    shop.deliver("standard", credits_event(**{"units": 5} | other))
    assert "counted before" in caplog.text
    assert (balance(shop), shop.usage().quotas["exports"].credits) == (5, 0)


@in_memory
def test_free_sessions_count_once_each_towards_the_packs_quota(shop):
    for session in ("cs_1", "cs_2", "cs_1"):
        free = {"payment": None, "payment_status": "no_payment_required", "id": session}
        shop.deliver("stripe", session_event(**free, metadata={"user_id": 42, "pack": "exports"}))
    assert (balance(shop), shop.usage().quotas["exports"].credits) == (0, 40)


@in_memory
def test_credits_work_under_an_outside_plan_source(open_shop, shop):
    outside = open_shop(**POLICY, plan_source={"kind": "http", "url": "https://127.0.0.1:1/{user}"})
    removal = credits_event("removed", units=600)
    for event in (credits_event(), credits_event(), removal, removal, credits_event(id=2)):
        assert outside.deliver("standard", event).status == 200
    outside.deliver("stripe", session_event())
    assert balance(shop) == 1400
    assert {each.by for each in shop.usage().changes} == {"webhook:standard", "webhook:stripe"}


@in_memory
def test_the_first_settlement_stands_and_an_old_receipt_is_refused(shop, clock):
    first, second = (shop.limiter.decide(builders.request(user="42")).receipt for _ in range(2))
    statuses = [shop.deliver("standard", settled_event(first, n)).status for n in (0, 99)]
    assert (statuses, shop.usage().used) == ([200, 200], 10)
    clock.advance(DAY + 1)
    assert "24 hours" in shop.deliver("standard", settled_event(second, 1)).detail


@in_memory
@pytest.mark.parametrize(
    ("provider", "event", "named"),
    [
        *(("standard", credits_event(units=n), "data.units") for n in (-1, "5", None, 10**30)),
        *(("standard", settled_event("a.b", n), "data.units") for n in (-1, 1.5, True, None)),
        *(("standard", settled_event(text, 1), "receipt") for text in (None, "", "e30.AA", "é.é")),
        ("standard", credits_event(id=None), "data.id"),
        ("standard", credits_event(id="x" * 256), "id must be"),
        ("standard", credits_event(user=None), "data.user"),
        ("standard", credits_event(quota="imports"), "imports"),
        ("stripe", refund_event(5, amount=0), "amount"),
        ("stripe", refund_event("5"), "amount_refunded"),
        ("stripe", dispute_event("withdrawn", dispute=None), "data.object.id"),
        ("stripe", session_event(payment={"id": "pi_A"}), "payment_intent"),
    ],
)
def test_a_wrong_event_is_refused_by_name(shop, provider, event, named):
    reply = shop.deliver(provider, event)
    assert (reply.status, reply.needs_attention, balance(shop)) == (400, True, 0)
    assert named in reply.detail
