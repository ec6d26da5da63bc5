"""A small API Gateway: route, ask the authorizer, call the function or give a gateway response."""

import base64
import fnmatch
import json
import logging
import time
import traceback
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from tierline_cli.local import http_api
from tierline_cli.local.api import Api, Integration
from tierline_cli.local.functions import Event
from tierline_cli.local.http import HttpRequest, HttpResponse
from tierline_cli.local.instance import FunctionError

_API_ARN = "arn:aws:execute-api:us-east-1:123456789012:local"
_MAX_METHOD_ARN = 1600

Handler = Callable[[Event], Any]


class Served(NamedTuple):
    request: HttpRequest
    status: int
    context: Mapping[str, str]  # the authorizer's, with `principalId`; empty if it gave none


class Gateway:
    def __init__(
        self,
        api: Api,
        functions: Mapping[str, Handler],
        host: str,
        on_served: Callable[[Served], None],
    ) -> None:
        self._api = api
        self._functions: dict[str, Handler] = {**functions, **api.proxies}
        self._host = host
        self._on_served = on_served

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response, context = self._answer(request)
        self._warn_of_damage(request.body, "Content-Type", request)
        self._warn_of_damage(response.body, "Accept", request)
        stamp = "x-amz-apigw-id"
        if self._api.is_http_api:
            stamp, context = "apigw-requestid", http_api.context_shown_by(response)
        self._on_served(Served(request, response.status, context))
        return response._replace(headers={**response.headers, stamp: "local"})

    def _warn_of_damage(self, body: bytes, header: str, request: HttpRequest) -> None:
        if _body(body)["isBase64Encoded"] and not self._api.passes_bytes(request.header(header)):
            logging.getLogger("tierline").warning(
                "API Gateway would damage this body, which is not text. The parameter "
                "BinaryMediaTypes has to have the first type in the request's %s, which is %r.",
                header,
                request.header(header)[:100],
            )

    def _answer(self, request: HttpRequest) -> tuple[HttpResponse, Mapping[str, str]]:
        if request.method == "OPTIONS" and (preflight := self._api.preflight()):
            return preflight, {}
        for route in self._api.routes:
            parameters = route.match(request.path)
            if parameters is not None and route.method in (request.method, "ANY"):
                return self._serve(route, self._event(request, route, parameters), request)
        if self._api.is_http_api:
            return _message(404, "Not Found"), {}
        return self._api.response("MISSING_AUTHENTICATION_TOKEN", {}), {}

    def _serve(
        self, route: Integration, event: Event, request: HttpRequest
    ) -> tuple[HttpResponse, Mapping[str, str]]:
        context: dict[str, str] = {}
        if route.authorizer:
            arn = f"{_API_ARN}/{self._api.stage}/{event['httpMethod']}{event['path']}"
            if len(arn.encode()) > _MAX_METHOD_ARN:
                return _message(414, "Request-URI too long"), {}
            refusal, context = self._authorize(route.authorizer, event, arn)
            if refusal:
                return self._api.response(refusal, context), context
            event["requestContext"]["authorizer"] = context
        function, event = self._functions[route.function], event | _body(request.body)
        try:
            if route.is_format_2:
                event = http_api.in_format_2(event, route.key, request.query)
                return _response(http_api.from_format_2(function(event))), context
            return _response(function(event)), context
        except Exception as error:  # noqa: BLE001 (API Gateway answers 5xx to any error)
            _show(error)
            return _message(500 if self._api.is_http_api else 502, "Internal server error"), context

    def _authorize(self, name: str, event: Event, arn: str) -> tuple[str | None, dict[str, str]]:
        """The gateway response to give, if any, and the authorizer's context."""
        try:
            answer = self._functions[name](event | {"type": "REQUEST", "methodArn": arn})
        except Exception as error:  # noqa: BLE001 (likewise)
            if str(error) == "Unauthorized":
                return "UNAUTHORIZED", {}
            _show(error)
            return "AUTHORIZER_FAILURE", {}
        context = {key: _text(value) for key, value in answer.get("context", {}).items()}
        effects = {
            statement["Effect"]
            for statement in answer["policyDocument"]["Statement"]
            if fnmatch.fnmatchcase(arn, statement["Resource"])
        }
        refusal = None if effects == {"Allow"} else "ACCESS_DENIED"
        return refusal, context | {"principalId": answer["principalId"]}

    def _event(self, request: HttpRequest, route: Integration, parameters: dict[str, str]) -> Event:
        query = parse_qsl(request.query, keep_blank_values=True)
        return {
            "resource": route.resource,
            "path": request.path,
            "httpMethod": request.method,
            "headers": dict(request.headers) or None,
            "multiValueHeaders": _grouped(request.headers),
            "queryStringParameters": dict(query) or None,
            "multiValueQueryStringParameters": _grouped(query),
            "pathParameters": parameters or None,
            "stageVariables": None,
            "requestContext": {
                "domainName": self._host,
                "stage": self._api.stage,
                "path": request.path,
                "resourcePath": route.resource,
                "httpMethod": request.method,
                "requestId": str(uuid.uuid4()),
                "requestTimeEpoch": int(time.time() * 1000),
                "identity": {"sourceIp": request.address},
            },
        }


def _show(error: Exception) -> None:
    if not isinstance(error, FunctionError):
        traceback.print_exception(error)


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]] | None:
    groups: dict[str, list[str]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return groups or None


def _body(body: bytes) -> Event:
    try:
        return {"body": body.decode() or None, "isBase64Encoded": False}
    except UnicodeDecodeError:
        return {"body": base64.b64encode(body).decode(), "isBase64Encoded": True}


def _response(answer: dict[str, Any]) -> HttpResponse:
    headers = {name: _text(value) for name, value in (answer.get("headers") or {}).items()}
    for name, values in (answer.get("multiValueHeaders") or {}).items():
        headers[name] = ", ".join(map(_text, values))
    text = answer.get("body") or ""
    body = base64.b64decode(text) if answer.get("isBase64Encoded") else text.encode()
    return HttpResponse(int(answer["statusCode"]), headers, body)


def _message(status: int, message: str) -> HttpResponse:
    body = json.dumps({"message": message}).encode()
    return HttpResponse(status, {"Content-Type": "application/json"}, body)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
