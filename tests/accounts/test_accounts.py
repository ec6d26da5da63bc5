"""Organisations, limits of their own, blocks, the record of changes, and forgetting."""

from datetime import datetime

import pytest

from tests.support.builders import NO_WAITING, bearer, moment, request
from tierline import InputError, PolicyError, StoreError
from tierline.accounts import address_blocks
from tierline.accounts.sources import PlanSource
from tierline.counting.stored_keys import COUNTER_PREFIXES, stored_name
from tierline.errors import StoreUnavailable
from tierline.reporting.ledger import Ledger
from tierline.stores import Save

ORGS = {"tokens": {"org_claim": "o.id"}}
BLOCKS = {"addresses": {"blocks": True}}


def member(user, org="acme", path="/api/search"):
    return request(path, headers={"Authorization": bearer(user, o={"id": org})})


def test_members_share_a_quota_and_have_a_rate_each(deploy):
    limiter = deploy(**ORGS, routes=[{"paths": ["/api"], "rate": "1/minute", "by": "user"}])
    limiter.accounts.set_plan("user:1", "pro")
    answers = [limiter.decide(each) for each in (member(1), member(1), member(2), member(3, ""))]
    assert [
        (each.caller, each.user, each.org, each.remaining, each.reason) for each in answers
    ] == [
        ("org:acme", "1", "acme", 199, None),
        ("org:acme", "1", "acme", 199, "rate"),
        ("org:acme", "2", "acme", 198, None),
        ("user:3", "3", None, 199, None),
    ]


def test_a_source_is_asked_by_a_name_that_no_user_can_borrow(deploy):
    plans = {}
    limiter = deploy(**ORGS, source=PlanSource("plan_for", lambda name, _: plans.get(name)))
    callers = [member(1), request(user="org:acme"), request(user="7")]
    for index, name in enumerate(["org:acme", "user:org:acme", "7"]):
        assert limiter.decide(callers[index]).plan == "free"
        plans[name] = "pro"
        limiter.invalidate_plan(name)
        assert limiter.decide(callers[index]).plan == "pro"


def test_a_limit_of_its_own_is_one_write_and_ends_with_its_plan(watched, deploy, clock):
    (limiter, store), other = watched(), deploy()
    assert limiter.decide(request(user="42")).limit == 200
    other.accounts.set_plan("user:42", "pro", moment(clock.now + 60_000), limit=4)
    assert [each.decide(request(user="42")).remaining for each in (other, limiter)] == [2, 1]
    assert store.during(lambda: limiter.decide(request(user="42"))) == ["write"]
    assert limiter.decide(request(user="42")).reason == "quota"
    clock.advance(60)
    assert limiter.decide(request(user="42")).remaining == 195


@pytest.mark.parametrize("mode", ["enforce", "shadow"])
def test_a_block_on_an_account_covers_routes_with_a_cost(deploy, clock, mode):
    limiter = deploy(mode=mode)
    assert limiter.decide(request(user="42")).allowed
    limiter.accounts.block("user:42", moment(clock.now + 90_000), "scraping")
    denied = limiter.decide(request(user="42"))
    assert (denied.status, denied.reason, denied.retry_after) == (429, "blocked", 90)
    assert limiter.decide(request("/api/auth", user="42")).allowed
    assert limiter.accounts.usage("user:42").block_reason == "scraping"
    clock.advance(90)
    assert limiter.decide(request(user="42")).remaining == 198
    limiter.accounts.block("user:42")
    assert limiter.decide(request(user="42")).retry_after == 86400
    limiter.accounts.unblock("user:42")
    assert limiter.decide(request(user="42")).remaining == 197


