"""`identify`, in every adapter that takes it."""

import enum
import uuid

import pytest

from tests.adapters.platforms import SEEING_THE_ANSWER
from tests.support.builders import ADDRESS, bearer, request
from tierline import InputError, Request, User
from tierline.accounts.changes import Change
from tierline.accounts.key_import import KeyImport
from tierline.accounts.record import ApiKey
from tierline.identity.api_keys import IMPORTED_HINT, digest_of
from tierline.identity.callers import Account

each_adapter = pytest.mark.parametrize("adapter", SEEING_THE_ANSWER)


@each_adapter
def test_a_key_wins_then_the_user_then_a_token_then_the_address(api):
    api = api(keys={"prefix": "acme"})
    key, token = api.limiter.accounts.create_key("user:key").key, {"Authorization": bearer("token")}
    api.call(headers=token | {"X-API-Key": key}, identify=lambda _: 1 / 0)
    api.call(headers=token, identify=lambda _: 42)
    api.call(headers=token, identify=lambda _: None)
    api.call(identify=lambda _: None)

    assert api.users == ["key", "42", "token", None]
    assert api.call(headers={"X-API-Key": key[:-1]}, identify=lambda _: 42).status_code == 401


@each_adapter
def test_it_is_not_asked_when_an_imported_key_wins(api):
    api, secret = api(keys={"prefix": "acme", "imported": True}), "9f" * 20
    change = Change.new(api.limiter.core.now(), "test")
    key = ApiKey(digest_of(secret), "", IMPORTED_HINT, change.at, change.by)
    KeyImport(api.limiter.core, change).add(Account("user", "key"), [key])
    api.call(headers={"Authorization": f"Token {secret}"}, identify=lambda _: 1 / 0)
    api.call(headers={"Authorization": "Token the-apps-own"}, identify=lambda _: 42)

    assert api.users == ["key", "42"]


@each_adapter
def test_it_is_asked_once_and_only_where_the_user_matters(api):
    routes = [
        {"paths": ["/paid"]},
        {"paths": ["/private"], "cost": 0, "token_required": True},
        {"paths": ["/by-user"], "cost": 0, "rate": "5/minute", "by": "user"},
        {"paths": ["/by-address"], "cost": 0, "rate": "5/minute", "by": "address"},
    ]
    api, asked, seen = api(routes=routes), [], []
    api.limiter.decider.listeners.append(seen.append)
    for path in ("/paid", "/private", "/by-user", "/by-address", "/unlisted"):
        assert api.call(path, identify=lambda _, p=path: asked.append(p) or 7).status_code == 200
    api.call("/paid", method="OPTIONS", identify=asked.append)

    assert asked == ["/paid", "/private", "/by-user"]
    assert [each.is_unasked for each in seen] == [False] * 3 + [True] * 3


@each_adapter
def test_a_user_with_a_bad_token_is_not_rejected_even_on_a_free_path(api):
    api, bad = api(tokens={"on_invalid": "reject"}), {"Authorization": "Bearer stale"}
    replies = [api.call("/free", headers=bad, identify=lambda _, u=user: u) for user in (7, None)]
    assert [each.status_code for each in replies] == [200, 401]


@each_adapter
def test_with_no_secret_the_apps_own_tokens_are_not_read(api, monkeypatch, logged):
    monkeypatch.delenv("TIERLINE_JWT_SECRET")
    api = api(tokens={"on_invalid": "reject"})
    reply = api.call(headers={"Authorization": "Bearer opaque"}, identify=lambda _: None)

    assert (reply.status_code, reply.headers.get("X-Token-Error")) == (200, None)
    assert "token was refused" not in logged()


@each_adapter
def test_its_error_is_raised_and_nothing_is_counted(api):
    api = api()
    with pytest.raises(ZeroDivisionError):
        api.call(identify=lambda _: 1 / 0)
    assert (api.left(), api.users) == ("49", [None])


def decide(limiter, user):
    return limiter.decide(Request("GET", "/api/search", ADDRESS, user=user))


def test_an_id_is_text_a_whole_number_or_a_uuid(deploy):
    limiter, long = deploy(), uuid.UUID(int=5)
    named = enum.Enum("Named", {"ANA": "ana"}, type=str).ANA
    callers = [decide(limiter, each).caller for each in (0, User(0), "0", long, named)]
    assert callers == ["user:0"] * 3 + [f"user:{long}", "user:ana"]


def test_a_member_spends_the_organisations_quota_and_has_claims(deploy):
    limiter = deploy(organisations=True, tokens={"forward_claims": ["roles"]})
    decide(limiter, User(1, org=9))
    made = decide(limiter, User(2, org="9", claims={"roles": ("a",), "other": 1}))

    assert (made.caller, made.user, made.org, made.remaining) == ("org:9", "2", "9", 198)
    assert made.claims == {"roles": '["a"]'}


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        (True, "not bool"),
        (1.0, "not float"),
        ({"id": 1}, "not dict"),
        (User(None), "not NoneType"),
        (" ", "not blank"),
        ("x" * 9000, "8,192"),
        ("\ud800", "valid characters"),
        (User(1, org="acme"), "organisations = true"),
        (User(1, claims=["admin"]), "must be a dict"),
        (User(1, claims={"roles": {"admin"}}), "set is not JSON"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_anything_else_is_refused_by_its_cause(deploy, user, cause):
    with pytest.raises(InputError, match=cause):
        decide(deploy(), user)


@pytest.mark.parametrize(
    ("headers", "is_unread"),
    [
        ({"Authorization": "Token 9944b09199c62bcf"}, True),
        ({"X-API-Key": "the-apps-own"}, True),
        ({"Cookie": "theme=dark; sessionid=abc"}, True),
        ({"Cookie": "theme=dark; csrftoken=abc"}, False),
        ({"Authorization": bearer("7")}, False),
        ({"Authorization": bearer("7", exp=1)}, False),
    ],
)
def test_the_log_names_identify_when_most_credentials_go_unread(deploy, caplog, headers, is_unread):
    limiter = deploy()
    for carriers in (10, 11):
        assert "`identify`" not in caplog.text
        for number in range(20):
            limiter.decide(request(headers=headers if number < carriers else {}))
    assert ("pass `identify`" in caplog.text) == is_unread
