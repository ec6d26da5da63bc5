"""An HTTP API: it has no authorizer and no gateway responses, and events in the format 2.0."""

import json
from contextlib import suppress
from typing import Any

from tierline.answers import QUOTA_HEADERS
from tierline_cli.local.functions import Event
from tierline_cli.local.http import HttpResponse

_CONTEXT_KEYS = {header.lower(): key for key, header in QUOTA_HEADERS.items()}


def in_format_2(event: Event, route_key: str, query: str) -> Event:
    """From the same request in a REST API's format."""
    context = event["requestContext"]
    headers = {name.lower(): lines for name, lines in (event["multiValueHeaders"] or {}).items()}
    cookies = [pair.strip() for line in headers.pop("cookie", ()) for pair in line.split(";")]
    fields = event["multiValueQueryStringParameters"] or {}
    optional = {
        "cookies": cookies,
        "queryStringParameters": {name: ",".join(values) for name, values in fields.items()},
        "pathParameters": event["pathParameters"],
        "body": event["body"],
    }
    return {name: value for name, value in optional.items() if value} | {
        "version": "2.0",
        "routeKey": route_key,
        "rawPath": event["path"],
        "rawQueryString": query,
        "headers": {name: ",".join(lines) for name, lines in headers.items()},
        "isBase64Encoded": event["isBase64Encoded"],
        "requestContext": {
            "domainName": context["domainName"],
            "stage": context["stage"],
            "routeKey": route_key,
            "requestId": context["requestId"],
            "timeEpoch": context["requestTimeEpoch"],
            "http": {
                "method": event["httpMethod"],
                "path": event["path"],
                "protocol": "HTTP/1.1",
                "sourceIp": context["identity"]["sourceIp"],
                "userAgent": ",".join(headers.get("user-agent", ())),
            },
        },
    }


def from_format_2(answer: Any) -> dict[str, Any]:
    if isinstance(answer, dict) and "statusCode" in answer:
        cookies = answer.get("cookies")
        return answer | {"multiValueHeaders": {"Set-Cookie": cookies} if cookies else None}
    body = answer if isinstance(answer, str) else json.dumps(answer)
    return {"statusCode": 200, "headers": {"Content-Type": "application/json"}, "body": body}


def context_shown_by(response: HttpResponse) -> dict[str, str]:
    """`protect` decides inside the function, so the gateway knows only what the answer says."""
    headers = {name.lower(): value for name, value in response.headers.items()}
    context = {key: headers[name] for name, key in _CONTEXT_KEYS.items() if name in headers}
    if "limit" not in context:
        context.pop("remaining", None)
    if response.status == 429:
        with suppress(KeyError, TypeError, ValueError):  # the backend's own 429
            reason = str(json.loads(response.body)["reason"])
            context |= {"reason": reason, "retry_after": headers["retry-after"]}
    return context
