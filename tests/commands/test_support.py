import pytest

from tests.support.builders import request
from tests.support.deliveries import PERIOD
from tierline.accounts.callback import CallbackSource
from tierline.accounts.changes import Change
from tierline.accounts.editor import Editor
from tierline.accounts.entitlements import Entitlement
from tierline.identity.callers import Account


@pytest.fixture(params=["dynamodb", "redis"])
def store(request, monkeypatch, policy_file):
    policy_file(timezone="America/Sao_Paulo", addresses={"plans": {"198.51.100.0/24": "pro"}})
    monkeypatch.setenv("TIERLINE_STORE", request.getfixturevalue(f"{request.param}_url"))
    return request.getfixturevalue({"redis": "redis_store"}.get(request.param, "dynamodb"))


@pytest.fixture
def limiter(deploy):
    return deploy(timezone="America/Sao_Paulo")


def test_usage_uses_up_nothing(ask, limiter, clock):
    limiter.decide(request(user="42"))
    assert [ask("usage", "user:42") for _ in range(2)][-1].items() >= {
        "caller": "user:42",
        "plan": "free",
        "limit": 200,
        "used": 1,
        "remaining": 199,
        "reset": clock() + 15 * 3600,
        "granted": 0,
        "source": "default",
        "since": None,
        "until": None,
    }.items()


def test_a_grant_lasts_the_period_and_survives_a_reset(ask, limiter, clock):
    limiter.decide(request(user="42"))
    assert ask("grant", "user:42", 5)["remaining"] == 204
    assert ask("reset", "user:42")["used"] == 0
    assert limiter.decide(request(user="42")).remaining == 204
    clock.advance(86400)
    assert limiter.decide(request(user="42")).limit == 200


def test_a_plan_by_hand_is_explained(run, ask, limiter):
    shown = run("plan", "set", "user:42", "pro", "--until", "2030-02-01").stdout
    assert (
        "given by hand, since 2030-01-15 09:00:00 America/Sao_Paulo, until 2030-02-01 00:00"
        in shown
    )
    assert limiter.decide(request(user="42")).plan == "pro"
    assert (
        ask("plan", "clear", "user:42")["plan"] == limiter.decide(request(user="42")).plan == "free"
    )


def test_a_subscription_is_explained(run, ask, store, limiter, clock):
    word = Entitlement(clock.now, prices=("price_pro",), until=clock.now + PERIOD * 1000)
    Editor(limiter.core).record_event(
        Account("user", "42"), "stripe:sub_A", word, Change.new(clock.now, "test")
    )
    assert "Stripe subscription sub_A, since 2030-01-15" in run("usage", "user:42").stdout
    assert ask("usage", "user:42")["until"] == clock() + PERIOD


@pytest.mark.parametrize(
    ("typed", "caller", "plan"),
    [
        ("ip:2001:DB8:0:1::a", "ip:2001:db8::/56", "anon"),
        ("ip:2001:db8::/56", "ip:2001:db8::/56", "anon"),
        ("ip:::ffff:198.51.100.9", "ip:198.51.100.9", "pro"),
        ("ip:unknown", "ip:unknown", "anon"),
    ],
)
def test_an_address_is_named_as_the_authorizer_names_it(ask, store, typed, caller, plan):
    usage = ask("usage", typed)
    assert (usage["caller"], usage["plan"]) == (caller, plan)


def test_an_id_stays_text_in_the_terminal(run, store):
    assert "user:\\x1b[2J\\n" in run("usage", "user:\x1b[2J\n").stdout


@pytest.mark.parametrize("store", ["dynamodb"], indirect=True)
@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("reset 42", "user:42"),
        ("usage user:", "'user:' is not a caller"),
        ("usage ip:203.0.113", "'ip:203.0.113' is not a caller"),
        ("reset ip:2001:db8::/32", "/56"),
        ("grant user:42 0", "N"),
        ("plan set user:42 platinum", "free, pro"),
        ("plan set user:42 anon", "free, pro"),
        ("plan set ip:203.0.113.7 pro", "addresses.plans"),
        ("plan set user:42 pro --until soon", "2030-01-31"),
        ("plan set user:42 pro --until 2020-01-01", "has passed"),
        ("usage user:42 --store mysql://db", "dynamodb://<table>"),
        ("--policy absent.toml usage user:42", "absent.toml"),
    ],
)
def test_a_wrong_call_says_why_and_changes_nothing(run, store, aws, command, named):
    result = run(*command.split())
    assert (result.exit_code, aws.calls) == (2, [])
    assert named in result.stderr


@pytest.mark.parametrize("store", ["dynamodb"], indirect=True)
def test_a_store_that_fails_is_exit_status_1(run, store):
    result = run("usage", "user:42", "--store", "dynamodb://misspelt")
    assert result.exit_code == 1
    assert "There is no table misspelt" in result.stderr


def test_usage_says_that_it_cannot_ask_the_app(run, deploy):
    app = deploy(source=CallbackSource(lambda _: "pro"), timezone="America/Sao_Paulo")
    assert "a command cannot ask it" in run("usage", "user:42").output
    app.decide(request(user="42"))
    assert "A command cannot ask your app" in run("usage", "user:42").output
    app.accounts.set_plan("user:42", "pro")
    assert "cannot ask" not in run("usage", "user:42").output + run("usage", "ip:192.0.2.1").output
