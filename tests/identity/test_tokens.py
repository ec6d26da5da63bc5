import json

import jwt
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import JWT_SECRET, bearer, make_policy, request
from tierline.limiter import Limiter
from tierline.stores.memory import MemoryStore

TOKEN = bearer("42").split()[1]


def signed(claims, key=JWT_SECRET, algorithm="HS256"):
    token = jwt.api_jws.encode(json.dumps(claims).encode(), key, algorithm)
    return request(headers={"Authorization": f"Bearer {token}"})


@pytest.mark.parametrize(
    "headers",
    [
        {"authorization": f"bearer   {TOKEN} "},
        {"Authorization": TOKEN},
        {"Cookie": f'prefs={{"a": 1; b}}; token={TOKEN}; theme=dark'},
        {"Cookie": f'token="{TOKEN}"'},
        {"Cookie": f"token=Bearer%20{TOKEN}"},
        {"Cookie": f"token=stale; token={TOKEN}"},
        {"Authorization": "Bearer undefined", "Cookie": f"token={TOKEN}"},
        {"Authorization": "Basic dXNlcjpwYXNz", "Cookie": f"token={TOKEN}"},
        [("Cookie", "theme=dark"), ("Cookie", f"token={TOKEN}")],
    ],
)
def test_tokens_as_clients_send_them(deploy, headers):
    decision = deploy().decide(request(headers=headers))
    assert (decision.caller, decision.plan, decision.token_error) == ("user:42", "free", None)


@pytest.mark.parametrize(
    "headers",
    [{"Authorization": "Basic eA=="}, {"Authorization": "Bearer "}, {"Cookie": "token=; xtoken=1"}],
)
def test_what_is_no_token_is_no_error(deploy, headers):
    decision = deploy(tokens={"on_invalid": "reject"}).decide(request(headers=headers))
    assert (decision.status, decision.plan, decision.token_error) == (200, "anon", None)


def test_a_number_and_its_text_are_one_user_and_no_address(deploy):
    limiter = deploy()
    subjects = [42, "42", 42.0, "ip:203.0.113.7", "x" * 8000, "x" * 7999 + "y"]
    left = [limiter.decide(signed({"sub": sub})).remaining for sub in subjects]
    assert left == [199, 198, 197, 199, 199, 199]
    assert limiter.decide(request()).remaining == 49


@pytest.mark.parametrize(
    "bad",
    [
        signed({"sub": "42"}, key="another-secret-0123456789abcdef-0123"),
        signed({"sub": "42"}, key=None, algorithm="none"),
        signed(["sub"]),
        signed({}),
        *(signed({"sub": sub}) for sub in (True, None, "", 1.5, ["42"], "\ud800", "x" * 8193)),
        *(signed({"sub": "42", "exp": exp}) for exp in ("soon", None, float("nan"), 10**400)),
        signed({"sub": "42", "padding": "x" * 16_384}),
    ],
)
def test_a_bad_token_counts_as_anonymous(deploy, bad):
    decision = deploy().decide(bad)
    assert (decision.remaining, decision.user, decision.token_error) == (49, None, "invalid")


@given(st.text() | st.text("eyJ0.-_=%", max_size=40), st.sampled_from(["Authorization", "Cookie"]))
def test_a_malformed_token_never_crashes_a_request_or_makes_it_free(text, header):
    limiter = Limiter(make_policy(), MemoryStore())
    value = f"Bearer {text}" if header == "Authorization" else f"token={text}"
    assert limiter.decide(request(headers={header: value})).remaining == 49


@pytest.mark.parametrize(
    ("claim", "offset", "error"),
    [
        ("exp", -29, None),
        ("exp", -30, "expired"),
        ("nbf", 30, None),
        ("nbf", 31, "invalid"),
        ("iat", 30, None),
        ("iat", 31, "invalid"),
    ],
)
def test_clocks_may_differ_by_30_seconds(deploy, clock, claim, offset, error):
    assert deploy().decide(signed({"sub": "42", claim: clock() + offset})).token_error == error


@pytest.mark.parametrize(
    ("settings", "claims", "accepted"),
    [
        ({}, {"aud": "other", "iss": "other"}, True),
        ({"issuer": "us"}, {"iss": "us"}, True),
        ({"issuer": "us"}, {"iss": "u"}, False),
        ({"issuer": "us"}, {}, False),
        ({"audience": "app"}, {"aud": ["x", "app"]}, True),
        ({"audience": "app"}, {"aud": "apple"}, False),
        ({"audience": "app"}, {"client_id": "app"}, True),
        ({"audience": "app"}, {"client_id": "app", "aud": "x"}, False),
        ({"audience": "app"}, {}, False),
        ({"user_claim": "uid"}, {}, False),
        ({"user_claim": "uid"}, {"uid": 7}, True),
        ({"issuer": ["a", "b"]}, {"iss": "b"}, True),
        ({"issuer": ["a", "b"]}, {"iss": "ab"}, False),
        ({"issuer": ["a", "b"]}, {"iss": ["a"]}, False),
        ({"audience": ["web", "app"]}, {"aud": [{}, "app"]}, True),
        ({"audience": ["web", "app"]}, {"aud": "ap"}, False),
        ({"user_claim": "user.id"}, {"user": {"id": 7}}, True),
        ({"user_claim": "user.id"}, {"user": "id"}, False),
    ],
)
def test_issuer_audience_and_user_claim(deploy, settings, claims, accepted):
    decision = deploy(tokens=settings).decide(signed({"sub": "42", **claims}))
    assert (decision.user is not None) == accepted


def test_only_the_named_claims_are_forwarded(deploy):
    limiter = deploy(tokens={"forward_claims": ["email", "roles", "verified", "absent"]})
    claims = {"sub": 1, "email": "a@example.com", "roles": ["é"], "verified": False, "phone": "5"}
    forwarded = {"email": "a@example.com", "roles": '["é"]', "verified": "false"}
    assert limiter.decide(signed(claims)).claims == forwarded
    assert limiter.decide(signed(claims | {"exp": 1})).claims == {}


def test_a_claims_name_is_tried_as_written_and_then_as_a_path(deploy):
    limiter = deploy(tokens={"forward_claims": ["o.id", "o.role", "o.id.x"]})
    claims = {"sub": 1, "o.id": "written", "o": {"id": "nested", "role": "admin"}}
    assert limiter.decide(signed(claims)).claims == {"o.id": "written", "o.role": "admin"}


def test_required_tokens(deploy):
    limiter = deploy(
        tokens={"required": True, "on_invalid": "reject"},
        routes=[{"paths": ["/api/search"], "token_required": False}],
    )
    nonsense = {"Authorization": "Bearer nonsense"}
    assert limiter.decide(request("/unlisted")).status == 401
    assert limiter.decide(request("/unlisted", user="42")).status == 200
    assert limiter.decide(request("/unlisted", method="OPTIONS", headers=nonsense)).status == 200
    assert limiter.decide(request(headers=nonsense)).status == 401
    assert limiter.decide(request()).remaining == 49


def test_without_a_secret_no_token_is_accepted(deploy, monkeypatch):
    monkeypatch.setenv("TIERLINE_JWT_SECRET", "")
    assert deploy().decide(request(user="42")).token_error == "invalid"
