"""Who Django, or a view of Django REST Framework, takes a request's caller for."""

from contextlib import suppress
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.http import HttpRequest
from django.urls import Resolver404, resolve

from tierline.decision import Decision
from tierline.user import Identified

ON_OWN_ROUTE = "tierline_serves_it"  # an attribute of Django's request


def user_of(request: HttpRequest) -> Identified:
    """The primary key of the user."""
    from tierline.django import rest

    user: Any = getattr(request, "user", None)
    if hasattr(request, ON_OWN_ROUTE):
        if not _is_signed_in(user) and rest.is_in_use():
            user = rest.user_by_default_classes(request)
    else:
        with suppress(Resolver404):
            match = resolve(request.path_info, getattr(request, "urlconf", None))
            if rest.is_api_view(match.func):
                request.resolver_match = match
                user = rest.user_of_view(request, match)
    return user.pk if _is_signed_in(user) else None


def _is_signed_in(user: Any) -> bool:
    return bool(getattr(user, "is_authenticated", False))


class KeyAuthentication:
    """For Django REST Framework, first among its classes: signs in the user of an accepted key.

    `request.auth` is then the decision. An organisation's key signs in nobody.
    """

    runs_after_the_decision = True

    def authenticate(self, request: Any) -> tuple[Any, Decision | None] | None:
        from rest_framework.exceptions import AuthenticationFailed
        from rest_framework.settings import api_settings

        decision: Decision | None = getattr(request, "tierline", None)
        if not (decision and decision.key_id):
            return None
        if decision.user is None:  # but a later class must not refuse the key as a bad token
            nobody = api_settings.UNAUTHENTICATED_USER
            return nobody and nobody(), None
        with suppress(ObjectDoesNotExist, ValidationError, ValueError, OverflowError):
            user = get_user_model()._default_manager.get(pk=decision.user)  # noqa: SLF001
            if str(user.pk) == decision.user and user.is_active:  # "042" is another account
                return user, decision
        raise AuthenticationFailed("The user of this key is inactive, or has been deleted.")

    def authenticate_header(self, request: Any) -> str | None:
        """The first class chooses between 401 and 403, so this leaves that to the next."""
        others = (each for each in request.authenticators if type(each) is not type(self))
        following = next(others, None)
        return following.authenticate_header(request) if following else "Bearer"
