import os
import uuid

import boto3
import jwt
import pytest

from tests.support.builders import JWT_SECRET, request

ROTATED = "the-next-jwt-secret-0123456789abcdef"


@pytest.fixture
def rotate(aws, monkeypatch):
    client = boto3.client("secretsmanager")
    arn = client.create_secret(Name=uuid.uuid4().hex, SecretString=JWT_SECRET)["ARN"]
    monkeypatch.setenv("TIERLINE_JWT_SECRET", "the-arn-wins-over-this")
    monkeypatch.setenv("TIERLINE_JWT_SECRET_ARN", arn)
    return lambda: client.put_secret_value(SecretId=arn, SecretString=ROTATED)


def accepts(limiter, secret):
    token = jwt.encode({"sub": "42"}, secret)
    return limiter.decide(request(headers={"Authorization": token})).user == "42"


def test_a_rotated_secret_is_picked_up_by_its_first_token(deploy, rotate):
    limiter = deploy()
    assert accepts(limiter, JWT_SECRET)
    rotate()
    assert accepts(limiter, ROTATED)
    assert not accepts(limiter, JWT_SECRET)


def test_a_rotation_just_after_a_bad_token_takes_nobody_for_a_guest(deploy, rotate, aws, clock):
    limiter, junk = deploy(), "a-secret-that-was-never-ours-0123456789"

    def ask(secret, **claims):
        token = jwt.encode({"sub": "42", **claims}, secret)
        decision = limiter.decide(request(headers={"Authorization": token}))
        return decision.user or decision.token_error or decision.status

    assert [ask(JWT_SECRET), ask(junk)] == ["42", "invalid"]
    rotate()
    assert [ask(ROTATED), ask(ROTATED, iat=int(clock())), ask(junk, n=2)] == [503] * 3
    long_ago = int(clock()) - 3600
    assert {ask(junk), ask(junk, iat=long_ago), ask(junk, exp=long_ago)} == {"invalid"}
    assert aws.calls.count("GetSecretValue") == 2
    clock.advance(60)
    assert [ask(ROTATED), ask(junk, n=2)] == ["42", "invalid"]


def test_the_old_secret_stops_working_within_five_minutes(deploy, rotate, clock):
    limiter = deploy()
    assert accepts(limiter, JWT_SECRET)
    rotate()
    clock.advance(300)
    assert not accepts(limiter, JWT_SECRET)


def test_neither_an_outage_nor_bad_tokens_cause_a_call_a_request(
    deploy, rotate, aws, clock, caplog
):
    limiter = deploy()
    assert accepts(limiter, JWT_SECRET)
    assert not any(accepts(limiter, ROTATED) for _ in range(10))
    aws.outage = "error"
    clock.advance(3600)
    assert all(accepts(limiter, JWT_SECRET) for _ in range(10))
    assert aws.calls.count("GetSecretValue") == 3
    assert "TIERLINE_JWT_SECRET_ARN could not be read" in caplog.text


def test_a_cold_instance_without_its_secrets_takes_nobody_for_a_guest(
    deploy, rotate, aws, monkeypatch
):
    monkeypatch.setenv("TIERLINE_PROXY_SECRET_ARN", os.environ["TIERLINE_JWT_SECRET_ARN"])
    limiter = deploy(addresses={"proxy_secret_header": "x-secret"})
    aws.outage = "error"
    proxied = {"X-Secret": JWT_SECRET, "X-Forwarded-For": "198.51.100.1"}
    asked = [request(user="42"), request(headers=proxied), request()]
    assert [limiter.decide(each).status for each in asked] == [503, 503, 200]
