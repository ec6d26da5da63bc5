"""A pack is worth what is still paid of it."""

import random

import pytest

from tests.support.deliveries import dispute_event, failed_refund_event, refund_event, session_event
from tierline.counting import stored_keys
from tierline.stores import Save, update_document

PRICE = 2000


@pytest.fixture
def store(memory):
    return memory


@pytest.fixture
def shop(open_shop):
    return open_shop(packs={"small": {"units": 10_000}})


def refund(total, at):
    return refund_event(total, amount=PRICE, at=at)


def left_after(shop, *events):
    assert {shop.deliver("stripe", event).status for event in events} == {200}
    return shop.usage().credits


@pytest.mark.parametrize(
    ("history", "left"),
    [
        ([dispute_event("withdrawn", amount=500)], 7500),
        ([dispute_event("withdrawn")], 0),
        ([refund(200, 1), dispute_event("withdrawn", amount=500)], 6500),
        ([refund(200, 1), dispute_event("reinstated", amount=PRICE, status="lost")], 0),
        ([dispute_event("withdrawn"), dispute_event("reinstated", status="won")], 10_000),
        ([refund(PRICE, 1), failed_refund_event(PRICE, 1, 2)], 10_000),
        ([refund(PRICE, 1), failed_refund_event(PRICE, 1, 2), refund(PRICE, 3)], 0),
    ],
)
def test_what_is_left(shop, history, left):
    assert left_after(shop, session_event(amount_total=PRICE), *history) == left


@pytest.mark.parametrize("seed", range(60))
def test_any_order_of_refunds_failures_and_disputes_leaves_what_was_kept(shop, seed):
    chance, events, standing, disputed = random.Random(seed), [], {}, 0
    for at in range(1, 8):
        step = chance.choice(["refund", "refund", "fail", "dispute"])
        if step == "refund" and (room := PRICE - sum(standing.values())):
            standing[at] = chance.randint(1, min(room, 700))
            events.append(refund(sum(standing.values()), at))
        elif step == "fail" and standing:
            made = chance.choice(list(standing))
            events.append(failed_refund_event(standing.pop(made), made, at))
        elif step == "dispute":
            about = {"dispute": f"dp_{at}", "amount": chance.randint(1, 500)}
            events.append(dispute_event("withdrawn", **about))
            if (result := chance.choice(["open", "won", "lost"])) != "open":
                events.append(dispute_event("reinstated", status=result, **about))
            disputed += about["amount"] * (result != "won")
    events.append(session_event(amount_total=PRICE))
    events += chance.choices(events, k=4)
    kept = max(0, PRICE - sum(standing.values()) - disputed)
    assert left_after(shop, *chance.sample(events, len(events))) == kept * 5


def test_a_refund_that_release_1_1_stored_stands_until_it_fails(shop, store):
    shop.deliver("stripe", session_event())
    key = stored_keys.marker_key("purchase", "stripe:pi_A")
    old = {"refunded": "1/4", "withdrawn": [], "reinstated": [], "given": 7500}
    update_document(store, key, lambda b: {n: b[n] for n in ("payer", "units", "quota")} | old)
    shop.accounts.remove_credits("user:42", 2500)
    assert left_after(shop, session_event(amount_total=PRICE)) == 7500
    assert left_after(shop, failed_refund_event(500, 1, 2)) == 10_000


def test_a_refund_that_lands_while_its_purchase_is_counted_is_not_lost(shop, store, monkeypatch):
    write = store.write

    def refund_first(writes):
        if any(isinstance(each, Save) and each.name.startswith("changes#") for each in writes):
            monkeypatch.undo()
            shop.deliver("stripe", refund(500, 1))
        return write(writes)

    monkeypatch.setattr(store, "write", refund_first)
    assert left_after(shop, session_event()) == 7500
