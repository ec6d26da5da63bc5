"""A network in front of a server on loopback, which can be slow, silent or led elsewhere."""

import socket
import threading
import time
from contextlib import suppress


class Relay:
    """New connections go to the port `target`. While `is_silent`, what is sent is lost."""

    def __init__(self, target, delay=0.0):
        self.target, self.delay, self.is_silent = target, delay, False
        self.round_trips = 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        _in_a_thread(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self.target))
                was_asked = threading.Event()
                _in_a_thread(self._copy, client, server, was_asked, True)
                _in_a_thread(self._copy, server, client, was_asked, False)

    def _copy(self, source, target, was_asked, is_question):
        with source, suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while data := source.recv(65536):
                if is_question:
                    self.round_trips += not was_asked.is_set()
                    was_asked.set()
                    if self.delay:
                        time.sleep(self.delay)
                else:
                    was_asked.clear()
                if not self.is_silent:
                    target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


def _in_a_thread(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()
