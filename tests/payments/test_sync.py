"""`sync stripe`, from the command and from the stack."""

import json
import random
import uuid
from types import SimpleNamespace

import pytest

from tests.payments.conftest import Shop
from tests.support.builders import NO_WAITING
from tests.support.deliveries import PERIOD, stripe_event
from tests.support.stores import Watched
from tests.support.vendors import API_KEY
from tierline import TierlineError
from tierline.lambdas.sync import DailySync
from tierline.lambdas.telemetry import Telemetry
from tierline.stores import open_store
from tierline_cli import options

POLICY = {"plans": {"team": {"quota": "90/day", "per_seat": True, "stripe_prices": ["team"]}}}
in_memory = pytest.mark.parametrize("store", ["memory"], indirect=True)


@pytest.fixture
def shop(vendors, open_shop):
    return open_shop(**POLICY)


def listed(clock, number, **fields):
    fields = {"id": f"sub_{number}", "user": str(number), "customer": f"cus_{number}"} | fields
    return stripe_event(clock(), **fields)["data"]["object"]


def everything(store):
    return sorted(record[:2] for page in store.records([""], 0) for record in page)


def test_it_brings_payers_in_mends_what_was_missed_and_then_changes_nothing(shop, vendors, clock):
    for number in (3, 4):
        shop.deliver("stripe", stripe_event(clock(), id=f"sub_{number}", user=str(number)))
    assert [shop.plan(user) for user in "134"] == ["free", "pro", "pro"]
    clock.advance(60)
    vendors.subscriptions = [
        listed(clock, 1),
        listed(clock, 2, user=None),
        listed(clock, 3, status="canceled"),
        listed(clock, 5, status="canceled"),
        listed(clock, 6, status="canceled", user=None),
    ]
    tally = shop.sync("stripe")
    assert (tally.seen, tally.changed, tally.unowned) == (5, 2, ["sub_2 of the customer cus_2"])
    assert [shop.plan(user) for user in "134"] == ["pro", "free", "pro"]  # 4 was left out
    assert shop.usage("user:5").records == []
    clock.advance(86400)
    assert (shop.sync("stripe").changed, len(shop.usage("user:1").changes)) == (0, 1)
    assert {request.method for request in vendors.requests} == {"GET"}


@in_memory
@pytest.mark.parametrize("seed", range(40))
def test_any_order_of_events_and_syncs_ends_in_stripes_last_word(shop, vendors, clock, seed):
    chance, truth, waiting, end = random.Random(seed), {}, [], int(clock()) + PERIOD
    heard = {}  # the latest state of each subscription that has reached tierline, with its time

    def hear(at, state):
        heard[state["id"]] = max(heard.get(state["id"], (0,)), (at, state), key=lambda e: e[0])

    def deliver(event):
        assert shop.deliver("stripe", event).status == 200
        hear(event["created"], event["data"]["object"])

    for _ in range(14):
        clock.advance(chance.randint(1, 100))
        step, id = chance.choice(["change", "change", "deliver", "sync"]), chance.choice("AB")
        if step == "change" and truth.get(id, {}).get("status") != "canceled":
            price = {"id": chance.choice(["team", "team", "other"])}
            item = {"price": price, "quantity": chance.randint(1, 4), "current_period_end": end}
            status = chance.choice(["active"] * 4 + ["past_due", "unpaid", "canceled"])
            fields = {"user": chance.choice("xxy"), "status": status, "items": {"data": [item]}}
            event = stripe_event(clock(), id=id, **fields)
            truth[id] = event["data"]["object"]
            waiting += [event] * chance.randint(0, 2)
        elif step == "deliver" and waiting:
            deliver(waiting.pop(chance.randrange(len(waiting))))
        elif step == "sync":
            vendors.subscriptions = chance.sample(
                list(truth.values()), chance.randint(0, len(truth))
            )
            shop.sync("stripe")
            for state in vendors.subscriptions:
                hear(int(clock()), state)
        shop.plan(chance.choice("xy"))

    def check(states):
        for user in "xy":
            own = [s for s in states if s["metadata"]["user_id"] == user]
            items = [s["items"]["data"][0] for s in own if s["status"] in ("active", "past_due")]
            seats = [item["quantity"] for item in items if item["price"]["id"] == "team"]
            usage = shop.usage(f"user:{user}")
            assert (usage.limit, shop.plan(user)) == (
                (90 * max(seats), "team") if seats else (200, "free")
            )

    check([state for _, state in heard.values()])
    clock.advance(1)
    vendors.subscriptions = list(truth.values())
    shop.sync("stripe")
    for event in chance.sample(waiting, len(waiting)):
        deliver(event)
    check(truth.values())


@in_memory
def test_a_slow_listing_does_not_undo_an_event_that_came_meanwhile(shop, vendors, clock):
    def lapse():
        clock.advance(2)
        shop.deliver("stripe", stripe_event(clock(), id="sub_1", user="1", status="unpaid"))
        clock.advance(2)

    vendors.subscriptions, vendors.meanwhile = [listed(clock, 1)], lapse
    assert (shop.sync("stripe").changed, shop.plan("1")) == (0, "free")


