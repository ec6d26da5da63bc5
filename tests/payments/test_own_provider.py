"""A provider's module that an owner wrote for release 1.0."""

import json
import sys

import pytest

from tierline.payments import providers

MODULE = """
from tierline.identity.callers import user_id
from tierline.payments import DAY, SECOND, Entitlement, millis, parse_time
from tierline.payments.delivery import Change, Reading, any_matches, as_object, type_of


def is_signed(delivery, secret, now):
    return any_matches(secret.encode(), delivery.headers.all("acme-token"))


def read(event, policy):
    data, at = as_object(event.get("data"), "data"), millis(parse_time(event["at"]).timestamp())
    word = Entitlement(at, None, (data["price"],), at + DAY, (at // SECOND,))
    if not word.best_plan(policy):
        return Reading((), f"{type_of(event)} has an unknown price.")
    return Reading((Change(user=user_id(data["user"]), source="acme:1", word=word),))
"""


@pytest.fixture
def store(memory):
    return memory


def test_it_gives_a_plan(open_shop, clock, tmp_path, monkeypatch):
    (tmp_path / "acme.py").write_text(MODULE)
    monkeypatch.setattr(providers, "__path__", [*providers.__path__, str(tmp_path)])
    monkeypatch.setenv("TIERLINE_ACME_SECRET", "right")
    shop = open_shop()
    del sys.modules[f"{providers.__name__}.acme"]

    def pay(token, price):
        event = {"type": "paid", "at": "2030-01-15T12:00:00Z", "data": {"user": 42, "price": price}}
        reply = shop.post("acme", {"Acme-Token": token}, json.dumps(event))
        return reply.status, reply.needs_attention, shop.plan()

    assert pay("wrong", "price_pro") == (400, False, "free")
    assert pay("right", "price_other") == (200, True, "free")
    assert pay("right", "price_pro") == (200, False, "pro")
    clock.advance(86400)
    assert shop.plan() == "free"
