"""Mercado Pago and Asaas: only what the API confirms counts."""

import random
from datetime import datetime
from functools import partial

import pytest

from tests.support.builders import Clock, request
from tests.support.vendors import API_KEY, Asaas, MercadoPago
from tierline import TierlineError
from tierline.reporting.report import recent_report

DAY = 86400
POLICY = {
    "plans": {"pro": {"quota": "100/month", "renews": "billing"}},
    "packs": {"small": {"units": 1000}, "month": {"plan": "pro", "days": 30}},
}
pytestmark = pytest.mark.parametrize("store", ["memory"], indirect=True)
only_mercado_pago = pytest.mark.parametrize("vendor", [MercadoPago], indirect=True)
only_asaas = pytest.mark.parametrize("vendor", [Asaas], indirect=True)


@pytest.fixture
def shop(vendor, open_shop):
    return open_shop(**POLICY)


@pytest.fixture
def ours(shop):
    return lambda item: shop.accounts.reference("user:42", item)


def day(date):
    """Its start in Brazil."""
    return int(datetime.fromisoformat(f"{date}T00:00-03:00").timestamp())


class TestAPack:
    def test_it_is_worth_what_is_still_paid(self, shop, vendor, ours, clock):
        history = [
            ("pending", 0),
            ("paid", 0),
            ("paid", 0),
            ("paid", 1.99),
            ("disputed", 1.99),
            ("paid", 1.99),
            ("refunded", 0),
        ]
        balances = []
        for state, refunded in history:
            clock.advance(60)
            vendor.pay("71", ours("small"), state, refunded)
            assert shop.notify(vendor, "payment", "71").detail == "Accepted."
            balances.append(shop.usage().credits)
        assert balances == [0, 1000, 1000, 900, 0, 900, 0]  # in floats, the tenth is 99.99…

    def test_time_starts_when_it_is_paid(self, shop, vendor, ours, clock):
        for state in ("pending", "paid"):
            clock.advance(2 * DAY)
            vendor.pay("71", ours("month"), state)
            shop.notify(vendor, "payment", "71")
        assert (shop.plan(), shop.usage().until) == ("pro", clock() + 30 * DAY)

    @pytest.mark.parametrize("between", [1, 0, -120])
    def test_a_slower_fetch_does_not_overwrite_a_later_one(
        self, shop, vendor, vendors, ours, clock, between
    ):
        def refund():
            clock.advance(between)
            vendor.pay("71", ours("small"), "refunded", date_last_updated=None)
            shop.notify(vendor, "payment", "71")
            clock.advance(1)

        vendor.pay("71", ours("small"), date_last_updated=None)
        vendors.meanwhile = refund
        assert (shop.notify(vendor, "payment", "71").status, shop.usage().credits) == (200, 0)

    @pytest.mark.parametrize("ahead", [120, 365 * DAY])
    def test_a_clock_that_is_ahead_hides_no_refund(
        self, shop, open_shop, vendor, ours, clock, ahead
    ):
        fast = open_shop(own_clock=Clock(), **POLICY)
        fast.clock.advance(ahead)
        vendor.pay("71", ours("small"))
        fast.notify(vendor, "payment", "71")
        vendor.pay("71", ours("small"), "disputed")
        assert (shop.notify(vendor, "payment", "71").status, shop.usage().credits) == (200, 0)
        fast.notify(vendor, "payment", "71")
        vendor.pay("71", ours("small"))
        assert (shop.sync(vendor.name).changed, shop.usage().credits) == (1, 1000)

    @pytest.mark.parametrize("item", ["pro", None])
    def test_a_wrong_item_rings_the_alarm_once_it_is_paid(self, shop, vendor, ours, item):
        for state, rings in (("pending", False), ("paid", True)):
            vendor.pay("71", ours(item), state)
            reply = shop.notify(vendor, "payment", "71")
            assert (reply.status, reply.needs_attention, shop.plan()) == (200, rings, "free")

    def test_a_pack_that_the_policy_had_lost_counts_at_the_next_sync(
        self, shop, open_shop, vendor, ours
    ):
        vendor.pay("71", ours("small"))
        assert "'small'" in open_shop().notify(vendor, "payment", "71").detail
        assert (shop.sync(vendor.name).changed, shop.usage().credits) == (1, 1000)

    @only_asaas
    def test_instalments_buy_one(self, shop, vendor, ours):
        for id, state in (("1", "paid"), ("2", "paid"), ("3", "pending"), ("2", "refunded")):
            assert shop.usage().credits == (0 if id == "1" else 1000)
            vendor.pay(id, ours("small"), state, installment="i-1")
            shop.notify(vendor, "payment", id)
        assert shop.usage().credits == 500

    @only_mercado_pago
    @pytest.mark.parametrize("operation", ["card_validation", "recurring_payment"])
    def test_other_operations_buy_none(self, shop, vendor, ours, operation):
        vendor.pay("71", ours("small"), operation_type=operation)
        assert (shop.notify(vendor, "payment", "71").detail[:7], shop.usage().credits) == (
            "Ignored",
            0,
        )

    @only_mercado_pago
    def test_test_mode_is_marked(self, shop, vendor, ours):
        vendor.pay("71", ours("small"), live_mode=False)
        shop.notify(vendor, "payment", "71")
        assert shop.usage().test_credits == 1000


