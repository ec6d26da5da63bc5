"""Freemium quotas for an API.

Public are the names below and those in `tierline.asgi`, `tierline.wsgi`, `tierline.apigw`,
`tierline.django`, `tierline.flask`, `tierline.pages` and `tierline.payments`. Other modules may
change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tierline.errors import (
    InputError,
    NotFoundError,
    PolicyError,
    SettingsError,
    StoreError,
    TierlineError,
)

if TYPE_CHECKING:
    from tierline.decision import Decision
    from tierline.limiter import Limiter
    from tierline.request import Request
    from tierline.user import User

__version__ = "1.2.0"

__all__ = [
    "Decision",
    "InputError",
    "Limiter",
    "NotFoundError",
    "PolicyError",
    "Request",
    "SettingsError",
    "StoreError",
    "TierlineError",
    "User",
]


def __getattr__(name: str) -> Any:
    # On demand, so that a backend that only adds the headers does not load the limiter.
    if name not in __all__:
        raise AttributeError(f"module 'tierline' has no attribute {name!r}")
    return getattr(import_module(f"tierline.{name.lower()}"), name)
