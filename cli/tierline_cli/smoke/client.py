"""Requests to one API, bounded in number, time and size. Redirects are never followed."""

import json
import time
from collections.abc import Mapping
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from tierline.answers import QUOTA_HEADERS
from tierline_cli.smoke.verdicts import Failed, NotChecked

REQUEST_SECONDS = 20.0  # room for two cold starts
_MAX_BODY_BYTES = 64 * 1024


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    def header(self, name: str) -> str:
        return self.headers.get(name, "").strip()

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
        self._met_the_gateway = False
        self._met_an_http_api = False

    @property
    def requests_left(self) -> int:
        return self._max_requests - self.sent

    @property
    def may_be_a_stack(self) -> bool:
        return self._met_the_gateway or self._met_an_http_api

    def advice(self, *, gateway: str, app: str) -> str:
        """For what has answered: API Gateway, or an app with the middleware."""
        return gateway if self._met_the_gateway else app

    def send(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> Reply:
        if self._has_stopped or not self.requests_left:
            raise NotChecked("No more requests were sent.")
        url = self.url + quote(path, safe="/?&=%:@+,;")
        seconds = round(min(REQUEST_SECONDS, self._deadline - time.monotonic()), 1)
        cause = "the time for the whole run is up"
        if seconds > 0:
            self.sent += 1
            # A socket's time-out covers neither DNS nor an answer that drips in.
            with ThreadPool(1) as thread:
                reply = thread.apply_async(_exchange, (method, url, headers, body))
                reply.wait(seconds)
            try:
                if reply.ready():
                    self._met_the_gateway |= bool(reply.get().header("x-amz-apigw-id"))
                    self._met_an_http_api |= bool(reply.get().header("apigw-requestid"))
                    return reply.get()
                cause = f"no answer within {seconds} s"
            except (urllib3.exceptions.HTTPError, ValueError) as error:
                cause = str(error.__cause__ or error)
        self._has_stopped = True
        raise Failed(f"{method} {url} failed ({cause}). Check the URL, and that the API is up.")


def _exchange(method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> Reply:
    headers = {"User-Agent": "tierline-smoke", **headers}
    with _route_to(url).request(
        method, url, body, headers=headers, retries=False, redirect=False, preload_content=False
    ) as answer:
        return Reply(answer.status, answer.headers, answer.read(_MAX_BODY_BYTES))


def _route_to(url: str) -> urllib3.PoolManager:
    """Through the proxy that the environment names, if any."""
    scheme, host, *_ = urlsplit(url)
    if proxy_bypass(host) or not (proxy := getproxies().get(scheme)):
        return urllib3.PoolManager()
    login = urllib3.util.parse_url(proxy).auth
    headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
    return urllib3.ProxyManager(
        proxy if "://" in proxy else f"http://{proxy}", proxy_headers=headers
    )
