"""The events and answers of REST APIs, HTTP APIs, function URLs and load balancers."""

import json
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from tierline.adapters.exchange import HeaderChanges
from tierline.adapters.peers import note_a_function_url, set_load_balancers_peer
from tierline.errors import InputError
from tierline.lambdas.events import Event, header_lines
from tierline.lambdas.proxy_paths import policy_path
from tierline.policy import Policy
from tierline.request import Request

ProxyAnswer = dict[str, Any]

_MALFORMED = 502  # what the caller gets for an answer that the gateway cannot read


def request_in(event: Event, policy: Policy) -> Request:
    match event:
        case {"version": "2.0", "requestContext": {"http": {"method": str(method)} as peer}}:
            sent, query = event.get("rawPath") or peer.get("path"), event.get("rawQueryString")
        case {"httpMethod": str(method), "path": str(sent), "requestContext": {**context}}:
            peer, query = context.get("identity") or {}, _query(event)
        case _:
            raise InputError(
                "This event is not an HTTP request. `protect` takes the proxy events of REST APIs, "
                "HTTP APIs, function URLs and load balancers. Handle any other before it."
            )
    sent = sent or "/"
    path = policy_path(event, method, sent, policy.router)
    lines = [*header_lines(event), *(("cookie", pair) for pair in event.get("cookies") or ())]
    request = Request(method, path, peer.get("sourceIp") or "", lines)
    if _is_from_a_balancer(event):
        set_load_balancers_peer(request, policy.addresses)
    note_a_function_url(request, event)
    whole = event["requestContext"].get("path") or sent  # only this has a REST API's stage
    request.mount = whole.removesuffix(path) if whole.endswith(path) else ""
    request.query = query or ""
    return request


def new_answer(event: Event, status: int, headers: Mapping[str, str], body: str) -> ProxyAnswer:
    answer = {"statusCode": status, "body": body, "isBase64Encoded": False}
    return with_changes(event, answer, HeaderChanges(set(), dict(headers)))


def spelt_out(event: Event, value: Any) -> Any:
    """Format 2.0 takes a value with no `statusCode` for a 200's body, which can have no headers."""
    if event.get("version") != "2.0" or (isinstance(value, Mapping) and "statusCode" in value):
        return value
    return new_answer(event, 200, {"Content-Type": "application/json"}, _as_lambda_writes(value))


def _as_lambda_writes(value: object) -> str:
    """Bytes are text, and a Decimal, which is how DynamoDB's numbers come, keeps every digit."""
    if isinstance(value, str | bytes):
        return value if isinstance(value, str) else value.decode(errors="replace")
    mark = os.urandom(16).hex()  # `json` can write a Decimal only as text, whose quotes then go

    def as_text(part: object) -> str:
        from decimal import Decimal

        if isinstance(part, Decimal):
            return f"{mark}{part}{mark}"
        if isinstance(part, bytes):
            return part.decode()
        raise TypeError(f"The handler's answer holds a {type(part).__name__}, which is not JSON.")

    return json.dumps(value, default=as_text).replace(f'"{mark}', "").replace(f'{mark}"', "")


def status_of(event: Event, answer: Any) -> int:
    is_from_a_rest_api = "version" not in event and not _is_from_a_balancer(event)
    if is_from_a_rest_api and isinstance(answer, Mapping) and "statusCode" not in answer:
        return 200
    try:
        return int(answer["statusCode"])
    except (KeyError, TypeError, ValueError):
        return _MALFORMED


def lines_of(answer: Mapping[str, Any]) -> list[tuple[str, str]]:
    lines = list((answer.get("headers") or {}).items())
    for name, values in (answer.get("multiValueHeaders") or {}).items():
        lines += ((name, value) for value in values or ())
    return [(name, str(value)) for name, value in lines]


def with_changes(event: Event, answer: Mapping[str, Any], changes: HeaderChanges) -> ProxyAnswer:
    """A copy, since a handler may return one constant to everybody."""
    changed = dict(answer)
    for style in ("headers", "multiValueHeaders"):
        if theirs := answer.get(style):
            changed[style] = {k: v for k, v in theirs.items() if k.lower() not in changes.dropped}
    if changes.added and _takes_lists(event, answer):
        lists = {name: [value] for name, value in changes.added.items()}
        changed["multiValueHeaders"] = (changed.get("multiValueHeaders") or {}) | lists
    elif changes.added:
        changed["headers"] = (changed.get("headers") or {}) | changes.added
    return changed


def _takes_lists(event: Event, answer: Mapping[str, Any]) -> bool:
    if _is_from_a_balancer(event):  # which reads only the style that it sent
        return "multiValueHeaders" in event
    return event.get("version") != "2.0" and "multiValueHeaders" in answer


def _is_from_a_balancer(event: Event) -> bool:
    return "elb" in event["requestContext"]


def _query(event: Event) -> str:
    fields = event.get("multiValueQueryStringParameters") or event.get("queryStringParameters")
    still_escaped = "%+" if _is_from_a_balancer(event) else ""
    return urlencode(fields or {}, doseq=True, safe=still_escaped, errors="replace")