class TestANotice:
    def test_a_forged_one_fetches_nothing(self, shop, vendor, vendors):
        _, body, query = vendor.notice("payment", "71")
        replies = [
            shop.notify(vendor, "payment", "71", secret="another"),
            shop.post(vendor.name, {}, body, query),
        ]
        assert [(each.status, each.needs_attention) for each in replies] == [(400, False)] * 2
        assert vendors.requests == []

    @only_mercado_pago
    def test_the_signature_covers_the_id_in_either_case(self, shop, vendor):
        headers, body, query = vendor.notice("payment", "ab")
        sent = [
            shop.post(vendor.name, headers, body, query | {"data.id": id}) for id in ("AB", "ac")
        ]
        assert [each.status for each in sent] == [200, 400]

    @pytest.mark.parametrize("reference", [None, "", "order-7", "tl" + "0" * 32, 7])
    def test_what_is_not_ours_is_ignored_and_not_stored(
        self, shop, vendor, store, clock, reference
    ):
        vendor.pay("71", reference)
        vendor.subscribe("s1", reference)
        vendor.charge("72", "s1", clock(), clock())
        for about in (
            ("payment", "71"),
            ("charge", "72"),
            ("subscription", "s1"),
            ("payment", "9"),
        ):
            reply = shop.notify(vendor, *about)
            assert (reply.status, reply.detail[:7], reply.needs_attention) == (
                200,
                "Ignored",
                False,
            )
        assert [r.name for page in store.records([""], 0) for r in page] == [f"turn#{vendor.name}"]

    @pytest.mark.parametrize(
        ("id", "sent"),
        [("../x?a=b#c", ["..%2Fx%3Fa%3Db%23c"]), ("..", []), ("é%41", ["%C3%A9%2541"])],
    )
    def test_its_id_stays_text(self, shop, vendor, vendors, id, sent):
        assert shop.notify(vendor, "payment", id).status == 200
        assert [(r.path.split("/", 3)[3], r.query) for r in vendors.requests] == [
            (s, "") for s in sent
        ]

    @pytest.mark.parametrize("status", [200, 302, 400, 401, 403, 429, 500])
    def test_a_failed_fetch_is_503_and_shows_no_key(self, shop, vendor, vendors, caplog, status):
        vendors.faults = [status]
        reply = shop.notify(vendor, "payment", "71")
        assert (reply.status, len(vendors.requests), caplog.records[0].levelname) == (
            503,
            1,
            "ERROR",
        )
        assert API_KEY not in caplog.text + reply.detail
        assert ("_API_KEY is wrong" in caplog.text) == (status in (401, 403))

    def test_an_unknown_status_rings_the_alarm_and_changes_nothing(self, shop, vendor, ours, clock):
        vendor.subscribe("s1", ours("pro"))
        for state in ("paid", "on_hold"):
            clock.advance(1)
            vendor.pay("71", ours("small"), state)
            vendor.charge("72", "s1", clock(), clock(), state)
            replies = [shop.notify(vendor, "payment", id) for id in ("71", "72")]
            assert [("on_hold" in each.detail, each.needs_attention) for each in replies] == [
                (state == "on_hold",) * 2
            ] * 2
            assert (shop.usage().credits, shop.plan()) == (1000, "pro")

    def test_one_for_a_forgotten_account_rings_but_no_sync_does(self, shop, vendor, store, clock):
        vendor.pay("71", shop.accounts.reference("user:marina", "small"))
        vendor.subscribe("s1", shop.accounts.reference("user:marina", "pro"))
        vendor.charge("72", "s1", clock(), clock())
        shop.notify(vendor, "payment", "71")
        shop.accounts.forget("user:marina")
        assert all("forgotten" in shop.notify(vendor, "payment", id).detail for id in ("71", "72"))
        assert shop.sync(vendor.name).seen == 0
        assert "marina" not in repr(list(store.records([""], 0)))