@in_memory
def test_it_keeps_its_pace_retries_and_persists_once(vendors, store, clock):
    watched, pauses = Watched(store), []
    shop = Shop(watched, clock)
    shop.limiter.core.retries = NO_WAITING._replace(sleep=pauses.append)
    vendors.subscriptions = [listed(clock, number) for number in range(3)]
    vendors.faults = [429, None, 500, 503]
    assert shop.sync("stripe").changed == 3
    assert (pauses, watched.calls.count("persist")) == ([0.05, 0.5, 0.05, 0.5, 1.0], 1)


@in_memory
def test_one_unreadable_subscription_stops_no_other(shop, vendors, clock):
    vendors.subscriptions = [listed(clock, 1, status=None), listed(clock, 2)]
    tally = shop.sync("stripe")
    assert (tally.changed, "sub_1" in tally.warnings[0]) == (1, True)


class TestTheCommand:
    @pytest.fixture
    def store(self, sqlite_url, policy_file, monkeypatch):
        policy_file(**POLICY)
        monkeypatch.setenv("TIERLINE_STORE", sqlite_url)
        monkeypatch.setattr(options, "RETRIES", NO_WAITING)
        return open_store(sqlite_url, 30)

    @pytest.fixture(autouse=True)
    def _three(self, vendors, clock):
        vendors.subscriptions = [listed(clock, 1), *(listed(clock, n, user=None) for n in (2, 3))]

    def test_a_dry_run_says_what_a_real_one_does(self, shop, store, run, tmp_path):
        file = tmp_path / "map.csv"
        file.write_text("Clientes\r\n\r\nCaller;Customer\r\nuser:joão;cus_2\r\n", "cp1252")
        dry = run("sync", "stripe", "--map", file, "--dry-run")
        assert (dry.exit_code, everything(store)) == (0, [])
        assert "3 seen, 2 would change, 1 with no account." in dry.stdout
        assert (
            "user:joão: stripe:sub_2 gave no plan, and now gives pro (until 2030-02-28"
            in dry.stdout
        )
        assert "sub_3 of the customer cus_3" in dry.stdout
        real = run("sync", "stripe", "--map", file, "--json")
        assert json.loads(real.stdout) == {"seen": 3, "changed": 2, "unowned": 1}
        assert shop.plan("joão") == "pro"

    @pytest.mark.parametrize(
        "line", ["cus_3,42", "cus_2,user:b", ",user:b", "a@b.c,user:b", "cus_3,ip:203.0.113.7"]
    )
    def test_a_wrong_line_is_named_before_anything_is_stored(self, store, run, tmp_path, line):
        (file := tmp_path / "map.csv").write_text(f"customer,caller\ncus_2,user:a\n{line}\n")
        result = run("sync", "stripe", "--map", file)
        assert (result.exit_code, "line 3" in result.stderr, everything(store)) == (2, True, [])

    def test_a_listing_that_fails_says_what_was_done(self, shop, vendors, run):
        vendors.faults = [None, *[500] * 5]
        result = run("sync", "stripe", "--json")
        assert (result.exit_code, result.stdout, shop.plan("1")) == (1, "", "pro")
        assert all(text in result.stderr for text in ("2 seen", "500", "Run it again"))

    @pytest.mark.parametrize("key", ["", "rk_live_wrong", "rk_live_a\nb", "rk_live_é☃"])
    def test_a_bad_key_is_named_and_not_shown(self, store, run, monkeypatch, key):
        monkeypatch.setenv("TIERLINE_STRIPE_API_KEY", key)
        result = run("sync", "stripe")
        assert (result.exit_code, "TIERLINE_STRIPE_API_KEY" in result.stderr) == (2, True)
        assert "rk_live" not in result.output

    @pytest.mark.parametrize(("name", "named"), [("standard", "no API"), ("paypal", "asaas")])
    def test_a_provider_that_cannot_be_synced(self, store, run, name, named):
        result = run("sync", name)
        assert (result.exit_code, named in result.stderr) == (2, True)


@in_memory
class TestInTheStack:
    @pytest.fixture
    def nightly(self, shop, frozen, monkeypatch, capsys):
        monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", uuid.uuid4().hex)  # a new logger, on capsys

        def nightly(milliseconds=900_000):
            context = SimpleNamespace(get_remaining_time_in_millis=lambda: milliseconds)
            try:
                DailySync(shop.limiter, Telemetry()).handle(context)
            except TierlineError:
                raised = True
            else:
                raised = False
            printed = capsys.readouterr().out
            assert API_KEY not in printed
            metrics = json.loads(printed.splitlines()[-1])
            return metrics["SyncDifferences"], metrics["WebhookFailures"], raised

        return nightly

    def test_only_a_difference_or_a_payer_without_a_plan_rings(self, nightly, vendors, clock):
        vendors.subscriptions = [listed(clock, 1), listed(clock, 2, user=None, prices=["other"])]
        assert [nightly(), nightly()] == [(1, 0, False), (0, 0, False)]
        vendors.subscriptions.append(listed(clock, 3, user=None))
        assert nightly() == (1, 0, False)

    def test_a_failure_rings(self, nightly, vendors, clock):
        vendors.subscriptions, vendors.faults = [listed(clock, 1), listed(clock, 2)], [403]
        assert [nightly(), nightly(milliseconds=1)] == [(0, 1, True), (1, 1, True)]
