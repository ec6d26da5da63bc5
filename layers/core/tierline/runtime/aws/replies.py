"""What a reply means, whichever client fetched it."""

import json
import zlib
from typing import Any

from tierline.errors import RemoteError, RemoteUnavailable

CHECKSUM = "x-amz-crc32"  # the header in which DynamoDB sends it


class AwsError(RemoteError):
    """A call failed. If AWS said why, `code` names the cause and `response` is all that it said."""

    def __init__(
        self, message: str, code: str = "", response: dict[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.response = response or {}


class AwsUnavailable(AwsError, RemoteUnavailable):
    """No whole answer came, or a 5xx did. A write may or may not have landed."""


def read_reply(status: int, body: bytes, checksum: str | None) -> dict[str, Any]:
    if checksum is not None and checksum != str(zlib.crc32(body)):
        raise AwsUnavailable("the answer does not match its checksum")
    try:
        response = json.loads(body)
    except ValueError:
        response = None
    if status >= 300:  # a proxy's error page is not JSON, but its status still tells
        raise _error(status, response if isinstance(response, dict) else {})
    if not isinstance(response, dict):
        raise AwsUnavailable("the answer was cut short or garbled")
    return response


def _error(status: int, response: dict[str, Any]) -> AwsError:
    # At its longest, the type reads "namespace#Code:address".
    code = str(response.get("__type", status)).partition(":")[0].rpartition("#")[2]
    message = response.get("message") or response.get("Message") or "no reason was given"
    kind = AwsUnavailable if status >= 500 else AwsError
    return kind(f"AWS answered {code}: {message}", code, response)
