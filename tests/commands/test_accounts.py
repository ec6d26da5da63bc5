"""The commands for keys, credits, limits, blocks and forgetting, as a limiter then sees them."""

import re
from itertools import count

import pytest

from tests.support.builders import NO_WAITING, request
from tests.support.deliveries import signed, stripe_event
from tests.support.loopback import loopback
from tierline.errors import StoreUnavailable
from tierline.identity.api_keys import new_key
from tierline.payments.delivery import Delivery
from tierline.payments.receiver import Receiver
from tierline.request import Headers
from tierline_cli import options
from tierline_cli.local.http import HttpResponse

POLICY = {
    "keys": {"prefix": "acme"},
    "addresses": {"blocks": True},
    "plans": {"pro": {"quotas": {"exports": "2/month"}}},
    "routes": [{"paths": ["/api/search"]}, {"paths": ["/api/export"], "quota": "exports"}],
}
HOUR = 3600


@pytest.fixture(autouse=True)
def store(request, monkeypatch, policy_file):
    kind = getattr(request, "param", "redis")
    policy_file(**POLICY)
    monkeypatch.setenv("TIERLINE_STORE", request.getfixturevalue(f"{kind}_url"))
    return request.getfixturevalue("redis_store" if kind == "redis" else "dynamodb")


@pytest.fixture
def limiter(deploy):
    return deploy(**POLICY)


@pytest.fixture
def call(limiter):
    return lambda made: limiter.decide(request(headers={"X-API-Key": made["key"]}))


def plain(result):
    """What it printed, without the padding."""
    return re.sub(r" +", " ", result.stdout)


def test_a_key_works_until_it_is_revoked(run, ask, call, clock):
    made = ask("key", "create", "org:acme", "--name", "ci")
    assert made.keys() == {"id", "key", "name"}
    assert (call(made).caller, call(made).key_id) == ("org:acme", made["id"])

    (listed,) = ask("key", "list", "org:acme")["keys"]
    assert listed.items() >= {"id": made["id"], "name": "ci", "created": clock()}.items()
    assert (listed["until"], listed["hint"]) == (None, f"acme_…{made['key'][-4:]}")
    assert listed["last_used"] > clock() - 24 * HOUR

    assert run("key", "revoke", "org:acme", made["id"]).exit_code == 0
    assert call(made).status == 401
    assert "has no live keys" in run("key", "list", "org:acme").stdout


@pytest.mark.parametrize("end", [("--for", "2d"), ("--until", "2030-01-17T09:00-03:00")])
def test_a_key_ends_when_it_was_told_to(ask, call, clock, end):
    made = ask("key", "create", "user:42", *end)
    clock.advance(48 * HOUR - 1)
    assert call(made).allowed
    clock.advance(1)
    assert call(made).status == 401


@pytest.mark.parametrize(("flags", "hours"), [([], 24), (["--overlap", "2h"], 2)])
def test_a_rotated_key_lasts_the_overlap(ask, call, clock, flags, hours):
    old = ask("key", "create", "user:42", "--name", "ci")
    new = ask("key", "rotate", "user:42", old["id"], *flags)
    clock.advance(hours * HOUR - 1)
    assert (new["name"], call(old).status, call(new).status) == ("ci", 200, 200)
    clock.advance(1)
    assert (call(old).status, call(new).status) == (401, 200)


def test_a_leaked_key_is_found_and_replaced_at_once(run, ask, call, clock):
    _, leaked = (ask("key", "create", "org:acme") for _ in range(2))
    found = ask("key", "find", input=f"Bearer {leaked['key']}\r\n")
    assert (found["caller"], found["id"]) == ("org:acme", leaked["id"])

    shown = run("key", "rotate", found["caller"], found["id"], "--overlap", "0").stdout
    clock.advance(-5)  # an instance's clock may be behind the operator's

    assert (call(leaked).status, call({"key": shown.split()[1]}).status) == (401, 200)
    assert run("key", "find", input=leaked["key"]).exit_code == 1
    assert run("key", "find", input=leaked["key"][:-1]).exit_code == 2


@pytest.mark.parametrize("command", ["revoke", "rotate"])
def test_another_accounts_key_is_out_of_reach(run, ask, call, command):
    made = ask("key", "create", "user:42")
    result = run("key", command, "user:43", made["id"])
    assert (result.exit_code, call(made).status) == (1, 200)
    assert made["id"] in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        "key list {key}",
        "usage user:{key}",
        "key revoke user:42 {key}",
        "key revoke user:42 {id} --reason leaked:{key}",
        "key create user:42 --name {key}",
        "block ip:192.0.2.1 --reason {key}",
        "block ip:{key}",
    ],
)
def test_a_key_in_the_wrong_place_is_neither_repeated_nor_kept(run, ask, command):
    made = ask("key", "create", "user:42")
    results = run(*command.format(**made).split()), run("usage", "user:42")
    assert [each.output for each in results if made["key"][5:-4] in each.output] == []


