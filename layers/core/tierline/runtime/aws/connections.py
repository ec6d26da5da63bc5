"""Connections to one host, kept between calls for as long as they can be trusted."""

import os
import socket
import ssl
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from http.client import HTTPConnection, HTTPSConnection
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

CONNECT_SHARE = 0.6  # of the time-out

# AWS drops a connection after about a minute's rest, and a frozen instance may never be told.
_LONGEST_REST = 50


class _Idle(NamedTuple):
    connection: HTTPConnection
    since: float
    process: int  # a fork's child must leave its parent's connections alone


class Connections:
    def __init__(self, url: str, timeout: float) -> None:
        scheme, _, self._host = url.partition("://")
        self._tls = _tls(trusted_authorities()) if scheme == "https" else None
        self._timeout = timeout
        self._idle: deque[_Idle] = deque()  # atomic, so there is no lock for a fork to copy
        weakref.finalize(self, _close_all, self._idle)

    def open(self) -> HTTPConnection:
        patience = self._timeout * CONNECT_SHARE
        connection = (
            HTTPSConnection(self._host, timeout=patience, context=self._tls)
            if self._tls
            else HTTPConnection(self._host, timeout=patience)
        )
        connection.connect()
        connection.sock.settimeout(self._timeout)
        return connection

    def take(self, now: float) -> HTTPConnection | None:
        """A kept connection that shows no sign of having died."""
        for connection, since, process in _drain(self._idle):
            is_fresh = process == os.getpid() and now - since < _LONGEST_REST
            if is_fresh and self._is_quiet(connection.sock):
                return connection
            connection.close()
        return None

    def keep(self, connection: HTTPConnection, now: float) -> None:
        if connection.sock:  # or else the server asked to close it
            self._idle.append(_Idle(connection, now, os.getpid()))

    def close_idle(self) -> None:
        _close_all(self._idle)

    def _is_quiet(self, sock: socket.socket) -> bool:
        """Between calls, a server has nothing to say but goodbye."""
        sock.settimeout(0)
        try:
            sock.recv(1)
        except OSError as error:
            sock.settimeout(self._timeout)
            return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
        return False


def _drain(idle: deque[_Idle]) -> Iterator[_Idle]:
    with suppress(IndexError):
        while True:
            yield idle.pop()


def _close_all(idle: deque[_Idle]) -> None:
    for each in _drain(idle):
        each.connection.close()


def trusted_authorities() -> str:
    """The file that botocore trusts, found without importing it."""
    if chosen := os.environ.get("AWS_CA_BUNDLE") or os.environ.get("REQUESTS_CA_BUNDLE"):
        return chosen
    package = find_spec("certifi") or find_spec("botocore")
    return str(Path(str(package and package.origin)).with_name("cacert.pem"))


@cache
def _tls(authorities: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # checks the chain and the host's name
    context.load_verify_locations(authorities)
    return context
