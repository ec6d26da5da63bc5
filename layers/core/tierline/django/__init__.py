"""The quota for Django, set up by MIDDLEWARE and the setting TIERLINE."""

from tierline.django.configuration import limiter
from tierline.django.console import admin_urls
from tierline.django.middleware import QuotaMiddleware
from tierline.django.users import KeyAuthentication

__all__ = ["KeyAuthentication", "QuotaMiddleware", "admin_urls", "limiter"]
