"""The payment webhook: a proxy event to a delivery, and a reply to a response."""

import base64
import json
import time
from typing import Any, Self

from tierline.lambdas.events import Event, header_lines
from tierline.lambdas.telemetry import Telemetry
from tierline.limiter import Limiter
from tierline.payments.delivery import Delivery
from tierline.payments.receiver import Receiver, Reply
from tierline.policy import configured_policy
from tierline.request import Headers
from tierline.runtime.clock import millis
from tierline.runtime.eventbridge import send_notice
from tierline.runtime.retries import Retries
from tierline.stores import configured_store

_STORE_TIMEOUT = 2.0  # seconds: no visitor is waiting


class Webhook:
    def __init__(self, receiver: Receiver, telemetry: Telemetry) -> None:
        self._receiver = receiver
        self._telemetry = telemetry

    @classmethod
    def from_settings(cls) -> Self:
        telemetry = Telemetry()
        policy, store = configured_policy(), configured_store(_STORE_TIMEOUT)
        retries = Retries.outlasting(_STORE_TIMEOUT)
        limiter = Limiter(policy, store, retries=retries, on_notice=send_notice)
        return cls(Receiver(limiter), telemetry)

    def handle(self, event: Event) -> dict[str, Any]:
        reply = self._receive(event)
        counts = {
            "Upgrades": reply.upgrades,
            "WebhookFailures": int(reply.status >= 500 or reply.needs_attention),
            "WebhooksRefused": int(reply.status == 400),  # apart, since any stranger can do it
        }
        self._telemetry.emit(self._telemetry.metrics(counts))
        return {
            "statusCode": reply.status,
            "headers": {"Content-Type": "application/json"},
            "body": json.dumps({"detail": reply.detail}),
        }

    def _receive(self, event: Event) -> Reply:
        text = event.get("body") or ""
        try:
            body = base64.b64decode(text) if event.get("isBase64Encoded") else text.encode()
        except ValueError:
            return Reply(400, "The body is unreadable.")
        provider = (event.get("pathParameters") or {}).get("provider", "")
        query = event.get("queryStringParameters") or {}
        delivery = Delivery(Headers(header_lines(event)), body, query)
        return self._receiver.receive(provider, delivery, millis(time.time()))
