"""The customer's own routes: a proxy event to a call, and an answer to a response."""

from typing import Any, Self

from tierline.customer.account import AccountRoutes
from tierline.customer.calls import Call, json_answer
from tierline.lambdas.events import Event, body_of, header_lines
from tierline.lambdas.telemetry import Telemetry
from tierline.limiter import Limiter
from tierline.policy import configured_policy
from tierline.request import Request
from tierline.stores import configured_store


class AccountFunction:
    def __init__(self, routes: AccountRoutes) -> None:
        self._routes = routes

    @classmethod
    def from_settings(cls) -> Self:
        Telemetry()  # for its structured log
        limiter = Limiter(configured_policy(), configured_store())
        return cls(AccountRoutes(limiter))

    def handle(self, event: Event) -> dict[str, Any]:
        # Unlike `path`, the parameter never holds a custom domain's base path.
        # It is `route` in a REST API, and `proxy` in an HTTP API.
        parameters = event.get("pathParameters") or {}
        if route := self._routes.find(parameters.get("route") or parameters.get("proxy", "")):
            answer = route.answer(_call_in(event))
        else:
            answer = json_answer(404, {"detail": "There is no such route."})
        return {"statusCode": answer.status, "headers": dict(answer.headers), "body": answer.body}


def _call_in(event: Event) -> Call:
    address = event["requestContext"]["identity"]["sourceIp"]
    request = Request(event["httpMethod"], event["path"], address, header_lines(event))
    return Call(request, event.get("queryStringParameters") or {}, body_of(event))
