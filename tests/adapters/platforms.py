"""Each adapter behind its own platform, with one way to call them all.

A backend takes the request's user, and returns a status and header lines.
"""

import asyncio
import json
from functools import partial
from typing import NamedTuple
from urllib.parse import parse_qs, unquote

import flask
import httpx
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponse
from django.urls import re_path
from starlette.responses import Response
from werkzeug.test import EnvironBuilder, run_wsgi_app

from tests.support.builders import ADDRESS
from tests.support.django_site import site
from tests.support.servers import ROOT
from tierline import asgi, wsgi
from tierline.apigw import protect, quota_headers
from tierline.flask import Quotas
from tierline.lambdas.authorizer import Authorizer
from tierline.lambdas.telemetry import Telemetry
from tierline_cli.local.api import Api
from tierline_cli.local.gateway import Gateway
from tierline_cli.local.http import HttpRequest
from tierline_cli.template import Template

HOST = "api.example.com"


class Call(NamedTuple):
    path: str = "/api/search"
    headers: dict = {}  # noqa: RUF012 (never changed)
    method: str = "GET"
    mount: str = ""  # a stage, a base path, `root_path` or `SCRIPT_NAME`
    query: str = ""

    @property
    def lines(self):
        return {"host": HOST} | {name.lower(): value for name, value in self.headers.items()}

    @property
    def forwarded(self):
        """As AWS passes them on."""
        theirs = self.lines.get("x-forwarded-for")
        return self.lines | {"x-forwarded-for": f"{theirs}, {ADDRESS}" if theirs else ADDRESS}


def through_the_authorizer(limiter, backend, call):
    def handler(event):
        status, lines = backend(event["requestContext"]["authorizer"].get("user"))
        return {"statusCode": status, "headers": dict(lines) | quota_headers(event)}

    def authorize(event):
        return Authorizer(limiter, Telemetry()).handle(event | {"path": call.mount + call.path})

    gateway = Gateway(REST_API, {"Authorizer": authorize, "DemoApi": handler}, HOST, lambda _: None)
    lines = list(call.forwarded.items())
    status, headers, body = gateway(
        HttpRequest(call.method, call.path, call.query, lines, b"", ADDRESS)
    )
    return httpx.Response(status, headers=headers, content=body)


def through_asgi(limiter, backend, call, identify=None):
    async def app(scope, receive, send):
        status, lines = backend(scope["state"]["tierline"].user)
        response = Response(status_code=status)
        response.raw_headers += [(k.lower().encode(), v.encode("latin-1")) for k, v in lines]
        await response(scope, receive, send)

    return _call_asgi(asgi.QuotaMiddleware(app, limiter, identify=identify), call)


def _call_asgi(app, call):
    async def send(message):
        sent.append(message)

    sent, incoming = [], asyncio.Queue()
    incoming.put_nowait({"type": "http.request"})
    scope = {
        "type": "http",
        "method": call.method,
        "root_path": call.mount,
        "path": unquote(call.mount + call.path),
        "raw_path": (call.mount + call.path).encode(),
        "query_string": call.query.encode(),
        "headers": [(name.encode(), value.encode()) for name, value in call.lines.items()],
        "client": (ADDRESS, 50000),
    }
    asyncio.run(app(scope, incoming.get, send))
    return httpx.Response(sent[0]["status"], headers=sent[0]["headers"], content=sent[1]["body"])


def through_wsgi(limiter, backend, call, identify=None):
    def app(environ, start_response):
        status, lines = backend(environ["tierline"].user)
        start_response(f"{status} Whatever", list(lines))
        return []

    return _call_wsgi(wsgi.QuotaMiddleware(app, limiter, identify=identify), call)


def through_flask(limiter, backend, call, identify=None):
    class Reply(flask.Response):
        def get_wsgi_headers(self, _environ):  # Werkzeug would choke on the tests' bad Location
            return self.headers

    def view():
        status, lines = backend(flask.g.tierline.user)
        return Reply("", status, lines)

    app = flask.Flask(__name__)
    app.testing = True
    Quotas(app, limiter, identify=identify and (lambda: identify(flask.request)))
    app.before_request(view)  # for any path
    return _call_wsgi(app, call)


def _through_django(handler, call_it, limiter, backend, call, identify=None):
    def view(request):
        status, lines = backend(request.tierline.user)
        return HttpResponse(status=status, headers=lines)

    urls, options = [re_path("", view)], {"identify": identify}
    with site(limiter, urls, options, DEBUG_PROPAGATE_EXCEPTIONS=True):
        return call_it(handler(), call)


