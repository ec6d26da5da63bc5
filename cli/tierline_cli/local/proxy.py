"""An `http_proxy` integration: the request goes on to a backend that is running already."""

import base64
import json
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlencode, urlsplit

import urllib3

from tierline_cli.local.functions import Event
from tierline_cli.local.mapping import mapped_value

_TIMEOUT = 29  # seconds, as API Gateway's
_OF_ONE_HOP = {"connection", "content-length", "host", "keep-alive", "transfer-encoding"}


class HttpProxy:
    def __init__(self, integration: Mapping[str, Any]) -> None:
        self._uri: str = integration["uri"]
        self._parameters: dict[str, str] = integration.get("requestParameters", {})

    def __call__(self, event: Event) -> dict[str, Any]:
        try:
            return _forward(event, *self._mapped(event))
        except urllib3.exceptions.HTTPError as error:
            message = f"The backend at {self._uri} did not answer: {error}"
            return {"statusCode": 504, "body": json.dumps({"message": message})}

    def _mapped(self, event: Event) -> tuple[str, dict[str, str]]:
        """The URL and the headers to send."""
        uri, headers = self._uri, _passed_on((event["headers"] or {}).items())
        context = event["requestContext"].get("authorizer", {})
        for target, source in self._parameters.items():
            place, _, name = target.removeprefix("integration.request.").partition(".")
            value = mapped_value(name, source, context, event["pathParameters"])
            if place == "path":
                uri = uri.replace(f"{{{name}}}", value)
            elif place == "header" and value:
                headers[name.lower()] = value.encode().decode("latin-1")
        return uri, headers


def _forward(event: Event, uri: str, headers: Mapping[str, str]) -> dict[str, Any]:
    query = urlencode(event["multiValueQueryStringParameters"] or {}, doseq=True)
    text = event["body"] or ""
    body = base64.b64decode(text) if event["isBase64Encoded"] else text.encode()

    target = (urlsplit(uri).path or "/") + (f"?{query}" if query else "")
    # A pool sends the path with its dots, which `urllib3.request` would resolve.
    with urllib3.connection_from_url(uri, timeout=_TIMEOUT, retries=False) as backend:
        answer = backend.urlopen(
            event["httpMethod"], target, body or None, headers, redirect=False, decode_content=False
        )
    return {
        "statusCode": answer.status,
        "headers": _passed_on(answer.headers.items()),
        "body": base64.b64encode(answer.data).decode(),
        "isBase64Encoded": True,
    }


def _passed_on(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers if name.lower() not in _OF_ONE_HOP}
