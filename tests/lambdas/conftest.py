import runpy
import uuid

import pytest

from tests.support.builders import ADDRESS
from tests.support.servers import ROOT

API = "arn:aws:execute-api:us-east-1:123456789012:abc123/prod"


def event(path="/api/search", **headers):
    return {
        "methodArn": f"{API}/GET{path}",
        "path": f"/v1{path}",
        "headers": headers or None,
        "requestContext": {"requestId": "chosen-by-the-client", "identity": {"sourceIp": ADDRESS}},
    }


@pytest.fixture
def start(dynamodb_url, policy_file, frozen, monkeypatch, capsys):
    monkeypatch.setenv("TIERLINE_STORE", dynamodb_url)
    monkeypatch.setenv("TIERLINE_STORE_TIMEOUT", "30")
    monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", uuid.uuid4().hex)  # a new logger, on capsys

    def start(function="authorizer", **changes):
        policy_file(**changes)
        handler = runpy.run_path(str(ROOT / "functions" / function / "app.py"))["handler"]
        return lambda event: handler(event, None)

    return start
