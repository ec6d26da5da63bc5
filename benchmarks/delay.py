"""A relay on loopback that holds each call back, as a network would. Runs as a `Worker`."""

import socket
import threading
import time
from contextlib import suppress

from benchmarks.worker import serve


def relay_to(port: int, seconds: float) -> int:
    """Returns the relay's own port."""
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=_accept, args=(listener, port, seconds), daemon=True).start()
    return listener.getsockname()[1]


def _accept(listener: socket.socket, port: int, seconds: float) -> None:
    while True:
        client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
        for way in ((client, server, seconds), (server, client, 0)):
            threading.Thread(target=_copy, args=way, daemon=True).start()


def _copy(source: socket.socket, target: socket.socket, seconds: float) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        while data := source.recv(65536):
            if seconds:
                time.sleep(seconds)
            target.sendall(data)


serve(relay_to)
