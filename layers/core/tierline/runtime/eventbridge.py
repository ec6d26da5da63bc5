"""Sends notices to the account's default event bus."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from tierline.errors import RemoteError
from tierline.runtime import aws

SOURCE = "tierline"
_TIMEOUT = 0.5  # seconds: the request that crossed the threshold is waiting


def send_notice(notice: Mapping[str, Any]) -> None:
    """An `on_notice`. It tries once, and the limiter logs whatever it raises as a lost notice."""
    entry = {"Source": SOURCE, "DetailType": notice["type"], "Detail": json.dumps(notice)}
    reply = _client().call("put_events", {"Entries": [entry]})
    if reply.get("FailedEntryCount"):  # the status is 200 even then
        raise RemoteError(f"EventBridge did not take it: {reply['Entries'][0].get('ErrorCode')}")


@cache
def _client() -> aws.Client:
    return aws.connect("events", _TIMEOUT)
