"""A refused token leaves its cause in the log, and `token --explain` gives the same."""

import json

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.builders import JWT_SECRET, bearer, request

ISSUER = "https://id.example.com"


def token(claims=(), key=JWT_SECRET, algorithm="HS256"):
    payload = json.dumps({"sub": "42", **dict(claims)}).encode()
    return jwt.api_jws.encode(payload, key, algorithm)


def sent(text):
    return request(headers={"Authorization": f"Bearer {text}"})


REFUSALS = [
    ({"issuer": ISSUER}, token({"iss": f"{ISSUER}/"}), f'"{ISSUER}/", but tokens.issuer is'),
    ({"issuer": ISSUER}, token({"iss": "a\n\x1b[2J"}), r'"a\n\u001b[2J"'),
    ({"audience": ["a", "b"]}, token({"aud": ["c"]}), '"c", but tokens.audience is "a" or "b"'),
    ({"audience": "a"}, token(), "Its audience is missing"),
    ({"user_claim": "uid"}, token({"id": 1}), 'Its claims are "sub", "id".'),
    ({}, token(key=ec.generate_private_key(ec.SECP256R1()), algorithm="ES256"), "tokens.jwks_url"),
    ({}, token(key=JWT_SECRET * 2, algorithm="HS512"), "not HS256"),
    ({}, token(key=JWT_SECRET + "\n"), "does not match TIERLINE_JWT_SECRET"),
    ({}, "base64-eyJhY2Nlc3NfdG9rZW4iOiJ4In0", "tokens.cookie"),
    ({}, token() + "…", "outside ASCII"),
    ({}, token({"exp": 1}), "expired"),
    ({}, token({"iat": 1_900_000_000_000}), "not milliseconds"),
    ({}, token({"exp": "soon"}), "Its exp is no time"),
    ({}, token({"padding": "x" * 16_384}), "16 KB"),
    ({"jwks_url": "http://127.0.0.1/never-asked", "issuer": ISSUER}, token(), "remove that key"),
]


@pytest.mark.parametrize(("tokens", "text", "said"), REFUSALS, ids=[case[2] for case in REFUSALS])
def test_the_cause_is_named_and_the_token_is_not(
    deploy, caplog, run, policy_file, tokens, text, said
):
    assert deploy(tokens=tokens).decide(sent(text)).plan == "anon"
    [logged] = caplog.messages
    assert said in logged
    assert not any(part in logged for part in (*text.split("."), JWT_SECRET))

    policy_file(tokens=tokens)
    result = run("token", "--explain", "--json", input=text)
    assert result.exit_code == 1
    assert logged == f"A token was refused. {json.loads(result.stdout)['reason']}"


@pytest.mark.parametrize(
    ("stored", "said"),
    [
        (JWT_SECRET + "\n", "ends with a line break"),
        (json.dumps({"secret": JWT_SECRET}), "looks like JSON"),
        ("", "no secret"),
    ],
)
def test_a_secret_that_was_stored_wrongly(deploy, caplog, monkeypatch, stored, said):
    monkeypatch.setenv("TIERLINE_JWT_SECRET", stored)
    deploy().decide(sent(token()))
    assert said in caplog.text
    assert JWT_SECRET not in caplog.text


def test_each_cause_is_logged_once_a_minute(deploy, caplog, clock):
    limiter = deploy(tokens={"issuer": ISSUER})
    for second in range(61):
        limiter.decide(sent(token({"iss": second})))
        limiter.decide(sent(f"nonsense-{second}"))
        assert caplog.text.count("A token was refused") == (2 if second < 60 else 4)
        clock.advance(1)


def test_a_stale_token_beside_a_good_one_is_not_logged(deploy, caplog):
    deploy().decide(request(headers={"Cookie": f"token=stale; token={token()}"}))
    assert not caplog.messages


@pytest.mark.parametrize(
    ("headers", "said"),
    [({"Authorization": f"JWT {token()}"}, "Bearer"), ({"Cookie": "token.0=base64-e"}, "pieces")],
)
def test_a_sign_in_that_is_sent_in_another_way_is_pointed_out(deploy, caplog, headers, said):
    assert deploy().decide(request(headers=headers)).token_error is None
    assert said in caplog.text


def test_explain_shows_what_the_backend_would_get(run, policy_file):
    policy_file(tokens={"forward_claims": ["name"]})
    result = run("token", "--explain", input=f"\ufeff{bearer('42', name=chr(27))}\r\n")
    assert result.exit_code == 0
    assert result.stdout.split() == ["Token", "accepted", "User", "42", "claim_name", r"\x1b"]


@pytest.mark.parametrize("words", [[], ["--explain"], ["42", "--explain"]])
def test_token_needs_a_user_or_a_token(run, policy_file, words):
    policy_file()
    assert run("token", *words, input="").exit_code == 2
