"""DynamoDB's requests and replies, and the settings that keep the SDK on loopback."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tests.support.loopback import loopback
from tierline_cli.local.aws import sdk_settings
from tierline_cli.local.http import App, HttpRequest, HttpResponse

Json = dict[str, Any]


def operation_of(request: HttpRequest) -> str:
    return request.header("X-Amz-Target").partition(".")[2]


def reply(status: int, body: str) -> HttpResponse:
    return HttpResponse(status, {"Content-Type": "application/x-amz-json-1.0"}, body.encode())


def refusal(status: int, code: str) -> HttpResponse:
    error = {"__type": f"com.amazonaws.dynamodb.v20120810#{code}", "message": code}
    return reply(status, json.dumps(error))


@contextmanager
def serving(app: App) -> Iterator[None]:
    """Points this process, and the children that it starts from now on, at the app."""

    def only_dynamodb(request: HttpRequest) -> HttpResponse:
        # zae-limiter asks STS who is setting its limits, and does without an answer.
        return app(request) if operation_of(request) else HttpResponse(403, {})

    with loopback(only_dynamodb) as url:
        os.environ |= sdk_settings(url) | {"no_proxy": "127.0.0.1"}
        # A developer's own SDK settings would hand every call to botocore.
        os.environ |= dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull)
        yield
