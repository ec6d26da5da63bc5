"""POST /webhooks/{provider}: a payment changes a plan, from the very next request."""

from typing import Any

from tierline.lambdas.trial import try_writes
from tierline.lambdas.webhook import Webhook

webhook = Webhook.from_settings()


def handler(event: dict[str, Any], _context: object) -> dict[str, Any]:
    if "smoke" in event:  # a direct invocation: no request through the gateway has this key
        return try_writes(event["smoke"])
    return webhook.handle(event)
