import base64

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.builders import STANDARD_SECRET, STRIPE_SECRET
from tests.support.deliveries import signed, standard_event, stripe_event

OTHER_SECRET = "whsec_" + base64.b64encode(b"someone else's secret").decode()


@pytest.fixture
def store(memory):
    return memory


@pytest.fixture(params=["stripe", "standard"])
def provider(request):
    return request.param


@pytest.fixture
def upgrade(provider, clock):
    return stripe_event(clock()) if provider == "stripe" else standard_event(clock(), plan="pro")


def test_only_a_fresh_and_correctly_signed_delivery_counts(shop, clock, provider, upgrade):
    headers, body = signed(provider, upgrade, clock())
    refused = [
        ({}, body),
        (headers, body + " "),
        (dict.fromkeys(headers, "t=٣,v1=é\ud800"), body),
        signed(provider, upgrade, clock(), OTHER_SECRET),
        signed(provider, upgrade, clock() - 301),
        signed(provider, upgrade, clock() + 301),
        signed(provider, "not JSON", clock()),
        signed(provider, "[]", clock()),
        signed(provider, "{}", clock()),
        signed(provider, "[" * 100_000, clock()),
        signed(provider, upgrade | {"data": None}, clock()),
        signed(provider, upgrade | {"created": None, "timestamp": None}, clock()),
        signed(provider, upgrade | {"padding": "x" * 1024 * 1024}, clock()),
    ]
    assert [shop.post(provider, *each).status for each in refused] == [400] * len(refused)
    assert shop.deliver(provider, upgrade | {"type": "invoice.paid"}).status == 200
    assert shop.plan() == "free"

    receipts = [shop.post(provider, *signed(provider, upgrade, clock() - 300)) for _ in range(2)]
    assert [(each.status, each.upgrades) for each in receipts] == [(200, 1), (200, 0)]
    assert shop.plan() == "pro"


def test_both_secrets_work_during_a_rotation(open_shop, monkeypatch, provider, upgrade):
    old = STRIPE_SECRET if provider == "stripe" else STANDARD_SECRET
    monkeypatch.setenv(f"TIERLINE_{provider.upper()}_SECRET", f"{OTHER_SECRET} {old}\n")
    shop = open_shop()
    assert [shop.deliver(provider, upgrade, each).status for each in (old, OTHER_SECRET)] == [
        200
    ] * 2


def test_one_good_signature_among_several_is_enough(shop, clock, provider, upgrade):
    headers, body = signed(provider, upgrade, clock())
    name = next(name for name in headers if "signature" in name.lower())
    headers[name] = ("v1=00," if provider == "stripe" else "v1,AAAA ") + headers[name]
    assert shop.post(provider, headers, body).status == 200


def test_only_a_refusal_that_no_stranger_can_cause_rings_the_alarm(shop, provider, upgrade):
    forged = shop.deliver(provider, upgrade, OTHER_SECRET)
    unreadable = shop.deliver(provider, upgrade | {"data": None})
    assert (forged.needs_attention, unreadable.needs_attention) == (False, True)


def test_an_event_of_no_interest_is_not_called_accepted(shop, provider):
    receipt = shop.deliver(provider, {"type": "plan_changed"})
    assert (receipt.detail.startswith("Ignored"), receipt.needs_attention) == (True, False)


@pytest.mark.parametrize("form", ['"{}"', '{{"secret": "{}"}}', "SECRET={}", "sk_test_{}"])
def test_a_secret_in_a_wrong_form_is_named(open_shop, monkeypatch, caplog, provider, upgrade, form):
    setting = f"TIERLINE_{provider.upper()}_SECRET"
    monkeypatch.setenv(setting, form.format(OTHER_SECRET))
    receipt = open_shop().deliver(provider, upgrade, OTHER_SECRET)
    assert receipt.needs_attention or receipt.status == 503
    assert f"{setting} must be" in caplog.text
    assert OTHER_SECRET[6:] not in caplog.text + receipt.detail


@pytest.mark.parametrize("text", [STANDARD_SECRET, STANDARD_SECRET.removeprefix("whsec_")])
def test_a_sender_that_does_not_decode_the_standard_secret_is_told(shop, clock, text):
    as_key = base64.b64encode(text.encode()).decode()
    receipt = shop.deliver("standard", standard_event(clock(), plan="pro"), as_key)
    assert (receipt.status, receipt.needs_attention, shop.plan()) == (400, True, "free")
    assert "decode the base64" in receipt.detail


def test_an_odd_secret_that_both_sides_read_alike_works(open_shop, monkeypatch, clock):
    monkeypatch.setenv("TIERLINE_STANDARD_SECRET", secret := "four-word-long-text")
    assert open_shop().deliver("standard", standard_event(clock()), secret).status == 200


def test_a_provider_without_a_secret_is_not_found(open_shop, monkeypatch, clock, caplog):
    monkeypatch.setenv("TIERLINE_STRIPE_SECRET", "")
    shop = open_shop()
    assert shop.deliver("stripe", stripe_event(clock())).status == 404
    assert "TIERLINE_STRIPE_SECRET is not set" in caplog.text
    assert [shop.post(name, {}, "").status for name in ("jwt", "__init__", "")] == [404] * 3


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("data"), inner),
    max_leaves=3,
)
FIELDS = ["id", "status", "metadata", "items", "cancel_at", "current_period_end", "start_date"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.sampled_from(FIELDS), JSON))
def test_an_odd_subscription_is_no_crash(shop, clock, fields):
    assert shop.deliver("stripe", stripe_event(clock(), **fields)).status in (200, 400)
