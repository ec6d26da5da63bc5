"""Where JSON logs keep the parts of a request, and those parts by column."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tierline.identity.callers import user_id
from tierline_cli.replay.logs.entries import blanks

Record = dict[str, Any]

# The first key with a value counts. Case and punctuation do not matter, and a dot may lead into
# an object, so "request.method" is also nginx's request_method and Traefik's RequestMethod.
KEYS = {
    "time": (
        *("requestTimeEpoch", "timestamp(ms)", "requestTime", "timestamp", "StartUTC", "time"),
        *("ts", "EdgeStartTimestamp", "msec", "time_iso8601", "time_local"),
    ),
    "address": (
        *("ip", "sourceIp", "identity.sourceIp", "clientIp", "c-ip", "ClientHost"),
        *("request.client_ip", "request.remote_ip", "remote_addr"),
    ),
    "method": ("httpMethod", "method", "request.method", "ClientRequestMethod", "cs-method"),
    "path": (
        *("request.uri", "RequestPath", "ClientRequestURI", "ClientRequestPath"),
        *("request", "uri", "url"),
    ),
    "user": (
        *("user", "userId", "sub", "principalId", "authorizer.principalId"),
        *("remote_user", "ClientUsername"),
    ),
    "forwarded": ("X-Forwarded-For", "http_x_forwarded_for", "request.headers.X-Forwarded-For"),
}


@lru_cache(4096)
def _plain(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())


class Table:
    """Records by column, with "" where a record has no value."""

    def __init__(self, records: list[Record]) -> None:
        self._records = records
        self._inner: dict[str, Table] = {}
        self._spellings: dict[str, list[str]] = {}
        for key in sorted(set[str]().union(*records)):
            self._spellings.setdefault(_plain(key), []).append(key)

    def column(self, *keys: str) -> list[str]:
        """Of each record, the first of these that has a value."""
        columns = self.columns(*keys)
        merged = next(columns, None) or blanks(self._records)
        while "" in merged and (column := next(columns, None)):
            merged = [first or second for first, second in zip(merged, column, strict=True)]
        return merged

    def columns(self, *keys: str) -> Iterator[list[str]]:
        for key in keys:
            yield from map(self._values, self._spellings.get(_plain(key), ()))
            outer, _, inner = key.partition(".")
            for spelling in self._spellings.get(_plain(outer), ()) if inner else ():
                yield from self._within(spelling).columns(inner)

    def _within(self, key: str) -> "Table":
        if key not in self._inner:
            values = [record.get(key) for record in self._records]
            self._inner[key] = Table([each if type(each) is dict else {} for each in values])
        return self._inner[key]

    def _values(self, key: str) -> list[str]:
        logged = [record.get(key, "") for record in self._records]
        try:
            values = list(map(str.strip, logged))
        except TypeError:
            values = [_text(value).strip() for value in logged]
        return ["" if value == "-" else value for value in values] if "-" in values else values


def _text(value: object) -> str:
    if type(value) is list:  # a header, which may be sent more than once
        return ", ".join(each for each in value if type(each) is str)
    return user_id(value) or ""
