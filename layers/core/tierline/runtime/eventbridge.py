"""Sends notices to the account's default event bus. The first one loads the client."""

import json
import time
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from tierline.errors import RemoteError, RemoteUnavailable
from tierline.runtime.breaker import Breaker
from tierline.runtime.clock import millis

if TYPE_CHECKING:
    from tierline.runtime.aws import AwsClient

SOURCE = "tierline"
_TIMEOUT = 1.0  # seconds: the request that crossed the threshold is waiting

# One request can cross many thresholds, and a time-out for each would outlast the function.
_breaker = Breaker()


def send_notice(notice: Mapping[str, Any]) -> None:
    """An `on_notice`. It tries once, and the limiter logs whatever it raises as a lost notice."""
    if not _breaker.admits(millis(time.time())):
        raise RemoteUnavailable("EventBridge failed a moment ago")
    entry = {"Source": SOURCE, "DetailType": notice["type"], "Detail": json.dumps(notice)}
    try:
        reply = _client().call("put_events", {"Entries": [entry]})
    except RemoteUnavailable:
        _breaker.failed(millis(time.time()))
        raise
    _breaker.succeeded()
    if reply.get("FailedEntryCount"):  # the status is 200 even then
        raise RemoteError(f"EventBridge did not take it: {reply['Entries'][0].get('ErrorCode')}")


@cache
def _client() -> "AwsClient":
    from tierline.runtime import aws

    return aws.connect("events", _TIMEOUT)
