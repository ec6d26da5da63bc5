"""The middleware, for WSGI, ASGI and the test clients."""

from collections.abc import Callable
from typing import Any

from asgiref.sync import iscoroutinefunction, markcoroutinefunction, sync_to_async
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest

from tierline.adapters.hosted import COUNTED_TWICE
from tierline.django import configuration, server


class QuotaMiddleware:
    """Views find the decision in `request.tierline`. List it after AuthenticationMiddleware."""

    sync_capable = async_capable = True

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        configuration.front()  # so that wrong settings stop the server, and not each request
        server.watch_asgi_handlers()
        self._get_response = get_response
        self._is_async = iscoroutinefunction(get_response)
        if self._is_async:
            markcoroutinefunction(self)

    def __call__(self, request: HttpRequest) -> Any:
        if "tierline" in getattr(request, "scope", {}).get("state", request.META):
            raise ImproperlyConfigured(COUNTED_TWICE)
        return self._serve_async(request) if self._is_async else self._serve(request)

    def _serve(self, request: HttpRequest) -> Any:
        passage = server.passage_of(request)
        if (own := passage.admit(request)) is not None:
            return own
        try:
            response = self._get_response(request)
        except BaseException:  # gunicorn ends a worker that has timed out with SystemExit
            passage.cut_short()
            raise
        passage.answered(request, response)
        return response

    async def _serve_async(self, request: HttpRequest) -> Any:
        passage = server.passage_of(request)
        try:
            if (own := await sync_to_async(passage.admit)(request)) is not None:
                return own
            response = await self._get_response(request)
            await sync_to_async(passage.answered)(request, response)
        except BaseException:
            await server.cut_short(passage)
            raise
        return response
