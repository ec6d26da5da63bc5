"""moto as an app for the loopback server, and the settings that keep the SDK on it."""

import threading

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.test import Client

from tierline_cli.local.http import HttpRequest, HttpResponse


class Moto:
    def __init__(self) -> None:
        self._client = Client(DomainDispatcherApplication(create_backend_app), use_cookies=False)
        self._lock = threading.Lock()  # without it, moto's conditional writes are not atomic

    def __call__(self, request: HttpRequest) -> HttpResponse:
        with self._lock:
            reply = self._client.open(
                request.path,
                method=request.method,
                query_string=request.query,
                headers=request.headers,
                data=request.body,
            )
        return HttpResponse(reply.status_code, dict(reply.headers), reply.data)


def sdk_settings(endpoint: str) -> dict[str, str]:
    """Set over whatever the shell has, so that nothing can reach a real account."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_DYNAMODB": endpoint,
        "AWS_ENDPOINT_URL_EVENTBRIDGE": endpoint,
        "AWS_ENDPOINT_URL_SECRETS_MANAGER": endpoint,
        "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
        "AWS_ACCESS_KEY_ID": "local",
        "AWS_SECRET_ACCESS_KEY": "local",
        "AWS_SESSION_TOKEN": "local",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
