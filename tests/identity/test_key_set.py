from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from jwt.algorithms import ECAlgorithm, RSAAlgorithm

from tests.support.builders import JWT_SECRET, request
from tests.support.service import serving

ISSUER = "https://id.example.com"
OLD, NEW = rsa.generate_private_key(65537, 2048), ec.generate_private_key(ec.SECP256R1())
OLD_JWK = RSAAlgorithm.to_jwk(OLD.public_key(), as_dict=True) | {"kid": "old"}
NEW_JWK = ECAlgorithm.to_jwk(NEW.public_key(), as_dict=True) | {"kid": "new", "alg": "ES256"}


@pytest.fixture
def issuer():
    with serving(lambda _: (200, {"keys": [OLD_JWK]})) as service:
        yield service


@pytest.fixture
def accepts(deploy, issuer):
    limiter = deploy(tokens={"jwks_url": issuer.url, "issuer": ISSUER})

    def ask(key, algorithm, kid):
        token = jwt.encode({"sub": "42", "iss": ISSUER}, key, algorithm, kid and {"kid": kid})
        return limiter.decide(request(headers={"Authorization": token})).user == "42"

    return ask


def test_keys_are_fetched_once_and_rotation_is_picked_up(accepts, issuer, clock):
    assert accepts(OLD, "RS256", "old")
    assert accepts(OLD, "PS512", None)
    assert len(issuer.requests) == 1

    issuer.reply = lambda _: (200, {"keys": [NEW_JWK]})
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda _: accepts(NEW, "ES256", "new"), range(8)))
    assert len(issuer.requests) == 2
    assert not accepts(OLD, "RS256", "old")


def test_a_withdrawn_key_stops_working_unprompted(accepts, issuer, clock, caplog):
    assert accepts(OLD, "RS256", "old")
    issuer.reply = lambda _: (200, {"keys": [NEW_JWK]})
    clock.advance(15 * 60)
    assert not accepts(OLD, "RS256", "old")
    assert "No key at tokens.jwks_url signed it" in caplog.text


def test_unknown_key_ids_refetch_at_most_once_a_minute(accepts, issuer, clock):
    assert accepts(OLD, "RS256", "old")
    for number in range(120):
        assert not accepts(NEW, "ES256", f"made-up-{number}")
        clock.advance(1)
    assert len(issuer.requests) == 1 + 2


@pytest.mark.parametrize("down", [(503, {}), (302, {}), (200, {"keys": []}), (200, "maintenance")])
def test_the_last_keys_hold_through_an_outage(accepts, issuer, clock, down):
    assert accepts(OLD, "RS256", "old")
    issuer.reply = lambda _: down
    clock.advance(86400)
    assert all(accepts(OLD, "RS256", "old") for _ in range(5))
    assert len(issuer.requests) == 2


def test_an_instance_that_starts_in_an_outage_recovers(accepts, issuer, clock, caplog):
    working, issuer.reply = issuer.reply, lambda _: (500, {})
    assert not any(accepts(OLD, "RS256", "old") for _ in range(5))
    assert len(issuer.requests) == 1
    assert "The key set could not be read" in caplog.text
    issuer.reply = working
    clock.advance(5)
    assert accepts(OLD, "RS256", "old")


def test_only_public_signing_keys_count(accepts, issuer):
    published_secret = jwt.algorithms.HMACAlgorithm.to_jwk(JWT_SECRET, as_dict=True) | {"kid": "s"}
    keys = ["junk", {"kty": "RSA"}, published_secret, NEW_JWK | {"use": "enc"}, OLD_JWK]
    issuer.reply = lambda _: (200, {"keys": keys})
    assert accepts(OLD, "RS256", "old")
    assert not accepts(JWT_SECRET, "HS256", "s")
    assert not accepts(JWT_SECRET, "HS256", "old")
    assert not accepts(NEW, "ES256", "new")


@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize(("mode", "status"), [("enforce", 503), ("shadow", 200)])
def test_a_token_that_cannot_be_checked_is_no_bad_token(
    deploy, issuer, clock, is_warm, mode, status
):
    tokens = {"jwks_url": issuer.url, "issuer": ISSUER, "on_invalid": "reject"}
    limiter = deploy(tokens=tokens, mode=mode)

    def ask(key, algorithm, kid, path="/api/search"):
        token = jwt.encode({"sub": "42", "iss": ISSUER}, key, algorithm, {"kid": kid})
        return limiter.decide(request(path, headers={"Authorization": token}))

    if is_warm:
        ask(OLD, "RS256", "old")
    issuer.reply = lambda _: (503, {})
    counted, free = ask(NEW, "ES256", "new"), ask(NEW, "ES256", "new", "/api/health")
    assert (counted.status, counted.token_error, free.status) == (status, None, 200)
    assert limiter.decide(request()).allowed
    issuer.reply = lambda _: (200, {"keys": [NEW_JWK]})
    clock.advance(60)
    assert ask(NEW, "ES256", "new").user == "42"


def test_a_rotation_just_after_an_unknown_key_takes_nobody_for_a_guest(deploy, issuer, clock):
    limiter = deploy(tokens={"jwks_url": issuer.url, "issuer": ISSUER})

    def ask(kid):
        token = jwt.encode({"sub": "42", "iss": ISSUER}, NEW, "ES256", {"kid": kid})
        decision = limiter.decide(request(headers={"Authorization": token}))
        return decision.user or decision.token_error or decision.status

    assert [ask("junk"), ask("more junk")] == ["invalid", "invalid"]
    issuer.reply = lambda _: (200, {"keys": [NEW_JWK]})
    assert [ask("new"), ask("withdrawn"), ask("junk")] == [503, 503, "invalid"]
    assert len(issuer.requests) == 2
    clock.advance(60)
    assert [ask("new"), ask("withdrawn")] == ["42", "invalid"]
    assert len(issuer.requests) == 3
