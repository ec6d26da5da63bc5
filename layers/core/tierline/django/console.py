"""The owner's console, behind a Django site's own sign-in."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views.decorators.csrf import csrf_exempt

from tierline.adapters.hosted_console import HostedConsole
from tierline.django.configuration import call_here, limiter
from tierline.django.translation import body_of, request_from, take_djangos_host


def admin_urls(authorize: Callable[[HttpRequest], object]) -> Any:
    """For `path("quotas/", ...)`. `authorize` returns the operator's name, or None for a 403."""
    console = HostedConsole(authorize)

    def show(http: HttpRequest, page: str = "") -> HttpResponse:
        operator, request = call_here(authorize, http), request_from(http, limiter().policy)
        take_djangos_host(request, http)
        read_body = partial(body_of, http)
        status, lines, body = console.answer(limiter(), request, page, operator, read_body)
        return HttpResponse(body, status=status, headers=lines)

    view = csrf_exempt(show)  # the console checks where its forms come from
    return include(([path("", view, name="home"), path("<path:page>", view)], "tierline"))