def test_blocks_on_ranges_take_one_read_in_30_seconds(watched, clock):
    limiter, store = watched(**BLOCKS)

    def reasons(*addresses):
        return [limiter.decide(request("/health", user="7", address=a)).reason for a in addresses]

    limiter.accounts.block("ip:198.51.100.0/24")
    limiter.accounts.block("ip:198.51.100.7", moment(clock.now + 5000))
    limiter.accounts.block("ip:2001:db8::1")
    assert store.during(lambda: reasons("192.0.2.1", "192.0.2.2")) == ["load"]
    clock.advance(29)
    assert reasons("198.51.100.7", "2001:db8:0:ff::9", "2001:db8:1::") == ["blocked"] * 2 + [None]
    assert limiter.decide(request(method="OPTIONS", address="198.51.100.7")).allowed
    assert limiter.accounts.usage("ip:198.51.100.9").blocked
    limiter.accounts.unblock("ip:198.51.100.0/24")
    assert limiter.accounts.blocked_ranges() == {"ip:2001:db8::/56": None}
    clock.advance(1)
    assert reasons("198.51.100.7") == [None]


def test_what_release_1_0_rewrote_loses_nothing(deploy, store, clock):
    limiter = deploy(keys={"prefix": "acme"})
    key = limiter.accounts.create_key("user:42").key
    limiter.accounts.set_plan("user:42", "pro", limit=9)
    assert limiter.decide(request(user="42")).remaining == 8

    stored, kept = store.load("plan#user:42"), ("since", "plan", "prices", "until", "order")
    body = {source: {name: entry[name] for name in kept} for source, entry in stored.body.items()}
    assert store.write([Save.over("plan#user:42", stored, body)]).applied
    clock.advance(300)
    assert deploy().decide(request(user="42")).remaining == 7
    assert limiter.decide(request(headers={"X-API-Key": key})).remaining == 6


@pytest.mark.parametrize("user", ["marina", "marina" * 20])
def test_forgetting_leaves_only_a_block(deploy, store, clock, user):
    route = {"paths": ["/api/search"], "rate": "9/minute", "by": "caller"}
    limiter, name = deploy(keys={"prefix": "acme"}, routes=[route]), f"user:{user}"
    accounts, ledger = limiter.accounts, Ledger(limiter.policy, store, NO_WAITING)
    keyed = request(headers={"X-API-Key": accounts.create_key(name).key})
    accounts.set_plan(name, "pro")
    accounts.add_credits(name, 5, id="order-1")
    for _ in range(2):
        clock.advance(86400)
        assert limiter.decide(keyed).allowed
        assert limiter.decide(request(user=f"x#{name}")).allowed
    ledger.roll_up(clock.now, lambda: True)

    accounts.forget(name)
    left = [key for page in store.scan(COUNTER_PREFIXES) for key, _ in page]
    assert len(left) == 3
    assert all("#user:x#" in key for key in left)
    assert (
        len(ledger.archive.load(limiter.policy.calendar.date_at(clock.now), clock.now).top_users)
        == 1
    )
    assert not any(store.load(f"{kind}#{stored_name(name)}").body for kind in ("plan", "changes"))
    accounts.create_key(name)
    assert limiter.decide(keyed).status == 401
    accounts.add_credits(name, 5, id="order-1")
    assert (accounts.usage(name).plan, accounts.usage(name).credits) == ("free", 0)

    accounts.block(name)
    accounts.forget(name)
    assert limiter.decide(request(user=user)).reason == "blocked"


