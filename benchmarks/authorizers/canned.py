"""tierline's handler with canned replies in place of the network, for very long runs."""

import io
import json
import socket

from functions.authorizer.app import handler
from tierline.counting.counter import WRITE_IDS_KEPT, Counter, CounterKey
from tierline.runtime.clock import DAY, Expiry
from tierline.stores.dynamodb.items import counter_item

__all__ = ["handler"]

_FAR_OFF = 100_000 * DAY


class _Socket:
    """As much of one as `http.client` and the kept connections use."""

    def sendall(self, data: bytes) -> None:
        self._body = data  # which is sent last

    def makefile(self, _mode: str) -> io.BytesIO:
        status, body = _reply_for(json.loads(self._body)["Key"]["pk"]["S"])
        text = json.dumps(body)
        return io.BytesIO(
            f"HTTP/1.1 {status} \r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()
        )

    def recv(self, _size: int) -> bytes:
        raise BlockingIOError

    def _do_nothing(self, *_: object) -> None:
        pass

    settimeout = setsockopt = close = _do_nothing


def _reply_for(key: str) -> tuple[int, dict]:
    """A caller whose name ends in an odd digit has used up their quota."""
    is_spent = int(key[-1]) % 2
    counter = Counter(
        used=10**9 if is_spent else 1,
        plan="free" if "user:" in key else "anon",
        terms_until=_FAR_OFF,
        extras="",
        write_ids=("012345",) * WRITE_IDS_KEPT,
        revision=1,
    )
    item = counter_item(CounterKey(key, Expiry(_FAR_OFF, DAY)), counter)
    refusal = {"__type": "#ConditionalCheckFailedException", "Item": item}
    return (400, refusal) if is_spent else (200, {"Attributes": item})


socket.create_connection = lambda *_: _Socket()
