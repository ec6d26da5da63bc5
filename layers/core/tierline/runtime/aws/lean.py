"""Signed JSON over kept-alive connections, without botocore's time to load and to call."""

import json
import os
import ssl
import time
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import quote

from tierline.runtime import settings
from tierline.runtime.aws.connections import Connections
from tierline.runtime.aws.endpoints import AwsEndpoint
from tierline.runtime.aws.replies import CHECKSUM, AwsUnavailable, read_reply
from tierline.runtime.aws.signing import signed_headers

# A notice may come twice. A write may have landed, so only its caller knows whether to repeat it.
_SAFE_TO_REPEAT = {"get_item", "get_secret_value", "put_events"}


class LeanClient:
    def __init__(self, endpoint: AwsEndpoint, timeout: float) -> None:
        self.region = endpoint.region
        self._endpoint = endpoint
        self._connections = Connections(endpoint.url, timeout)

    def call(self, operation: str, parameters: dict[str, Any]) -> dict[str, Any]:
        body, now = json.dumps(parameters).encode(), time.time()
        headers = signed_headers(self._endpoint, operation, body, now) | _trace_header()
        try:
            if kept := self._connections.take(now):
                try:
                    return self._post(kept, body, headers, now)
                except (ConnectionError, ssl.SSLEOFError):  # it had died unseen
                    if operation not in _SAFE_TO_REPEAT:
                        raise
            return self._post(self._connections.open(), body, headers, now)
        except (OSError, HTTPException) as error:
            raise AwsUnavailable(f"no answer from {self._endpoint.url}: {error!r}") from error

    def _post(
        self, connection: HTTPConnection, body: bytes, headers: dict[str, str], now: float
    ) -> dict[str, Any]:
        try:
            connection.request("POST", "/", body, headers)
            with connection.getresponse() as reply:
                answer = reply.read()
        except BaseException:
            connection.close()
            self._connections.close_idle()  # what ended this one has probably ended them too
            raise
        self._connections.keep(connection, now)
        return read_reply(reply.status, answer, reply.getheader(CHECKSUM))


def _trace_header() -> dict[str, str]:
    """AWS stops a function that keeps invoking itself, as through a notice, only if it has this."""
    if settings.is_in_lambda() and (trace := os.environ.get("_X_AMZN_TRACE_ID")):
        return {"x-amzn-trace-id": quote(trace, safe="-=;:+&[]{}\"',")}
    return {}