def test_a_limit_of_its_own_lasts_as_long_as_the_plan(ask, limiter, clock):
    assert ask("plan", "set", "user:42", "pro", "--limit", 7, "--for", "1h")["limit"] == 7
    assert limiter.decide(request(user="42")).remaining == 6
    clock.advance(HOUR)
    assert limiter.decide(request(user="42")).limit == 200


def test_credits_with_an_id_count_once_and_say_so(run, ask):
    add = ("credits", "add", "user:42", 500, "--id", "order-7")
    assert ["has counted before" in run(*add).stderr for _ in range(2)] == [False, True]
    remove = ("credits", "remove", "user:42", 600, "--id", "order-7")
    assert [ask(*remove)["credits"] for _ in range(2)] == [-100, -100]
    assert "a debt of 100" in run("usage", "user:42").stdout


@pytest.mark.parametrize("store", ["dynamodb"], indirect=True)
def test_a_retry_after_a_lost_reply_is_not_called_a_repeat(limiter, aws):
    assert limiter.accounts.add_credits("user:1", 5, id="order-7")
    aws.faults = [None] * aws.calls.index("TransactWriteItems") + ["lose_reply"]
    assert limiter.accounts.add_credits("user:2", 5, id="order-7")
    assert (aws.faults, limiter.accounts.usage("user:2").credits) == ([], 5)


def test_a_named_quota_is_topped_up_apart(run, ask, limiter):
    assert "The plan free has none of it." in run("usage", "user:42").stdout
    run("plan", "set", "user:42", "pro")
    for path in ("/api/search", "/api/export"):
        limiter.decide(request(path, user="42"))

    run("grant", "user:42", 3, "--quota", "exports")
    run("credits", "add", "user:42", 9, "--quota", "exports")
    usage = ask("reset", "user:42", "--quota", "exports")

    assert (usage["limit"], usage["used"], usage["credits"]) == (5000, 1, 0)
    assert usage["quotas"]["exports"].items() >= {"limit": 5, "used": 0, "credits": 9}.items()
    assert "The quota exports\n Used 0 of 5 (3 granted)" in plain(run("usage", "user:42"))


def test_an_account_is_blocked_for_a_time_or_until_it_is_unblocked(run, ask, limiter):
    assert ask("block", "user:42", "--for", "24h")["blocked"] is True
    assert limiter.decide(request(user="42")).retry_after == 24 * HOUR
    assert "until it is unblocked" in run("block", "user:42").stdout
    assert ["no block" in run("unblock", "user:42").stderr for _ in range(2)] == [False, True]
    assert limiter.decide(request(user="42")).allowed


def test_usage_takes_a_range_as_the_list_of_blocks_names_it(run, ask, limiter):
    name = "ip:203.0.113.0/24"
    assert ask("usage", name) == {"caller": name, "blocked": False, "blocked_until": None}
    run("block", name, "--reason", "scraping")
    assert "reason: scraping" in run("usage", name).stdout
    assert ask("usage", name)["blocked"] is True


def test_an_address_is_shown_the_range_that_blocks_it(run, ask, limiter, clock):
    run("block", "ip:203.0.113.9/24", "--reason", "scraping")
    assert limiter.decide(request()).reason == "blocked"
    assert ask("block", "--list") == {"blocks": [{"caller": "ip:203.0.113.0/24", "until": None}]}
    for command in ("usage", "unblock"):
        shown = run(command, "ip:203.0.113.7").stdout
        assert re.search(r"The block on ip:203.0.113.0/24\n.*\n.*reason: scraping", shown)

    assert ask("unblock", "ip:203.0.113.0/24")["blocked"] is False
    clock.advance(30)
    assert limiter.decide(request()).allowed


@pytest.mark.parametrize(
    ("command", "key"), [("block ip:192.0.2.1", "addresses.blocks"), ("key create org:a", "[keys]")]
)
def test_what_the_policy_lacks_is_named(run, policy_file, command, key):
    policy_file()
    result = run(*command.split())
    assert (result.exit_code, key in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("flags", "answer", "goes"), [([], "", False), ([], "y\n", True), (["--yes"], "", True)]
)
def test_forgetting_asks_first(run, ask, call, flags, answer, goes):
    made = ask("key", "create", "user:42")
    run("credits", "add", "user:42", 5)

    result = run("forget", "user:42", *flags, input=answer)

    assert "cancels no subscription" in result.stderr
    found = result.exit_code, call(made).status, ask("usage", "user:42")["credits"]
    assert found == ((0, 401, 0) if goes else (1, 200, 5))


def test_usage_shows_keys_and_who_changed_what_as_text(run, ask, monkeypatch):
    monkeypatch.setenv("LOGNAME", "support")
    hostile, harmless = "[red]\x1b[2J\r\u202e", r"[red]\x1b[2J\r\u202e"
    made = ask("key", "create", "user:42", "--name", hostile)
    run("block", "user:42", "--reason", hostile)

    shown = plain(run("usage", "user:42", color=True))

    assert f"2030-01-15 12:00:00 UTC\x1b[0m support: blocked (reason: {harmless})" in shown
    assert f"The key {made['id']}" in shown
    assert shown.count(harmless) == 4
    assert not re.search("\x1b\\[2J|\r|\u202e", shown)


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"prices": ["price_new"]}, "No plan lists price_new."),
        ({"status": "unpaid"}, "Its status is unpaid"),
    ],
)
def test_usage_says_why_a_subscription_does_not_count(run, limiter, clock, fields, why):
    headers, body = signed("stripe", stripe_event(clock(), **fields), clock())
    Receiver(limiter).receive(
        "stripe", Delivery(Headers(headers.items()), body.encode()), clock.now
    )
    shown = plain(run("usage", "user:42"))
    assert "the default, as none of the records below counts" in shown
    assert f"Stripe subscription sub_A {why}" in shown


