"""The lean client against botocore. Where an address is AWS's own, nothing is sent."""

import json
import zlib

import botocore.session
import pytest
import time_machine
from botocore.exceptions import ClientError
from botocore.httpsession import get_cert_path

from tests.support.aws_server import HANG, HANG_UP, Reply
from tierline.errors import (
    NoSuchTable,
    SettingsError,
    StoreBusy,
    StoreContended,
    StoreError,
    StoreUnavailable,
)
from tierline.runtime.aws import AwsError, AwsUnavailable, connect, sdk
from tierline.runtime.aws.connections import trusted_authorities
from tierline.runtime.aws.endpoints import plain_endpoint
from tierline.stores import open_store

CALLS = {
    "dynamodb": ("get_item", {"TableName": "quotas", "Key": {"pk": {"S": "user:João ☃"}}}),
    "secretsmanager": ("get_secret_value", {"SecretId": "jwt"}),
    "events": ("put_events", {"Entries": [{"Source": "tierline", "Detail": "{}"}]}),
}


class Stopped(Exception):
    pass


def botocores_url(service):
    def stop(request, **_):
        raise Stopped(request.url.removesuffix("/"))

    client = sdk.client(service, 1)
    client.meta.events.register("before-send", stop)
    operation, parameters = CALLS[service]
    with pytest.raises(Stopped) as stopped:
        getattr(client, operation)(**parameters)
    return str(stopped.value)


@pytest.mark.parametrize("trace", ["Root=1-5759e988-bd86;Sampled=1;Lineage=a87b:1|68fd:5\r\n", ""])
def test_lambdas_trace_header_is_passed_on(server, on_lambda, trace):
    on_lambda(AWS_LAMBDA_FUNCTION_NAME="Authorizer", _X_AMZN_TRACE_ID=trace)
    operation, parameters = CALLS["events"]
    connect("events", 30).call(operation, parameters)
    getattr(sdk.client("events", 30), operation)(**parameters)
    ours, expected = (each.headers.get("x-amzn-trace-id") for each in server.received)
    assert (ours, bool(ours)) == (expected, bool(trace))


@pytest.mark.parametrize("token", ["a/session+token==", ""])
@pytest.mark.parametrize("service", CALLS)
def test_the_same_request_has_the_same_signature(server, on_lambda, service, token):
    on_lambda(AWS_SESSION_TOKEN=token)
    operation, parameters = CALLS[service]
    lean, theirs = connect(service, 30), sdk.client(service, 30)
    for moment in (1894751999, 1894752000):  # either side of midnight, when the key changes
        with time_machine.travel(moment, tick=False):
            lean.call(operation, parameters)
            getattr(theirs, operation)(**parameters)
        ours, expected = server.received[-2:]
        assert ours.body == expected.body
        assert "user-agent" not in ours.headers
        assert ours.headers.items() < expected.headers.items()
        assert ours.headers.get("x-amz-security-token", "") == token
        assert ours.headers["authorization"] == expected.headers["authorization"]


@pytest.mark.parametrize("account", ["", "123456789012"])
def test_every_region_has_botocores_endpoint_or_is_left_to_it(on_lambda, monkeypatch, account):
    on_lambda(AWS_ACCOUNT_ID=account)
    session, served = botocore.session.get_session(), set()
    for partition in session.get_available_partitions():
        for region in session.get_available_regions("dynamodb", partition):
            monkeypatch.setenv("AWS_DEFAULT_REGION", region)
            for service in CALLS:
                if endpoint := plain_endpoint(service):
                    assert endpoint.url == botocores_url(service)
                    served.add(partition)
    assert served == {"aws", "aws-cn", "aws-us-gov"}


@pytest.mark.parametrize("service", CALLS)
@pytest.mark.parametrize(
    "settings",
    [
        {"AWS_ENDPOINT_URL": "http://127.0.0.1:4566/", "AWS_ACCOUNT_ID": "123456789012"},
        {
            "AWS_ENDPOINT_URL": "http://127.0.0.1:4566",
            "AWS_ENDPOINT_URL_DYNAMODB": "https://tables.example",
            "AWS_ENDPOINT_URL_SECRETS_MANAGER": "https://secrets.example:8443",
            "AWS_ENDPOINT_URL_EVENTBRIDGE": "https://events.example",
        },
        {"AWS_USE_FIPS_ENDPOINT": "false", "AWS_USE_DUALSTACK_ENDPOINT": "false"},
        {"AWS_REGION": "eu-west-1"},
    ],
)
def test_a_chosen_endpoint_is_the_same(on_lambda, service, settings):
    on_lambda(**settings)
    assert plain_endpoint(service).url == botocores_url(service)


