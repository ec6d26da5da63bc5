from datetime import timedelta

import pytest

from tests.support.builders import bearer, moment, request
from tierline import InputError, NotFoundError, PolicyError, StoreError
from tierline.accounts.api_keys import ENDED_KEYS_KEPT
from tierline.errors import StoreUnavailable
from tierline.identity.api_keys import new_key
from tierline.identity.callers import Account

ROUTES = [
    {"paths": ["/api/search"], "token_required": True},
    {"paths": ["/api/status"], "cost": 0, "keys": True},
    {"paths": ["/api/password"], "cost": 0, "token_required": True},
    {"paths": ["/api/each"], "rate": "1/minute", "by": "user"},
]
POLICY = {"keys": {"prefix": "acme"}, "routes": ROUTES}


def use(limiter, key, path="/api/search", **more):
    return limiter.decide(request(path, headers={"X-API-Key": key}, **more))


def test_a_key_counts_as_its_account_and_wins_over_a_token(deploy):
    limiter = deploy(**POLICY)
    mine, ours = (limiter.accounts.create_key(owner) for owner in ("user:42", "org:acme"))
    first = use(limiter, mine.key, user="7")
    assert (first.caller, first.user, first.org, first.key_id) == ("user:42", "42", None, mine.id)
    assert limiter.decide(request(user="42")).remaining == 198
    renamed = deploy(**POLICY | {"keys": {"prefix": "sk_live"}})
    last = renamed.decide(request(headers={"Authorization": f"Bearer {ours.key}"}))
    assert (last.caller, last.user, last.org, last.token_error) == ("org:acme", None, "acme", None)
    assert mine.key not in repr(mine)


def test_a_key_is_no_login_and_no_bad_token(deploy):
    limiter = deploy(**POLICY, tokens={"on_invalid": "reject"})
    sent = {"Authorization": f"Bearer {limiter.accounts.create_key('user:42').key}"}
    assert limiter.decide(request("/api/password", headers=sent)).status == 401
    for ignored in (request("/health", headers=sent), request(method="OPTIONS", headers=sent)):
        decision = limiter.decide(ignored)
        assert (decision.status, decision.user, decision.token_error) == (200, None, None)
    sent["Cookie"] = f"token={bearer('7')[7:]}"
    assert limiter.decide(request("/api/password", headers=sent)).user == "7"


def test_each_key_has_a_rate_of_its_own(deploy):
    limiter = deploy(**POLICY)
    one, two = (limiter.accounts.create_key("org:acme").key for _ in range(2))
    assert [use(limiter, key, "/api/each").reason for key in (one, two, one)] == [
        None,
        None,
        "rate",
    ]


@pytest.mark.parametrize("quota", ["900/day", "900/month"])
def test_five_calls_at_first_and_then_one(watched, quota):
    limiter, store = watched(**POLICY, plans={"pro": {"quota": quota, "renews": "billing"}})
    key = limiter.accounts.create_key("org:acme").key
    limiter.accounts.set_plan("org:acme", "pro", limit=7)
    assert len(store.during(lambda: use(limiter, key))) <= 5
    assert store.during(lambda: use(limiter, key)) == ["write"]
    assert use(limiter, key).remaining == 4


def test_a_wrong_key_costs_one_call_at_most(watched):
    limiter, store = watched(**POLICY)
    unknown = new_key("acme")
    keys = ["nonsense", "acme_", unknown[:-1] + "!", unknown.swapcase(), "é" * 9000, *[unknown] * 9]
    assert [use(limiter, key).status for key in keys] == [401] * len(keys)
    assert store.calls == ["touch"]


def test_a_revoked_key_fails_at_once_and_the_others_go_on(deploy, clock):
    one, two, three = (deploy(**POLICY) for _ in range(3))
    gone, kept = (one.accounts.create_key("user:42") for _ in range(2))
    assert all(use(each, made.key).allowed for each in (one, two, three) for made in (gone, kept))
    one.accounts.revoke_key("user:42", gone.id)
    assert use(one, kept.key).remaining == 193
    assert [use(each, gone.key).status for each in (one, two)] == [401, 401]
    assert use(two, kept.key).remaining == 192
    clock.advance(10)
    assert use(three, gone.key, "/api/status").status == 401
    for key_id in (gone.id, kept.key):
        with pytest.raises(NotFoundError) as raised:
            one.accounts.revoke_key("user:42", key_id)
        assert kept.key not in str(raised.value)


@pytest.mark.parametrize("by_token", [False, True])
@pytest.mark.parametrize("wait", [300, 86400])
def test_a_revocation_that_races_a_renewal_is_not_undone(deploy, watched, clock, wait, by_token):
    (renewing, store), other = watched(**POLICY), deploy(**POLICY)
    made = other.accounts.create_key("user:42")
    assert use(other, made.key).allowed
    clock.advance(wait)
    assert use(renewing, made.key, "/api/status").allowed
    assert use(other, made.key, "/api/status").allowed
    store.once("after", "load", lambda: other.accounts.revoke_key("user:42", made.id))
    raced = renewing.decide(request(user="42")) if by_token else use(renewing, made.key)
    assert raced.allowed == by_token
    assert [use(each, made.key).status for each in (other, renewing)] == [401, 401]