@pytest.mark.parametrize(
    ("status", "why"), [(200, "It names 'gold', which the policy lacks."), (503, "It is down")]
)
def test_usage_says_why_a_plan_source_gave_nothing(run, policy_file, monkeypatch, status, why):
    monkeypatch.setattr("tierline.accounts.sources.TIMEOUT", 30)
    with loopback(lambda _: HttpResponse(status, {}, b'{"plan": "gold"}')) as url:
        policy_file(plan_source={"kind": "http", "url": url + "/{user}"})
        assert f"your HTTP endpoint {why}" in plain(run("usage", "user:42"))


def test_a_name_that_the_report_shortened_is_refused(run, ask, limiter):
    limiter.decide(request(user="x" * 100))
    (top,) = ask("report")["top_users"]
    result = run("plan", "set", top["caller"], "pro")
    assert (result.exit_code, "Give the whole id" in result.stderr) == (2, True)
    assert ask("usage", "user:" + "x" * 100)["used"] == 1


@pytest.mark.parametrize("store", ["dynamodb"], indirect=True)
def test_a_wrong_call_names_the_fault_and_makes_no_call(run, aws):
    for command, named in {
        "key create acme": "'acme' is not a caller",
        "key create ip:192.0.2.1": "ip:192.0.2.1 is an address",
        "key create user:42 --until 2020-01-01": "2020-01-01",
        f"key create user:42 --name {'n' * 101}": "name must be text of at most 100",
        "key rotate user:42 abc --overlap soon": "'soon' is not a span",
        "plan set user:42 pro --limit 1,000": "'1,000' is not a valid whole number",
        "plan set user:42 pro --limit -1": "--limit",
        "plan set user:42 pro --until 31/01/2031": "'31/01/2031' is not a time",
        "credits add user:42 1.5": "'1.5'",
        "credits add user:42 1000000000001": "1000000000001",
        "credits add ip:192.0.2.1 5": "is an address",
        "credits remove user:42 5 --quota export": "'export'. Use one of: exports",
        "block ip:192.0.2.0/33": "192.0.2.0/33",
        "block ip:0.0.0.0/0": "too wide",
        "block user:42 --for 0": "--for",
        "block user:42 --for 1h --until 2031-01-01": "--for",
        f"block user:42 --reason {'r' * 501}": "reason must be text of at most 500",
        "block": "CALLER",
        "unblock ip:office": "office",
        "forget ip:192.0.2.1 --yes": "is an address",
    }.items():
        result = run(*command.split())
        assert (result.exit_code, aws.calls) == (2, []), command
        assert named in result.stderr


class GoesDown:
    """A store that answers so many calls, and then none."""

    def __init__(self, store, answered):
        self.store, self.calls = store, count(-answered)
        self.joins_writes = store.joins_writes

    def __getattr__(self, name):
        if next(self.calls) >= 0:
            raise StoreUnavailable("The store did not answer.")
        return getattr(self.store, name)


@pytest.mark.parametrize(
    ("command", "status", "credits"),
    [
        ("key revoke {caller} {id}", 401, 0),
        ("forget {caller} --yes", 401, 0),
        ("block {caller}", 429, 0),
        ("credits add {caller} 5 --id order-7", 200, 5),
    ],
)
def test_a_command_that_fails_at_any_call_is_finished_by_the_next_run(
    run, limiter, call, store, monkeypatch, command, status, credits
):
    monkeypatch.setattr(options, "RETRIES", NO_WAITING)
    for answered in count():
        caller = f"user:{answered}"
        made = vars(limiter.accounts.create_key(caller))
        assert call(made).allowed  # so that the instance has it cached
        words = command.format(caller=caller, **made).split()

        stores = iter([GoesDown(store, answered), store])
        monkeypatch.setattr(options, "chosen_store", stores.__next__)
        first = run(*words)
        if first.exit_code:
            assert "Run it again" in first.stderr
            assert run(*words).exit_code == 0

        assert (call(made).status, limiter.accounts.usage(caller).credits) == (status, credits)
        if not first.exit_code:
            break
    assert answered > 2


def test_a_store_that_no_app_can_share_is_pointed_out(run):
    assert "no app shares it" in run("block", "user:42", "--store", "memory://").stderr


def test_a_key_is_not_taken_for_a_broken_token(run):
    result = run("token", "--explain", input=new_key("acme"))
    assert (result.exit_code, "It is an API key" in result.stdout) == (1, True)