class TestASubscription:
    @pytest.fixture
    def pay(self, shop, vendor, ours):
        vendor.subscribe("s1", ours("pro"))

        def pay(id, due, paid=None, state="paid"):
            vendor.charge(id, "s1", day(due), day(paid or due), state)
            assert shop.notify(vendor, "charge", id).detail == "Accepted."

        return pay

    def test_only_a_paid_charge_gives_the_plan(self, shop, vendor, pay):
        shop.notify(vendor, "subscription", "s1")
        plans = [shop.plan()]
        for state in ("pending", "paid", "refunded"):
            pay("1", "2030-01-15", state=state)
            plans.append(shop.plan())
        assert plans == ["free", "free", "pro", "free"]

    @pytest.mark.parametrize(
        ("charges", "until"),
        [
            ([("2030-01-15", "2030-01-10")], "2030-02-18"),
            ([("2030-01-05", "2030-01-12")], "2030-02-15"),
            ([("2030-01-05", "2030-01-12"), ("2030-02-05", "2030-01-14")], "2030-03-15"),
            ([("2029-12-31", None), ("2030-01-31", None), ("2030-02-28", None)], "2030-04-03"),
            ([("2030-01-15", None), ("2030-03-15", "2030-01-15")], "2030-02-18"),
        ],
    )
    def test_each_charge_gives_a_cycle_and_then_grace(self, shop, pay, clock, charges, until):
        for number, dates in reversed(list(enumerate(charges, 1))):
            pay(str(number), *dates)
        assert (shop.usage().until, shop.usage().ends) == (day(until), False)
        clock.seconds = day(until) - 1
        assert shop.plan() == "pro"
        clock.advance(1)
        assert shop.plan() == "free"

    def test_time_that_is_paid_ahead_starts_by_itself(self, shop, pay, clock):
        pay("1", "2030-01-20", "2030-01-15")
        assert "starts later" in shop.usage().records[0].why
        clock.seconds = day("2030-01-20") - 1
        assert shop.plan() == "free"
        clock.advance(1)
        assert shop.plan() == "pro"

    def test_cancelling_keeps_what_is_paid_and_no_grace(self, shop, vendor, ours, pay):
        pay("1", "2030-01-15")
        vendor.subscribe("s1", ours("pro"), cancelled=True)
        shop.notify(vendor, "subscription", "s1")
        assert (shop.usage().until, shop.usage().ends) == (day("2030-02-15"), True)

    def test_grace_starts_no_new_month_and_a_payment_does(self, shop, pay, clock):
        def ask():
            decision = shop.limiter.decide(request(user="42"))
            return decision.remaining, decision.reset

        def reported():
            report = recent_report(shop.limiter.policy, shop.limiter.core.store, clock.now, 0)
            return [top.used for top in report.summary.top_users]

        pay("1", "2030-01-15")
        clock.seconds = day("2030-02-15") - 1
        assert ask() == (99, day("2030-02-15"))
        clock.advance(1)
        assert ask() == (98, day("2030-02-18"))
        clock.advance(2 * DAY)
        assert (ask(), shop.usage().used) == ((97, day("2030-02-18")), 3)
        assert reported() == [3]
        pay("2", "2030-02-15", "2030-02-17")
        assert (ask(), reported()) == ((99, day("2030-03-17")), [1])

    @only_mercado_pago
    def test_a_cycle_of_30_days_gives_one_month_in_february(self, shop, vendor, pay, clock):
        (subscription,) = vendor.objects.values()
        subscription["auto_recurring"] = {"frequency": 30, "frequency_type": "days"}
        pay("1", "2030-02-01")
        remaining = []
        for date in ("2030-02-01", "2030-03-02", "2030-03-05"):
            clock.seconds = day(date)
            remaining.append(shop.limiter.decide(request(user="42")).remaining)
        assert remaining == [99, 98, 97]
        pay("1", "2030-02-01", state="disputed")
        assert shop.plan() == "free"

    def test_a_new_cycle_does_not_stretch_a_charge_that_was_paid(self, shop, vendor, ours, pay):
        pay("1", "2030-01-15")
        vendor.subscribe("s1", ours("pro"), months=12)
        shop.sync(vendor.name)
        assert shop.usage().until == day("2030-02-18")

    @pytest.mark.parametrize("item", ["small", None])
    def test_a_wrong_item_rings_the_alarm(self, shop, vendor, ours, clock, item):
        vendor.subscribe("s1", ours(item))
        vendor.charge("1", "s1", clock(), clock())
        assert shop.notify(vendor, "charge", "1").needs_attention
        assert (shop.plan(), shop.usage().credits, shop.usage().lacking) == ("free", 0, [])

    def test_an_unknown_cycle_rings_the_alarm_and_pauses_no_queue(self, shop, vendor, ours):
        vendor.subscribe("s1", ours("pro"))
        (subscription,) = vendor.objects.values()
        subscription |= {"cycle": "DAILY", "auto_recurring": {"frequency_type": "years"}}
        reply = shop.notify(vendor, "subscription", "s1")
        assert (reply.status, reply.needs_attention) == (200, True)

    @only_mercado_pago
    def test_a_refund_finds_a_subscription_that_it_does_not_name(self, shop, vendor, ours, pay):
        pay("1", "2030-01-15")
        vendor.pay("1", ours("pro"), "refunded", operation_type="recurring_payment")
        assert (shop.notify(vendor, "payment", "1").detail, shop.plan()) == ("Accepted.", "free")


