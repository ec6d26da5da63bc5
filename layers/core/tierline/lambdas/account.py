"""The customer's own routes: a proxy event to a call, and an answer to a response."""

import base64
import os
from typing import Any, Self

from tierline.customer.account import AccountRoutes
from tierline.customer.calls import Call, json_answer
from tierline.lambdas.events import Event, header_lines
from tierline.lambdas.telemetry import Telemetry
from tierline.limiter import Limiter
from tierline.policy import configured_policy
from tierline.request import Request
from tierline.runtime import settings
from tierline.stores import configured_store


class AccountFunction:
    def __init__(self, routes: AccountRoutes) -> None:
        self._routes = routes

    @classmethod
    def from_settings(cls) -> Self:
        Telemetry()  # for its structured log
        limiter = Limiter(configured_policy(), configured_store())
        return cls(AccountRoutes(limiter, os.environ.get(settings.ALLOWED_ORIGIN) or ()))

    def handle(self, event: Event) -> dict[str, Any]:
        # Unlike `path`, the parameter never holds a custom domain's base path.
        if route := self._routes.find((event.get("pathParameters") or {}).get("route", "")):
            answer = route.answer(_call_in(event))
        else:
            answer = json_answer(404, {"detail": "There is no such route."})
        return {"statusCode": answer.status, "headers": dict(answer.headers), "body": answer.body}


def _call_in(event: Event) -> Call:
    address = event["requestContext"]["identity"]["sourceIp"]
    request = Request(event["httpMethod"], event["path"], address, header_lines(event))
    text = event.get("body") or ""
    body = base64.b64decode(text) if event.get("isBase64Encoded") else text.encode(errors="replace")
    return Call(request, event.get("queryStringParameters") or {}, body, is_https=False)