class TestInMemory:
    @pytest.fixture
    def store(self, memory):
        return memory

    @pytest.mark.parametrize("calls_before", range(0, 46, 3))
    def test_forgetting_that_fails_halfway_can_be_run_again(self, watched, store, calls_before):
        limiter, own = watched(keys={"prefix": "acme"})
        keyed = request(headers={"X-API-Key": limiter.accounts.create_key("user:42").key})
        limiter.accounts.add_credits("user:42", 5)
        assert limiter.decide(keyed).allowed
        own.fail_from(calls_before, StoreError)
        with pytest.raises(StoreError):
            limiter.accounts.forget("user:42")
        own.mend()
        limiter.accounts.forget("user:42")
        kinds = {name.partition("#")[0] for name in [*store._lasting, *store._expiring]}
        assert kinds - {"slot"} == {"forgotten"}
        assert limiter.decide(keyed).status == 401

    def test_the_latest_50_changes_say_when_who_and_why(self, deploy, clock):
        accounts = deploy().accounts
        for units in range(1, 53):
            accounts.grant("user:42", units, by="ops", reason="an outage")
        changes = accounts.usage("user:42").changes
        assert [each.what for each in changes] == [f"granted {n}" for n in range(52, 2, -1)]
        assert (changes[0].at, changes[0].by, changes[0].reason) == (clock(), "ops", "an outage")
        assert "changes" not in accounts.usage("user:42").as_json(for_the_caller=True)

    @pytest.mark.parametrize(
        ("call", "named"),
        [
            (lambda a: a.usage("42"), "'42' is not a caller"),
            (lambda a: a.usage("org:"), "not a caller"),
            (lambda a: a.set_plan(stored_name("user:" + "x" * 99), "pro"), "shortens"),
            (lambda a: a.set_plan("ip:192.0.2.1", "pro"), "addresses.plans"),
            (lambda a: a.set_plan("user:1", "anon"), "free, pro"),
            (lambda a: a.set_plan("user:1", "pro", limit=-1), "limit"),
            (lambda a: a.set_plan("user:1", "pro", limit=True), "limit"),
            (lambda a: a.set_plan("user:1", "pro", datetime.max), "time zone"),  # noqa: DTZ901
            (lambda a: a.block("user:1", moment(1000)), "has passed"),
            (lambda a: a.block("user:1", reason="x" * 501), "reason"),
            (lambda a: a.block("ip:0.0.0.0/0"), "too wide"),
            (lambda a: a.block("ip:unknown"), "no address or range"),
            (lambda a: a.create_key("user:1", "x" * 101), "name"),
            (lambda a: a.add_credits("user:1", 1.5), "units"),
            (lambda a: a.add_credits("user:1", 10**12 + 1), "units"),
            (lambda a: a.grant("user:1", 1, quota="exports"), "exports"),
        ],
    )
    def test_a_wrong_argument_is_named_and_changes_nothing(self, watched, call, named):
        limiter, store = watched(**BLOCKS, keys={"prefix": "acme"})
        with pytest.raises(InputError, match=named):
            call(limiter.accounts)
        assert store.calls == []

    def test_blocks_on_addresses_have_to_be_on_and_are_bounded(self, deploy, monkeypatch):
        with pytest.raises(PolicyError, match=r"addresses\.blocks"):
            deploy().accounts.block("ip:192.0.2.1")
        monkeypatch.setattr(address_blocks, "MAX_BLOCKS", 1)
        deploy(**BLOCKS).accounts.block("ip:192.0.2.1")
        with pytest.raises(InputError, match="ranges"):
            deploy(**BLOCKS).accounts.block("ip:192.0.2.2")


def test_a_plan_given_while_a_reply_is_lost_shows_with_its_own_limit(deploy, watched):
    (limiter, store), other = watched(), deploy()
    limiter.decide(request(user="42"))

    def upgrade_and_lose_the_reply():
        other.accounts.set_plan("user:42", "pro", limit=77)
        raise StoreUnavailable

    store.once("after", "write", upgrade_and_lose_the_reply)
    decision = limiter.decide(request(user="42"))
    assert (decision.plan, decision.limit, decision.remaining) == ("pro", 77, 75)


def test_an_ipv4_range_in_ipv6_form_is_refused_by_name(deploy):
    accounts = deploy(addresses={"blocks": True}).accounts
    with pytest.raises(InputError, match="holds IPv4 addresses"):
        accounts.block("ip:::ffff:198.51.100.0/120")
    assert accounts.blocked_ranges() == {}
