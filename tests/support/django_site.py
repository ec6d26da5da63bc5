"""Django can be set up only once in a process, so all tests share these settings."""

import tempfile
from contextlib import contextmanager
from unittest.mock import patch

import django
from django.conf import settings
from django.test import override_settings

from tierline import Limiter

OURS = "tierline.django.QuotaMiddleware"
SESSIONS = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]

_folder = tempfile.TemporaryDirectory()

settings.configure(
    SECRET_KEY="for-tests",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF="tests.adapters.wsgi_apps",
    MIDDLEWARE=["django.middleware.common.CommonMiddleware"],
    INSTALLED_APPS=[
        *(f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions")),
        "rest_framework.authtoken",
    ],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{_folder.name}/db"}},
    REST_FRAMEWORK={
        "DEFAULT_AUTHENTICATION_CLASSES": [
            "tierline.django.KeyAuthentication",
            "rest_framework.authentication.TokenAuthentication",
        ],
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    },
    LOGGING_CONFIG=None,
    TIME_ZONE=None,  # or Django changes the process's
    USE_TZ=False,
)
django.setup()


@contextmanager
def site(limiter, urls, options=None, **changes):
    """A site with these URL patterns, whose middleware uses this limiter."""
    chosen = {"ROOT_URLCONF": tuple(urls), "MIDDLEWARE": [OURS]} | changes
    with (
        patch.object(Limiter, "from_file", lambda *_, **__: limiter),
        override_settings(TIERLINE={"policy": "unread.toml", **(options or {})}, **chosen),
    ):
        yield