def test_a_sync_goes_on_past_one_failure_and_stops_when_all_fail(shop, vendor, vendors, ours):
    for state in ("pending", "paid"):
        for id in "1234":
            vendor.pay(id, ours("small"), state)
            assert state == "paid" or shop.notify(vendor, "payment", id).status == 200
    vendors.faults = [400]
    tally = shop.sync(vendor.name)
    assert (tally.changed, len(tally.failures), shop.usage().credits) == (3, 1, 3000)
    vendors.faults = [400] * 3
    with pytest.raises(TierlineError, match="400"):
        shop.sync(vendor.name)


def test_a_sync_with_another_accounts_key_fails(shop, vendor, vendors, ours, clock):
    vendor.pay("71", ours("small"))
    vendor.subscribe("s1", ours("pro"))
    vendor.charge("72", "s1", clock(), clock())
    for id in ("71", "72"):
        shop.notify(vendor, "payment", id)
    vendors.objects.clear()
    with pytest.raises(TierlineError, match="none of the 2 payments"):
        shop.sync(vendor.name)
    assert (shop.plan(), shop.usage().credits) == ("pro", 1000)
    vendor.pay("71", ours("small"))
    assert shop.sync(vendor.name).seen == 2


@pytest.mark.parametrize("seed", range(15))
def test_any_order_of_notices_failures_and_syncs_ends_in_what_was_paid(
    shop, vendor, vendors, ours, clock, seed
):
    chance, waiting, packs, charges = random.Random(seed), [("subscription", "s1")], {}, {}
    dues = {"1": "2030-01-15", "2": "2030-02-15", "3": "2030-03-15"}
    vendor.subscribe("s1", ours("pro"))

    loses_notices = seed % 2  # then only a sync can put things right

    def change(id=None):
        clock.advance(1)
        state = chance.choice(["pending", "paid", "paid", "paid", "refunded", "disputed"])
        if (id := id or chance.choice("12378")) in dues:
            charges[id] = state == "paid"
            vendor.charge(id, "s1", day(dues[id]), day("2030-01-15"), state)
            may_be_lost = loses_notices
        else:
            may_be_lost = loses_notices and id in packs  # nothing finds a purchase without any
            refunded = chance.choice([0, 9.95]) if state == "paid" else 0
            packs[id] = (500 if refunded else 1000) * (state == "paid")
            vendor.pay(id, ours("small"), state, refunded)
        notice = ("charge" if id in dues else "payment", id)
        waiting.extend([notice] * chance.randint(0 if may_be_lost else 1, 2))

    def deliver(notice):
        waiting.remove(notice)
        if (status := shop.notify(vendor, *notice).status) != 200:
            assert status == 503
            waiting.append(notice)

    def overtake(id):
        """While one handler waits for its answer, the object changes and others finish."""
        change(id)
        for notice in [each for each in waiting if each[1] == id]:
            deliver(notice)

    def deliver_one():
        if waiting:
            _, id = notice = chance.choice(waiting)
            vendors.meanwhile = chance.choice([None, partial(overtake, id)]) if id != "s1" else None
            deliver(notice)
            vendors.meanwhile = None

    for _ in range(18):
        clock.advance(1)
        vendors.faults = chance.choice([[], [], [], [500], [None, 429]])[:]
        chance.choice([change] * 3 + [deliver_one] * 3 + [partial(shop.sync, vendor.name)])()
        shop.plan()
    vendors.faults = []
    while waiting:
        clock.advance(1)
        deliver_one()
    if loses_notices:
        shop.sync(vendor.name)

    assert shop.usage().credits == sum(packs.values())
    vendors.searches_omit = set(dues)
    assert shop.sync(vendor.name).changed == 0
    for id, due in dues.items():
        clock.seconds = day(due) + 10 * DAY
        assert shop.plan() == ("pro" if charges.get(id) else "free"), due
