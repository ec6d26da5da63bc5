"""The payment webhooks, for an app that serves them itself."""

from functools import partial

from tierline.answers import Answer
from tierline.customer.calls import Call, Endpoint, json_answer, wrong_method
from tierline.limiter import Limiter
from tierline.payments.delivery import Delivery
from tierline.payments.receiver import MAX_BODY_BYTES, Receiver


class WebhookRoutes:
    def __init__(self, limiter: Limiter) -> None:
        self._limiter = limiter
        self._receiver = Receiver(limiter)

    def find(self, path: str) -> Endpoint | None:
        """`path` is a provider's name. Any other is the app's, which may have webhooks too."""
        if not self._receiver.knows(provider := path.removesuffix("/")):
            return None
        answer = partial(self._answer, provider)
        return Endpoint(answer, MAX_BODY_BYTES, is_webhook=True, is_personal=False)

    def _answer(self, provider: str, call: Call) -> Answer:
        if call.request.method != "POST":
            return wrong_method("POST")
        delivery = Delivery(call.request.headers, call.body, call.query)
        reply = self._receiver.receive(provider, delivery, self._limiter.core.now())
        return json_answer(reply.status, {"detail": reply.detail})
