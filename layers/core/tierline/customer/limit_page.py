"""The limit page, for an app that has its middleware serve it."""

from tierline.answers import Answer
from tierline.customer.calls import Call, Endpoint, wrong_method
from tierline.limiter import Limiter
from tierline.pages import limit_page
from tierline.policy.routes import counted_method
from tierline.runtime.clock import SECOND


class LimitPageRoute:
    def __init__(self, limiter: Limiter, account: str | None) -> None:
        self._limiter = limiter
        self._account = account

    def find(self, path: str) -> Endpoint | None:
        """`path` is what follows the page's own."""
        return None if path else Endpoint(self._answer, 0, is_personal=False)

    def _answer(self, call: Call) -> Answer:
        if counted_method(call.request.method) != "GET":
            return wrong_method("GET")
        page = limit_page(
            self._limiter.policy,
            call.query,
            ",".join(call.request.headers.all("accept-language")),
            account=self._account and call.request.mount + self._account,
            now=self._limiter.core.now() / SECOND,
        )
        return Answer(200, page.headers, page.body)
