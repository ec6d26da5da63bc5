"""API Gateway's REST events."""

import base64
from collections.abc import Iterator, Mapping
from typing import Any

from tierline.errors import SettingsError

Event = Mapping[str, Any]


def method_arn(event: Event) -> str:
    if event.get("type") == "TOKEN":
        raise SettingsError(
            "A TOKEN authorizer gets no address, so all callers would share one quota. Make it "
            "a REQUEST authorizer (in SAM, FunctionPayloadType: REQUEST) with no caching."
        )
    if "methodArn" not in event:
        raise SettingsError(
            "The authorizer takes only a REST API's REQUEST events, and this one has no methodArn. "
            "In an HTTP API, use tierline.apigw.protect instead: see docs/guides/http-api.md."
        )
    return str(event["methodArn"])


def body_of(event: Event) -> bytes:
    text = event.get("body") or ""
    return base64.b64decode(text) if event.get("isBase64Encoded") else text.encode(errors="replace")


def header_lines(event: Event) -> Iterator[tuple[str, str]]:
    headers = event.get("multiValueHeaders") or event.get("headers") or {}
    for name, lines in headers.items():
        for line in lines if isinstance(lines, list) else [lines]:
            if isinstance(line, str):
                yield name, line