def _call_wsgi(app, call):
    environ = EnvironBuilder(method=call.method, headers=call.lines).get_environ() | {
        "SCRIPT_NAME": call.mount,
        "PATH_INFO": unquote(call.path, "latin-1"),
        "QUERY_STRING": call.query,
        "REMOTE_ADDR": ADDRESS,
    }
    body, status, headers = run_wsgi_app(app, environ, buffered=True)
    lines = [(name, value.encode("latin-1")) for name, value in headers]
    return httpx.Response(int(status[:3]), headers=lines, content=b"".join(body))


def rest_event(call):
    """With a mount, as a custom domain sends it."""
    return {
        "resource": "/{proxy+}",
        "httpMethod": call.method,
        "path": call.mount + call.path,
        "pathParameters": {"proxy": call.path.strip("/")},
        "headers": call.forwarded,
        "multiValueHeaders": {name: [value] for name, value in call.forwarded.items()},
        "multiValueQueryStringParameters": parse_qs(call.query) or None,
        "requestContext": {
            "stage": "prod",
            "path": (call.mount or "/prod") + call.path,
            "identity": {"sourceIp": ADDRESS},
        },
    }


def function_url_event(call):
    """Also that of an HTTP API's route `$default`. The mount is the stage."""
    headers, path = call.forwarded, call.mount + call.path
    return {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": path,
        "rawQueryString": call.query,
        "cookies": [pair for pair in headers.pop("cookie", "").split("; ") if pair],
        "headers": headers,
        "requestContext": {
            "stage": call.mount[1:] or "$default",
            "domainName": HOST,
            "http": {"method": call.method, "path": unquote(path), "sourceIp": ADDRESS},
        },
    }


def http_api_event(call):
    routed = {"routeKey": "ANY /{proxy+}", "pathParameters": {"proxy": unquote(call.path[1:])}}
    return function_url_event(call) | routed


def balancer_event(call):
    """A load balancer has no mount."""
    return {
        "httpMethod": call.method,
        "path": call.path,
        "queryStringParameters": dict(f.split("=") for f in call.query.split("&") if f),
        "headers": call.forwarded,
        "requestContext": {"elb": {"targetGroupArn": "arn:aws:elasticloadbalancing:x"}},
    }


def multi_value_balancer_event(call):
    event = balancer_event(call)
    return event | {"multiValueHeaders": {k: [v] for k, v in event.pop("headers").items()}}


def reply_to(event, answer):
    """Reads only the styles of header that the event's sender reads."""
    answer = json.loads(json.dumps(answer))
    takes_lists = "multiValueHeaders" in event
    lines = []
    if not (takes_lists and "elb" in event["requestContext"]):
        lines += answer.get("headers", {}).items()
    if takes_lists:
        lines += [
            (k, v) for k, values in answer.get("multiValueHeaders", {}).items() for v in values
        ]
    lines = [(name, str(value).encode()) for name, value in lines]
    return httpx.Response(answer["statusCode"], headers=lines, text=answer.get("body", ""))


def _protecting(event_for):
    def through_protect(limiter, backend, call, identify=None):
        @protect(limiter, identify=identify)
        def handler(event, _context):
            status, lines = backend(event["requestContext"]["tierline"].get("user"))
            if "multiValueHeaders" in event:
                return {"statusCode": status, "multiValueHeaders": {k: [v] for k, v in lines}}
            return {"statusCode": status, "headers": dict(lines)}

        event = event_for(call)
        return reply_to(event, handler(event, None))

    return through_protect


REST_API = Api(Template(ROOT / "template.yaml"))
EVENTS = {
    "rest": rest_event,
    "http_api": http_api_event,
    "function_url": function_url_event,
    "balancer": balancer_event,
    "multi_value_balancer": multi_value_balancer_event,
}
SEEING_THE_ANSWER = {
    "asgi": through_asgi,
    "wsgi": through_wsgi,
    "flask": through_flask,
    "django_wsgi": partial(_through_django, WSGIHandler, _call_wsgi),
    "django_asgi": partial(_through_django, ASGIHandler, _call_asgi),
    **{f"protect_{name}": _protecting(event_for) for name, event_for in EVENTS.items()},
}
ALL = {"authorizer": through_the_authorizer} | SEEING_THE_ANSWER