@pytest.mark.parametrize(
    "setting",
    [
        "TIERLINE_AWS_CLIENT=botocore",
        "AWS_USE_FIPS_ENDPOINT=true",
        "AWS_USE_DUALSTACK_ENDPOINT=True",
        "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true",
        "AWS_ACCOUNT_ID_ENDPOINT_MODE=disabled",
        "AWS_CREDENTIAL_EXPIRATION=2999-01-01T00:00:00Z",
        "AWS_DEFAULT_REGION=us-iso-east-1",
        "AWS_ENDPOINT_URL=https://gateway.example/dynamodb",
        "AWS_ENDPOINT_URL=https://gateway.example:443",
        "AWS_CA_BUNDLE=missing.pem",
        "HTTPS_PROXY=http://proxy.example:3128",
        "http_proxy=http://proxy.example:3128",
    ],
)
def test_any_other_setting_hands_over_to_botocore(on_lambda, setting):
    assert not isinstance(connect("dynamodb", 1), sdk.SdkClient)
    on_lambda(**dict([setting.split("=")]))
    assert isinstance(connect("dynamodb", 1), sdk.SdkClient)


def test_so_do_a_tables_arn_a_settings_file_and_missing_credentials(on_lambda, tmp_path):
    arn = "arn:aws:dynamodb:sa-east-1:123456789012:table/users"
    assert isinstance(connect("dynamodb", 1, arn), sdk.SdkClient)
    on_lambda(AWS_CONFIG_FILE=tmp_path / "config")
    assert plain_endpoint("dynamodb")
    (tmp_path / "config").write_text("[default]\nuse_fips_endpoint = true\n")
    assert plain_endpoint("dynamodb") is None
    on_lambda(AWS_CONFIG_FILE=tmp_path / "none", AWS_SECRET_ACCESS_KEY="")
    assert plain_endpoint("dynamodb") is None


def test_a_mistyped_choice_of_client_is_named(on_lambda):
    on_lambda(TIERLINE_AWS_CLIENT="boto")
    with pytest.raises(SettingsError, match="TIERLINE_AWS_CLIENT must be botocore"):
        connect("dynamodb", 1)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"REQUESTS_CA_BUNDLE": "a.pem"},
        {"REQUESTS_CA_BUNDLE": "a.pem", "AWS_CA_BUNDLE": "b.pem"},
    ],
)
def test_the_same_authorities_are_trusted(on_lambda, settings):
    on_lambda(**settings)
    verify = sdk.client("dynamodb", 1)._endpoint.http_session._verify
    assert trusted_authorities() == get_cert_path(verify)


def refusal(status, kind, **more):
    return Reply(status, json.dumps({"__type": kind, "message": "why"} | more).encode())


@pytest.mark.parametrize(
    "reply",
    [
        refusal(400, "com.amazonaws.dynamodb.v20120810#ResourceNotFoundException"),
        refusal(400, "com.amazon.coral.validate#ValidationException:http://internal.example/"),
        refusal(400, "ExpiredTokenException"),
        Reply(503, b"<html>Service Unavailable</html>"),
        Reply(413, b""),
    ],
)
def test_an_error_has_botocores_code(server, either, reply):
    server.replies = [reply, reply]
    with pytest.raises(ClientError) as theirs:
        sdk.client("dynamodb", 30).get_item(**CALLS["dynamodb"][1])
    with pytest.raises(AwsError) as ours:
        either().call(*CALLS["dynamodb"])
    assert ours.value.code == theirs.value.response["Error"]["Code"]


@pytest.mark.parametrize(
    ("reply", "meaning"),
    [
        (refusal(400, "a#ProvisionedThroughputExceededException"), StoreBusy),
        (refusal(400, "a#ThrottlingException"), StoreBusy),
        (refusal(400, "a#TransactionConflictException"), StoreContended),
        (
            refusal(400, "a#Canceled", CancellationReasons=[{"Code": "TransactionConflict"}]),
            StoreContended,
        ),
        (refusal(400, "a#AccessDeniedException"), StoreError),
        (refusal(400, "a#ResourceNotFoundException"), NoSuchTable),
        (refusal(500, "a#InternalServerError"), StoreUnavailable),
        (Reply(502, b"Bad Gateway"), StoreUnavailable),
        (Reply(200, b'{"Item": '), StoreUnavailable),
        (Reply(200, b"{}", {"Content-Length": 9, "Connection": "close"}), StoreUnavailable),
        (HANG_UP, StoreUnavailable),
    ],
)
def test_a_failure_means_the_same_to_the_store_and_is_sent_once(server, either, reply, meaning):
    server.replies = [reply]
    with pytest.raises(StoreError) as raised:
        open_store("dynamodb://quotas", 30).delete("key")
    assert (type(raised.value), len(server.received)) == (meaning, 1)


def test_a_silent_server_is_given_up_on(server, either):
    server.replies = [HANG]
    with pytest.raises(AwsUnavailable, match="no answer"):
        either(timeout=0.05).call(*CALLS["dynamodb"])


def test_a_reply_has_to_match_its_checksum(server, either):
    checksum = {"x-amz-crc32": zlib.crc32(b'{"used": 1}')}
    server.replies = [Reply(200, b'{"used": 1}', checksum), Reply(200, b'{"used": 9}', checksum)]
    client = either()
    assert client.call(*CALLS["dynamodb"]) == {"used": 1}
    with pytest.raises(AwsUnavailable, match="checksum"):
        client.call(*CALLS["dynamodb"])
