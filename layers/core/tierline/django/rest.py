"""Django REST Framework authenticates inside its view, which is too late for a decision.

So the view's classes are run early, and the view is then given that same request with their
outcome. Running them twice would spend a one-time token, and report a failed sign-in twice.
"""

import sys
from contextlib import suppress
from functools import cache, wraps
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from django.urls import ResolverMatch

_EARLY = "tierline_early_request"  # on Django's request: the view's class, and its own request


def is_in_use() -> bool:
    return hasattr(settings, "REST_FRAMEWORK") or apps.is_installed("rest_framework")


def is_api_view(function: object) -> bool:
    views, kind = sys.modules.get("rest_framework.views"), getattr(function, "cls", None)
    return bool(views and isinstance(kind, type) and issubclass(kind, views.APIView))


def user_by_default_classes(request: HttpRequest) -> Any:
    from rest_framework.views import APIView

    return _authenticated(APIView().initialize_request(request), request)


def user_of_view(request: HttpRequest, match: ResolverMatch) -> Any:
    _let_views_resume()
    view = match.func.cls(**match.func.initkwargs)
    if actions := getattr(match.func, "actions", None):
        view.action_map = {"head": actions.get("get")} | actions
    view.setup(request, *match.args, **match.kwargs)
    view.request = early = view.initialize_request(request, *match.args, **match.kwargs)
    with suppress(*_refusals()):  # what the view works out first, since a class may read it
        view.format_kwarg = view.get_format_suffix(**match.kwargs)
        negotiated = view.perform_content_negotiation(early)
        early.accepted_renderer, early.accepted_media_type = negotiated
        version = view.determine_version(early, *match.args, **match.kwargs)
        early.version, early.versioning_scheme = version
    user = _authenticated(early, request)
    setattr(request, _EARLY, (type(view), early))
    return user


def _authenticated(early: Any, request: HttpRequest) -> Any:
    """Leaves both requests as if nobody had asked. A refusal is the view's to answer."""
    for each in early.authenticators:
        if not hasattr(each, "runs_after_the_decision"):
            each.authenticate = _Remembered(each.authenticate)
    before = {name: vars(request)[name] for name in ("user", "auth") if name in vars(request)}
    try:
        return early.user
    except _refusals():
        return None
    finally:
        for name in ("user", "auth"):
            vars(request).pop(name, None)
        for name in ("_user", "_auth", "_authenticator"):
            vars(early).pop(name, None)
        vars(request).update(before)


class _Remembered:
    """Gives again what a class's `authenticate` returned or raised."""

    def __init__(self, authenticate: Any) -> None:
        self._authenticate = authenticate
        self._outcome: list[Any] = []

    def __call__(self, request: Any) -> Any:
        if not self._outcome:
            try:
                self._outcome.append(self._authenticate(request))
            except _refusals() as refusal:
                self._outcome.append(refusal)
        if isinstance(outcome := self._outcome[0], Exception):
            raise outcome
        return outcome


def _refusals() -> tuple[type[Exception], ...]:
    from rest_framework.exceptions import APIException

    return APIException, Http404, PermissionDenied


@cache
def _let_views_resume() -> None:
    """The framework has no hook for this, so its method is wrapped."""
    from rest_framework.views import APIView

    initialize = APIView.initialize_request

    @wraps(initialize)
    def initialize_request(view: Any, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        kind, early = vars(request).pop(_EARLY, (None, None))
        if type(view) is not kind:
            return initialize(view, request, *args, **kwargs)
        early.parser_context.update(view.get_parser_context(request))
        return early

    APIView.initialize_request = initialize_request
