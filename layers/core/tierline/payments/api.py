"""Reads from a provider's API with the owner's key. It never writes there."""

import json
import os
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from tierline.errors import RemoteError, RemoteUnavailable, SettingsError
from tierline.runtime.secrets import secret_in, setting_name

_MAX_MEGABYTES = 20  # a page of 100 large objects
_TIMEOUT = 5.0  # seconds, for each of up to three calls while a notice's sender waits
_SYNC_TIMEOUT = 30.0
_SYNC_PACE = 0.05  # seconds before each call, which keeps under Stripe's 25 a second
_SYNC_PAUSES = (0.5, 1.0, 2.0, 4.0)  # before each further attempt


class ApiSpec(NamedTuple):
    url: str  # TIERLINE_<NAME>_URL replaces it
    header: str = "Authorization"  # that carries TIERLINE_<NAME>_API_KEY
    scheme: str = "Bearer "  # what stands before the key


class Fetched(dict[str, Any]):
    """A JSON object. Its numbers are whole, or else Decimal."""

    at: int  # when the call began, by this machine's clock
    turn: int  # for `fetch` and `fetch_again`: a call that begins later has a higher one


class Api:
    """With `sleep`, nobody is waiting: it paces its calls, and retries after a passing fault."""

    def __init__(
        self,
        name: str,
        spec: ApiSpec,
        clock: Callable[[], int],
        sleep: Callable[[float], None] | None = None,
        take_turn: Callable[[], int] | None = None,
    ) -> None:
        self.url = (os.environ.get(setting_name(name, "URL")) or spec.url).rstrip("/")
        self._sleep = sleep
        self._name = name
        self._spec = spec
        self._clock = clock
        self._take_turn = take_turn or clock
        self._setting = setting_name(name, "API_KEY")
        self._key = secret_in(self._setting)

    def get(self, *path: str, **query: str | int) -> Fetched | None:
        """Each part of the path stays one segment. None if there is no such object.

        Raises RemoteError, or SettingsError if the key is missing or refused.
        """
        if {"", ".", ".."} & set(path):  # no escaping keeps a server from reading these as a path
            return None
        address = "/".join([self.url, *(quote(part, safe="") for part in path)])
        address += f"?{urlencode(query)}" if query else ""
        if not self._sleep:
            return self._call(address, _TIMEOUT)
        self._sleep(_SYNC_PACE)
        for pause in _SYNC_PAUSES:
            try:
                return self._call(address, _SYNC_TIMEOUT)
            except RemoteUnavailable:
                self._sleep(pause)
        return self._call(address, _SYNC_TIMEOUT)

    def check_settings(self) -> None:
        self._read_key()

    def _call(self, address: str, timeout: float) -> Fetched | None:
        from tierline.runtime import remote

        headers = {self._spec.header: self._spec.scheme + self._read_key()}
        began, turn, about = self._clock(), self._take_turn(), f"GET {address}"
        try:
            status, body = remote.within(
                timeout, lambda: remote.get(address, timeout, headers, _MAX_MEGABYTES)
            )
        except RemoteError as error:
            raise RemoteUnavailable(f"{about} failed: {error}") from None
        if status == 404:
            return None
        if status in (401, 403):
            raise SettingsError(
                f"{about} answered {status}, so {self._setting} is wrong, has expired or may not "
                "read that. Make a new key, and store it."
            )
        if status != 200:
            kind = RemoteUnavailable if status >= 500 or status == 429 else RemoteError
            raise kind(f"{about} answered {status}")
        try:
            fetched = Fetched(**json.loads(body, parse_float=Decimal))
        except (TypeError, ValueError, RecursionError):
            raise RemoteUnavailable(f"{about} answered with no JSON object") from None
        fetched.at, fetched.turn = began, turn
        return fetched

    def _read_key(self) -> str:
        if not self.url.startswith(("https://", "http://")):
            raise SettingsError(f"{setting_name(self._name, 'URL')} must start with https://.")
        if not self._key:
            raise SettingsError(f"{self._setting} is not set. Set it to a key that may read.")
        if (key := self._key.get(self._clock())) is None:
            raise RemoteError(f"{self._setting}_ARN could not be read")
        if not ((key := key.strip()).isascii() and key.isprintable()):
            raise SettingsError(f"{self._setting} must be the key alone, on one line.")
        return key
