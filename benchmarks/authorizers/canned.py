"""tierline's handler with canned replies in place of the network, for very long runs."""

import json
from types import SimpleNamespace

from botocore.awsrequest import AWSPreparedRequest, AWSResponse
from botocore.httpsession import URLLib3Session

from functions.authorizer.app import handler
from tierline.counting.counter import WRITE_IDS_KEPT, Counter, CounterKey
from tierline.runtime.clock import DAY, Expiry
from tierline.stores.dynamodb.items import counter_item

__all__ = ["handler"]

_FAR_OFF = 100_000 * DAY


def _send(_session: URLLib3Session, request: AWSPreparedRequest) -> AWSResponse:
    """A caller whose name ends in an odd digit has used up their quota."""
    key = json.loads(request.body)["Key"]["pk"]["S"]
    is_spent = int(key[-1]) % 2
    counter = Counter(
        used=10**9 if is_spent else 1,
        plan="free" if "user:" in key else "anon",
        plan_until=_FAR_OFF,
        write_ids=("012345",) * WRITE_IDS_KEPT,
        revision=1,
    )
    item = counter_item(CounterKey(key, Expiry(_FAR_OFF, DAY)), counter)
    refusal = {"__type": "#ConditionalCheckFailedException", "Item": item}
    status, body = (400, refusal) if is_spent else (200, {"Attributes": item})
    raw = SimpleNamespace(stream=lambda: [json.dumps(body).encode()])
    return AWSResponse(request.url, status, {}, raw)


URLLib3Session.send = _send
