import os

import pytest

from tests.support.aws_server import AwsServer
from tierline.runtime.aws import connect, sdk
from tierline.runtime.aws.lean import LeanClient


@pytest.fixture
def on_lambda(monkeypatch):
    """Lambda's settings and no others. Returns a function that adds more."""
    for name in list(os.environ):
        if name.startswith("AWS_") or name.upper().endswith(("_PROXY", "_CA_BUNDLE")):
            monkeypatch.delenv(name)

    def add(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(name, str(value))
        sdk._session.cache_clear()  # it remembers the credentials

    add(
        AWS_ACCESS_KEY_ID="ASIAEXAMPLE",
        AWS_SECRET_ACCESS_KEY="a/secret+key",
        AWS_SESSION_TOKEN="a/session+token==",
        AWS_DEFAULT_REGION="sa-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    )
    yield add
    sdk._session.cache_clear()


@pytest.fixture
def server(on_lambda):
    with AwsServer() as running:
        on_lambda(AWS_ENDPOINT_URL=running.url)
        yield running


@pytest.fixture(params=["lean", "botocore"])
def either(request, monkeypatch):
    """`connect`, giving each kind of client in turn."""
    is_lean = request.param == "lean"
    monkeypatch.setenv("TIERLINE_AWS_CLIENT", "" if is_lean else "botocore")

    def checked(service="dynamodb", timeout=30):
        client = connect(service, timeout)
        assert isinstance(client, LeanClient) == is_lean
        return client

    return checked
