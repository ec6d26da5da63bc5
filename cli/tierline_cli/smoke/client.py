"""Requests to one API, bounded in number, time and size. Redirects are never followed."""

import json
import time
import urllib.request
from collections.abc import Mapping
from email.message import Message
from typing import Any, NamedTuple
from urllib.error import URLError
from urllib.parse import quote

from tierline.adapters.answers import QUOTA_HEADERS
from tierline.errors import RemoteError
from tierline.runtime.remote import within
from tierline_cli.smoke.verdicts import Failed, NotChecked

REQUEST_SECONDS = 20.0  # room for two cold starts
_MAX_BODY_BYTES = 64 * 1024


class Reply(NamedTuple):
    status: int
    headers: Message
    body: bytes

    def header(self, name: str) -> str:
        return ", ".join(self.headers.get_all(name, [])).strip()

    def number(self, name: str) -> int | None:
        text = self.header(name)
        return int(text) if text.isdecimal() and len(text) < 20 else None

    def quota(self, key: str) -> int | None:
        return self.number(QUOTA_HEADERS[key])

    @property
    def plan(self) -> str:
        return self.header(QUOTA_HEADERS["plan"])

    @property
    def fields(self) -> dict[str, Any]:
        try:
            fields = json.loads(self.body)
        except (ValueError, RecursionError):
            return {}
        return fields if isinstance(fields, dict) else {}


class Client:
    def __init__(self, url: str, max_requests: int, seconds: float) -> None:
        self.url = url.rstrip("/")
        self.sent = 0
        self._max_requests = max_requests
        self._deadline = time.monotonic() + seconds
        self._has_stopped = False

    @property
    def requests_left(self) -> int:
        return self._max_requests - self.sent

    def send(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> Reply:
        if self._has_stopped or not self.requests_left:
            raise NotChecked("No more requests were sent.")
        url = self.url + quote(path, safe="/?&=%:@+,;")
        request = urllib.request.Request(
            url, body, {"User-Agent": "tierline-smoke", **headers}, method=method
        )
        seconds = round(min(REQUEST_SECONDS, self._deadline - time.monotonic()), 1)
        try:
            if seconds <= 0:
                raise RemoteError("the time for the whole run is up")
            self.sent += 1
            return within(seconds, lambda: _exchange(request, seconds))
        except RemoteError as error:
            self._has_stopped = True
            raise Failed(
                f"{method} {url} failed ({error}). Check the URL, and that the API is up."
            ) from None


def _exchange(request: urllib.request.Request, seconds: float) -> Reply:
    try:
        with urllib.request.build_opener(_AnyStatus).open(request, timeout=seconds) as answer:
            return Reply(answer.status, answer.headers, answer.read(_MAX_BODY_BYTES))
    except URLError as error:
        raise RemoteError(str(error.reason)) from None


class _AnyStatus(urllib.request.HTTPErrorProcessor):
    """Hands every answer back as it is, where urllib would raise or follow a redirect."""

    def http_response(self, request: urllib.request.Request, response: Any) -> Any:
        return response

    https_response = http_response
