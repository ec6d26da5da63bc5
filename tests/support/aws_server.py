"""A server on loopback that shows its connections and gives scripted replies, with TLS or not."""

import socket
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HANG_UP, HANG = "hang up", "hang"


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: dict = {}  # noqa: RUF012 (never changed)


class Received(NamedTuple):
    headers: dict
    body: bytes
    port: int  # the client's, which tells its connections apart


class AwsServer(ThreadingHTTPServer):
    """Uses up `replies`, one a call, and then answers each call with its own body."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.replies, self.received, self.connections = [], [], []
        self.ended = threading.Event()
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.ended.set()
        self.shutdown()
        self.close_connections()
        self.server_close()

    def close_connections(self):
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        server.connections.append(self.connection)
        server.received.append(Received(headers, body, self.client_address[1]))
        reply = server.replies.pop(0) if server.replies else Reply(200, body)
        if reply == HANG:
            server.ended.wait()
        if reply in (HANG, HANG_UP):
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass


def certificate(file, address="127.0.0.1", last_year=2999):
    """Writes a self-signed certificate and its key to one file."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string(f"CN={file.stem}")
    dates = datetime(2000, 1, 1, tzinfo=UTC), datetime(last_year, 1, 1, tzinfo=UTC)
    made = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, *dates)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    file.write_bytes(made.public_bytes(pem) + private)
    return file
