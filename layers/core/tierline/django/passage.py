"""One request's way through the middleware, whichever threads its steps run on."""

import threading
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse
from django.middleware.common import CommonMiddleware

from tierline.adapters import hosted
from tierline.adapters.asgi_protocol import HangUpWatch
from tierline.adapters.exchange import CUT_SHORT, Exchange
from tierline.adapters.wsgi_protocol import WatchedBody
from tierline.answers import Answer
from tierline.customer.calls import Endpoint
from tierline.django.configuration import front, is_in_middleware
from tierline.django.translation import body_of, request_from, take_djangos_host
from tierline.django.users import ON_OWN_ROUTE


class Passage:
    def __init__(self, watch: HangUpWatch | None = None) -> None:
        self._watch = watch
        self._exchange: Exchange | None = None
        self._is_cut_short = False
        self._lock = threading.RLock()  # a request can be cut short while it is being counted

    def admit(self, http: HttpRequest) -> HttpResponse | None:
        """tierline's own answer, or None if the view is to give one."""
        gate = front()
        request = request_from(http, gate.limiter.policy)
        if isinstance(route := gate.route_for(request), Endpoint):
            setattr(http, ON_OWN_ROUTE, True)
            take_djangos_host(request, http)
            body = body_of(http, route.max_body)
            gate.ask_for_user(request, route, http)
            return _response(route.answer_for(request, body))
        gate.ask_for_user(request, route, http)
        with self._lock:
            if self._is_cut_short:
                return HttpResponse(status=CUT_SHORT)
            exchange = self._exchange = gate.admit(request, route)
            http.tierline = exchange.decision
            if watch := self._watch:
                watch.delays_a_hang_up = route.settles
                exchange.is_waiting = lambda: not watch.is_closed
        return None if exchange.decision.allowed else _response(gate.refusal(exchange))

    def answered(self, http: HttpRequest, response: Any) -> None:
        if not (exchange := self._exchange):
            return
        status, lines = response.status_code, list(response.items())
        if exchange.decision.tab and status == 404 and _gets_a_slash(http):
            status, lines = 301, [("Location", http.get_full_path(force_append_slash=True))]
        hosted.change_headers(response, exchange.answer(status, lines))
        is_a_file = getattr(response, "file_to_stream", None) is not None
        if exchange.decision.tab and response.streaming and not is_a_file:
            watched = _WatchedAsyncBody if response.is_async else WatchedBody
            response.streaming_content = watched(response.streaming_content, exchange)
        else:
            exchange.end()

    def cut_short(self) -> None:
        with self._lock:
            self._is_cut_short = True
            if self._exchange:
                self._exchange.cut_short()


class _WatchedAsyncBody:
    def __init__(self, body: AsyncIterable[bytes], exchange: Exchange) -> None:
        self._body = body
        self._exchange = exchange

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._body:
                yield chunk
        except Exception:
            await sync_to_async(self._exchange.cut_short)()
            raise

    def close(self) -> None:
        self._exchange.end()


def _gets_a_slash(http: HttpRequest) -> bool:
    """Whether CommonMiddleware, further out, is about to turn this 404 into a redirect."""
    common = CommonMiddleware(lambda _: None)
    return bool(common.should_redirect_with_slash(http)) and is_in_middleware(CommonMiddleware)


def _response(answer: Answer) -> HttpResponse:
    return HttpResponse(answer.body, status=answer.status, headers=answer.headers)
