"""What the template says of its API: routes, the authorizer and gateway responses."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from tierline.errors import SettingsError
from tierline_cli.local.functions import functions_in
from tierline_cli.local.http import HttpResponse
from tierline_cli.local.mapping import mapped_value
from tierline_cli.local.proxy import HttpProxy
from tierline_cli.template import Template

# What API Gateway answers where the template does not say otherwise.
_DEFAULT_STATUS = {
    "ACCESS_DENIED": 403,
    "AUTHORIZER_FAILURE": 500,
    "MISSING_AUTHENTICATION_TOKEN": 403,
    "UNAUTHORIZED": 401,
}
_CORS_HEADERS = {
    "AllowOrigin": "Access-Control-Allow-Origin",
    "AllowMethods": "Access-Control-Allow-Methods",
    "AllowHeaders": "Access-Control-Allow-Headers",
    "AllowCredentials": "Access-Control-Allow-Credentials",
    "MaxAge": "Access-Control-Max-Age",
}
_DEFAULT_ROUTE = "$default"  # an HTTP API's, for whatever no other route takes


class Integration(NamedTuple):
    method: str
    resource: str
    function: str
    authorizer: str | None
    is_format_2: bool = False

    @property
    def key(self) -> str:
        is_default = self.resource == _DEFAULT_ROUTE
        return self.resource if is_default else f"{self.method} {self.resource}"

    def match(self, path: str) -> dict[str, str] | None:
        """The path's parameters, if it is this route's."""
        if self.resource == _DEFAULT_ROUTE:
            return {}
        pattern = re.sub(r"\\\{(\w+)\\\+\\\}", r"(?P<\1>.+?)", re.escape(self.resource.rstrip("/")))
        pattern = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", pattern)
        match = re.fullmatch(f"{pattern}/?", path)
        return match.groupdict() if match else None


class Api:
    def __init__(self, template: Template) -> None:
        rest_apis = template.resources("AWS::Serverless::Api")
        if not (apis := rest_apis or template.resources("AWS::Serverless::HttpApi")):
            raise SettingsError("template.yaml has no AWS::Serverless::Api or HttpApi to serve.")
        self._api = next(iter(apis.values()))
        self.is_http_api = not rest_apis
        self.stage: str = self._api.get("StageName", "$default")
        routes = [
            self._route(name, event.get("Properties", {}))
            for name, function in functions_in(template).items()
            for event in function.get("Events", {}).values()
            if event["Type"] == ("HttpApi" if self.is_http_api else "Api")
        ]
        self.proxies: dict[str, HttpProxy] = {}  # by the name that a route gives as its function
        for method, path, integration in self._http_integrations():
            self.proxies[name := f"{method} {path}"] = HttpProxy(integration)
            routes.append(self._route(name, {"Method": method, "Path": path}))
        self.routes = sorted(routes, key=_vagueness)

    def passes_bytes(self, media_types: str) -> bool:
        """For a Content-Type or an Accept header, of which a REST API reads only the first type."""
        first = re.split("[,;]", media_types)[0].strip().lower()
        named = self._api.get("BinaryMediaTypes", ())
        return self.is_http_api or any(fnmatchcase(first, t.replace("~1", "/")) for t in named)

    def preflight(self) -> HttpResponse | None:
        cors = self._api.get("Cors", {})
        headers = {
            header: "true" if cors[key] is True else str(cors[key]).strip("'")
            for key, header in _CORS_HEADERS.items()
            if cors.get(key)
        }
        return HttpResponse(200, headers) if headers else None

    def response(self, kind: str, context: Mapping[str, str]) -> HttpResponse:
        """A gateway response, filled in as API Gateway does it: by plain substitution."""
        spec = self._api.get("GatewayResponses", {}).get(kind, {})
        headers = {"Content-Type": "application/json"}
        for name, source in spec.get("ResponseParameters", {}).get("Headers", {}).items():
            if value := mapped_value(name, source, context):
                headers[name] = value
        body = spec.get("ResponseTemplates", {}).get("application/json", f'{{"message":"{kind}"}}')
        body = re.sub(r"\$context\.authorizer\.(\w+)", lambda key: context.get(key[1], ""), body)
        status = int(spec.get("StatusCode", _DEFAULT_STATUS[kind]))
        return HttpResponse(status, headers, body.encode())

    def _http_integrations(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        for path, methods in self._api.get("DefinitionBody", {}).get("paths", {}).items():
            for method, operation in methods.items():
                match operation:
                    case {"x-amazon-apigateway-integration": {"type": "http_proxy"} as integration}:
                        yield "ANY" if method.endswith("any-method") else method, path, integration

    def _route(self, function: str, event: dict[str, Any]) -> Integration:
        if self.is_http_api:
            is_format_2 = str(event.get("PayloadFormatVersion", "2.0")) == "2.0"
            path = event.get("Path", _DEFAULT_ROUTE)
            return Integration(
                event.get("Method", "ANY").upper(), path, function, None, is_format_2
            )
        auth = self._api.get("Auth", {})
        name = event.get("Auth", {}).get("Authorizer", auth.get("DefaultAuthorizer"))
        arn = auth.get("Authorizers", {}).get(name, {}).get("FunctionArn")
        return Integration(
            event["Method"].upper(), event["Path"], function, arn and arn.split(".")[0]
        )


def _vagueness(route: Integration) -> tuple[bool, int, int, bool]:
    resource = route.resource
    is_greedy = "+}" in resource or resource == _DEFAULT_ROUTE
    return is_greedy, -resource.count("/"), resource.count("{"), route.method == "ANY"