@pytest.mark.parametrize("calls_before", range(6))
def test_a_revocation_that_fails_halfway_can_be_run_again(deploy, watched, calls_before):
    (owner, store), serving = watched(**POLICY), deploy(**POLICY)
    made = owner.accounts.create_key("user:42")
    assert use(serving, made.key).allowed
    store.fail_from(calls_before, StoreError)
    with pytest.raises(StoreError):
        owner.accounts.revoke_key("user:42", made.id)
    store.mend()
    owner.accounts.revoke_key("user:42", made.id)
    assert use(serving, made.key).status == 401
    assert len(owner.accounts.usage("user:42").changes) == 2


def test_rotation_and_expiry(deploy, clock):
    limiter = deploy(**POLICY)
    old = limiter.accounts.create_key("user:42", "ci", moment(clock.now + 120_000), by="ops")
    assert use(limiter, old.key).allowed
    new = limiter.accounts.rotate_key("user:42", old.id, timedelta(minutes=1))
    listed = [
        (k.name, k.created_by, k.until, k.last_used) for k in limiter.accounts.keys("user:42")
    ]
    assert listed == [
        ("ci", "ops", moment(clock.now + 60_000), moment(clock.now)),
        ("ci", "app", moment(clock.now + 120_000), None),
    ]
    for wait, statuses in ((59, [200, 200]), (1, [401, 200]), (60, [401, 401])):
        clock.advance(wait)
        assert [use(limiter, made.key).status for made in (old, new)] == statuses
    assert limiter.accounts.keys("user:42") == []


@pytest.mark.parametrize("mode", ["enforce", "shadow"])
def test_an_outage_trusts_only_a_key_that_was_verified_lately(watched, clock, mode):
    limiter, store = watched(**POLICY, mode=mode)
    seen, unseen = (limiter.accounts.create_key("user:42").key for _ in range(2))
    for _ in range(2):
        clock.advance(200)
        assert use(limiter, seen).allowed
    store.fail_from(0, StoreUnavailable)
    clock.advance(300)
    decision = use(limiter, seen)
    assert (decision.degraded, decision.caller) == (True, "user:42")
    assert use(limiter, unseen).status == 503
    clock.advance(1)
    assert use(limiter, seen).status == 503


class TestLimits:
    @pytest.fixture
    def store(self, memory):
        return memory

    def test_25_live_keys(self, deploy):
        accounts = deploy(**POLICY).accounts
        made = [accounts.create_key("user:42") for _ in range(25)]
        with pytest.raises(InputError, match="25 keys"):
            accounts.create_key("user:42")
        accounts.rotate_key("user:42", made[0].id, timedelta(0))
        assert len(accounts.keys("user:42")) == 25

    def test_keys_have_to_be_on(self, deploy):
        with pytest.raises(PolicyError, match=r"\[keys\]"):
            deploy().accounts.create_key("user:42")
        assert deploy().decide(request(headers={"X-API-Key": "theirs"})).remaining == 49


def test_an_ambiguous_path_in_shadow_mode_still_honours_revocations_and_blocks(deploy):
    routes = [*ROUTES, {"paths": ["/api/export"], "quota": "exports"}]
    plans = {"pro": {"quotas": {"exports": "5/day"}}}
    limiter = deploy(**POLICY | {"routes": routes}, mode="shadow", plans=plans)
    made, path = limiter.accounts.create_key("user:42"), "/api/export/../search"
    passed = use(limiter, made.key, path)
    assert (passed.status, passed.reason) == (200, "path")
    limiter.accounts.block("user:42")
    blocked = limiter.decide(request(path, user="42"))
    assert (blocked.status, blocked.reason) == (429, "blocked")
    limiter.accounts.revoke_key("user:42", made.id)
    assert use(limiter, made.key, path).status == 401


def test_a_record_that_has_had_keys_lasts_until_forget_removes_them(deploy, clock):
    limiter = deploy(**POLICY)
    accounts = limiter.accounts
    made = accounts.create_key("user:42", until=moment(clock.now + 1000))
    clock.advance(2)
    assert limiter.core.plans.record(Account("user", "42")).expiry(clock.now) is None
    accounts.forget("user:42")
    assert accounts.owner_of_key(made.key) is None


def test_made_up_keys_cost_one_write_between_them_and_hold_no_live_key_back(watched):
    limiter, store = watched(**POLICY)
    made = limiter.accounts.create_key("user:42")
    calls = store.during(lambda: [use(limiter, new_key("acme")) for _ in range(9)])
    assert calls == ["touch"] + ["load"] * 8
    assert use(limiter, made.key).remaining == 199
    assert limiter.accounts.keys("user:42")[0].last_used


def test_the_last_keys_that_ended_still_name_their_account_until_it_is_forgotten(deploy):
    limiter = deploy(**POLICY)
    accounts, oldest = limiter.accounts, limiter.accounts.create_key("user:42")
    ended = []
    for _ in range(ENDED_KEYS_KEPT):
        ended.append(accounts.create_key("user:42"))
        accounts.revoke_key("user:42", ended[-1].id)
    accounts.create_key("user:42")
    accounts.rotate_key("user:42", oldest.id, timedelta(0))
    owners = [accounts.owner_of_key(each.key) for each in (*ended, oldest)]
    assert owners == [None] + ["user:42"] * ENDED_KEYS_KEPT
    assert use(limiter, ended[-1].key).status == 401
    accounts.forget("user:42")
    assert not any(accounts.owner_of_key(each.key) for each in (*ended, oldest))
